"""Files of `stack`'s first form give the scores that they gave when they were trained.

The golden files were trained on `planted()` by the last release of that form, which also wrote
their scores. Never make them again with later code.
"""

import json

import numpy as np
import pytest
from builders import answer, generation
from conftest import ROOT

from secondguess.config.specs import DetectorSpec
from secondguess.detectors.first_stack import as_trained
from secondguess.detectors.supervised.fitting import Estimator, load
from secondguess.errors import UserError
from secondguess.records import Features

GOLDEN = ROOT / "tests/golden/first-stack"


def planted():
    """Return answers with their signals, of which every second one is wrong."""
    items = []
    for row in range(20):
        sure = 0.8 - 0.3 * (row % 2) + 0.15 * np.sin(row + np.arange(3))
        answers = [answer("a b", sure), answer(f"a c{row % 3}", sure[:2] / 2)]
        found = generation(answers, [0, row % 2, 1], top=[sure[0], 0.04])
        state = np.cos(row * np.arange(12).reshape(3, 4)).astype(np.float32) + row % 2
        last = (state.view(np.uint32) >> 16).astype(np.uint16)
        items.append((found, {"model_features": Features(last=last)}))
    return items


def spec_for(name, file):
    return as_trained(DetectorSpec(method=name, options={"weights": str(file)}), file)


@pytest.mark.parametrize("name", ["stack", "stack-greedy"])
def test_a_released_file_keeps_its_scores_and_needs_no_second_prompt(name):
    file = GOLDEN / f"{name}.parquet"
    expected = json.loads((GOLDEN / "scores.json").read_text())[name]
    assert len({*expected}) == 20
    for listed in (name, f"{name}-v1"):
        estimator, weights = load(file, spec_for(listed, file), "a/b", "r")
        examples = [example for item in planted() for example in estimator.examples(*item)]
        assert estimator.predict(weights, examples) == pytest.approx(expected, rel=1e-9)


def test_a_new_file_is_read_as_the_form_that_trained_it(tmp_path):
    for method in ("stack", "stack-v1"):
        origin = {"model": "a/b", "revision": "r", "dataset": "d", "label": "l"}
        file = tmp_path / f"{method}.parquet"
        Estimator(DetectorSpec(method=method, options={})).save(file, {"w": np.ones(1)}, **origin)
        assert load(file, spec_for("stack", file), "a/b", "r")[0].spec.method == method
    with pytest.raises(UserError, match="holds `stack` for whole answers"):
        load(file := tmp_path / "stack.parquet", spec_for("stack-v1", file), "a/b", "r")
    with pytest.raises(UserError, match="holds `stack-greedy-v1` for whole answers"):
        load(file := GOLDEN / "stack-greedy.parquet", spec_for("stack", file), "a/b", "r")
