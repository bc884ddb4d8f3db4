"""Every detector gives the same scores whether the models read one question at a time or all."""

import numpy as np
import pytest
from builders import OF_ANY_TASK
from conftest import QUESTIONS
from stages import compute_signal, sample_shard

from secondguess.config import Prompt, Sampling
from secondguess.config.specs import (
    DetectorSpec,
    GenerationSpec,
    ModelSpec,
    ScoringSpec,
    SignalSpec,
    Stored,
)
from secondguess.detectors.catalog import find
from secondguess.detectors.stage import score_stored
from secondguess.models import loading
from secondguess.models.toolkit import Toolkit
from secondguess.records import Generation, Question
from secondguess.signals.stage import prepare_signal
from secondguess.storage import store

SIGNALS = {signal for name in OF_ANY_TASK for signal in find(name).signals}


def stored(folder, models, rows, size):
    def model(role):
        return ModelSpec(source=models[role], fingerprint="tiny", batch_size=size)

    sampling = Sampling(samples=4, temperature=1, max_new_tokens=6)
    spec = GenerationSpec(model=model("lm"), prompt=Prompt(examples=0), sampling=sampling, seed=0)
    paths = {name: [] for name in ["answers", *SIGNALS]}
    for start in range(0, len(rows), size):
        for name, listed in paths.items():
            listed.append(str(folder / name / "questions" / f"{start}.parquet"))
        asked = [Question(row["id"], row["question"], []) for row in rows[start : start + size]]
        sample_shard(paths["answers"][-1], asked, spec, "tiny")
        found = list(store.read_records(Generation, paths["answers"][-1:]))
        for name in SIGNALS:
            compute_signal(paths[name][-1], found, name, model("lm"), model)
    return Stored(shards=paths.pop("answers"), signals=paths)


@pytest.fixture(scope="module")
def scores(tmp_path_factory, tiny_models):
    background = [stored(tmp_path_factory.mktemp("other"), tiny_models, QUESTIONS[8:], 4)]
    detectors = {
        name: DetectorSpec(
            method=name, options={}, background=background * bool(find(name).method.background)
        )
        for name in OF_ANY_TASK
    }
    runs = (stored(tmp_path_factory.mktemp("own"), tiny_models, QUESTIONS[:8], n) for n in (1, 8))
    return [score_stored(ScoringSpec(stored=run, detectors=detectors, samples=4)) for run in runs]


@pytest.mark.parametrize("name", OF_ANY_TASK)
def test_batch_sizes_1_and_8_agree(scores, name):
    alone, together = (table[name].to_numpy() for table in scores)
    assert np.isfinite(alone).any()
    # Fewer states than features leave eigenvalues at zero, where a logarithm magnifies rounding.
    np.testing.assert_allclose(together, alone, rtol=1e-3, atol=1e-3)


def test_a_job_loads_the_answering_model_once(tiny_models, monkeypatch):
    """A job has a toolkit for its helper and one for the answers' model, which may be the same."""
    loads, load = [], loading.load_model
    monkeypatch.setattr(loading, "load_model", lambda *given: loads.append(given) or load(*given))
    model = ModelSpec(source=tiny_models["lm"], fingerprint="tiny")
    spec = SignalSpec(signal="rereading", helper=model, generator=model, samples=0)
    prepare_signal(spec, Toolkit(model, "tiny"), Toolkit(model, "tiny"))
    assert len(loads) == 1
