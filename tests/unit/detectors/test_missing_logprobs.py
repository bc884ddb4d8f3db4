"""A server may leave out the log-probabilities of single samples."""

import math
from dataclasses import replace

import numpy as np
import pytest
from builders import answer, generation, score, signals

from secondguess.detectors import plugins
from secondguess.detectors.catalog import find
from secondguess.pipeline.compatibility import served_at
from secondguess.records import Capability

KNOWN = [answer("a", [0.5, 0.5]), answer("b", [0.2]), answer("c", [0.1, 0.4])]
LACKING = answer("d", [math.nan, math.nan])
READERS = ["lne", "mcse", "se", "se-distinct", "se-normalised", "sentence-sar", "sar"]
READERS += ["semantic-density"]


def test_lne_and_mcse_by_hand():
    found = generation([*KNOWN, LACKING], [0, 3, 1])
    assert score("lne", found) == pytest.approx((math.log(2) + math.log(5)) / 2)
    assert score("mcse", found) == pytest.approx((math.log(4) + math.log(5)) / 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", READERS)
def test_it_scores_as_if_that_sample_had_not_been_drawn(name):
    found = generation([KNOWN[0], LACKING, *KNOWN[1:]], [1, 0, 2, 1, 3, 2])
    assert score(name, found) == pytest.approx(score(name, generation(KNOWN, [0, 1, 2, 1])))
    assert math.isnan(score(name, replace(found, samples=np.array([1, 1]))))


def test_no_detector_of_an_endpoint_is_undefined_and_those_of_texts_keep_the_sample():
    found = generation([*KNOWN, LACKING], [0, 3, 1, 2])
    assert not [n for n in served_at(Capability.TOP_LOGPROBS) if math.isnan(score(n, found))]
    assert score("se-discrete", found) == pytest.approx(math.log(4))


def test_a_plugins_inputs_stay_aligned():
    def mine(samples, sample_logprobs, clusters):
        assert (samples, clusters.tolist()) == (["a", "b"], [0, 1])
        return sum(-values.sum() for values in sample_logprobs)

    found = generation([*KNOWN, LACKING], [0, 3, 1])
    bound = find(**plugins.remember(mine)).bind({})
    assert bound(found, signals(found)) == pytest.approx(math.log(20))
