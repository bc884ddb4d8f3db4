"""Run a signal's stage in this process, as its rule does."""

from functools import partial

import numpy as np
from conftest import need_tagger

from secondguess.inspection.stage import OwnSignals
from secondguess.jobspec import ModelSpec, SignalSpec
from secondguess.models import hub
from secondguess.records import SIGNALS, widened
from secondguess.semantics.keywords import keyword_shard
from secondguess.semantics.stage import HelperSignals
from secondguess.shards import fill_signal


def compute_signal(path, generations, signal, generator, helper_of, **settings):
    role = SIGNALS[signal][1]
    if role == "tagger":
        need_tagger()
        return keyword_shard(path, generations, "en_core_web_sm")
    helper: ModelSpec = generator if role == "generator" else helper_of(role)
    spec = SignalSpec(signal=signal, helper=helper, generator=generator, samples=4, **settings)
    revisions = [hub.download(model)["revision"] for model in (helper, generator)]
    compute = OwnSignals(revisions[0]) if role == "generator" else HelperSignals(*revisions)
    return fill_signal(path, generations, revisions[0], partial(compute, spec))


def assert_close(found, expected, place=""):
    if isinstance(expected, list):
        for i, (left, right) in enumerate(zip(found, expected, strict=True)):
            assert_close(left, right, f"{place}[{i}]")
    elif hasattr(expected, "__dataclass_fields__"):
        for name in expected.__dataclass_fields__:
            assert_close(getattr(found, name), getattr(expected, name), f"{place}.{name}")
    elif isinstance(expected, np.ndarray) and expected.dtype == np.uint16:  # bfloat16
        np.testing.assert_allclose(*map(widened, (found, expected)), rtol=1e-2, atol=1e-2)
    elif isinstance(expected, np.ndarray | float):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3, err_msg=place)
    else:
        assert found == expected, place
