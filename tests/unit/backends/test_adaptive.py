"""Adaptive sampling gives the first samples of a full run, and decodes nothing else."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
from builders import answer, generation, score
from stages import assert_close

from secondguess.backends.transformers import readers
from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.sampler import generate
from secondguess.errors import UserError
from secondguess.pipeline.planner import plan_study
from secondguess.records import Question

QUESTIONS = [Question(str(i), f"w{i} w{i * 7 % 40}", []) for i in range(24)]
QUESTIONS += [Question("given", "w3", [], answer="w9 w2")]


@pytest.mark.parametrize(("most", "temperature"), [(2, 0.2), (2, 1.0), (4, 0.5)])
def test_it_stops_before_one_answer_too_many_and_wastes_no_token(monkeypatch, most, temperature):
    model = tiny.language_model("llama")
    model.generation_config.eos_token_id = sorted(tiny.STOPS)
    tokenizer = tiny.word_tokenizer([f"w{i}" for i in range(tiny.VOCABULARY - 4)])
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }} [SEP] {% endfor %}"
    decoding = Decoding(9, temperature, 3, 1, 1, max_new_tokens=4, seed=0)
    full = dict(generate(model, tokenizer, QUESTIONS, decoding, examples=0))

    fed, extend, done = [], readers.extend, []

    def counting(model, pool, extensions):
        fed.extend(extension for extension in extensions if extension.path)
        return extend(model, pool, extensions)

    monkeypatch.setattr(readers, "extend", counting)
    sparing = replace(decoding, adaptive=most)
    found = dict(generate(model, tokenizer, QUESTIONS, sparing, examples=0, progress=done.append))
    for index, whole in full.items():
        count = max(n for n in range(10) if len({0, *whole.samples[:n]}) <= most + 1)
        assert_close(found[index], replace(whole.first_samples(count), spared=9 - count))
    assert len({one.spared for one in found.values()}) > 1
    assert len(fed) == sum(one.decoded_tokens for one in found.values())
    assert sum(done) == pytest.approx(len(QUESTIONS))


def test_scores_are_on_the_scale_of_all_samples():
    states = [[1, -1, 0, 0, 0, 0], [0, 0, 1, -1, 0, 0], [0, 0, 0, 0, 1, -1]]
    answers = [answer(text, [0.2]) for text in "abc"]
    differing = replace(generation(answers, [0, 1, 2], states), spared=6)
    assert score("aic", differing) == pytest.approx(1 - 1 / 9)  # as nine unrelated states
    assert score("se", differing) == pytest.approx(-np.log(0.2))
    agreeing = replace(generation(answers, [0, 0, 0], states), spared=6)
    assert score("se", agreeing) == pytest.approx(-np.log(9 * 0.2))
    assert [agreeing.first_samples(count).spared for count in (2, 5, 9, 20)] == [0, 2, 6, 6]


def test_the_setting():
    def key(model="owner/model", **sampling):
        study = {"name": "x", "models": [model], "datasets": ["demo"], "sampling": sampling}
        return plan_study(study).answer_runs[0].generation

    assert key() == key(adaptive=False) != key(adaptive=True) == key(adaptive=2) != key(adaptive=3)
    with pytest.raises(UserError, match="adaptive.*2"):
        key(adaptive=1)
    with pytest.raises(UserError, match="needs a local model"):
        key({"name": "m", "endpoint": "http://127.0.0.1:1/v1"}, adaptive=True)
