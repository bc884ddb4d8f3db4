"""Run a signal's stage in this process, as its rule does."""

from conftest import need_tagger

from secondguess.inspection.stage import inspection_shard
from secondguess.jobspec import ModelSpec, SignalSpec
from secondguess.models import hub
from secondguess.records import SIGNALS
from secondguess.semantics.keywords import keyword_shard
from secondguess.semantics.stage import signal_shard


def compute_signal(path, generations, signal, generator, helper_of, **settings):
    role = SIGNALS[signal][1]
    if role == "tagger":
        need_tagger()
        return keyword_shard(path, generations, "en_core_web_sm")
    helper: ModelSpec = generator if role == "generator" else helper_of(role)
    spec = SignalSpec(signal=signal, helper=helper, generator=generator, samples=4, **settings)
    revisions = [hub.download(model)["revision"] for model in (helper, generator)]
    if role == "generator":
        return inspection_shard(path, generations, spec, revisions[0])
    return signal_shard(path, generations, spec, *revisions)
