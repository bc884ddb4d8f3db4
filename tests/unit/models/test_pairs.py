"""The cross-encoders' fast path agrees with one plain pass for each pair."""

import numpy as np
import pytest
import torch
from tiny import ENCODERS, classifier, word_tokenizer

from secondguess.errors import UserError
from secondguess.models.hardware import pick_device
from secondguess.models.packing import pack_linear_layers
from secondguess.models.pairs import CrossEncoder, nli_scorer, similarity_scorer

DEVICE = pick_device()
WORDS = [f"w{i}" for i in range(40)]
_random = np.random.default_rng(0)


def text(words):
    return " ".join(_random.choice(WORDS, words))


def encoder(name="roberta", **options):
    return CrossEncoder(classifier(name, device=DEVICE, **options), word_tokenizer(WORDS))


@torch.no_grad()
def plain_logits(model, pair):
    inputs = word_tokenizer(WORDS)(*pair, return_tensors="pt").to(DEVICE)
    return model(**inputs).logits[0].cpu()


@pytest.mark.parametrize("longest", [2, 6, 25])  # within and beyond DeBERTa's exact distances
@pytest.mark.parametrize("name", ENCODERS)
def test_logits_equal_a_plain_pass(name, longest):
    pairs = [(text(n), text(m)) for n, m in _random.integers(1, longest + 1, (12, 2))]
    fast = encoder(name)
    pack_linear_layers(fast.model)
    plain = classifier(name, device=DEVICE)
    expected = [plain_logits(plain, pair).numpy() for pair in pairs]
    np.testing.assert_allclose(fast.logits(pairs), expected, atol=1e-4)


def test_each_distinct_pair_is_scored_once_and_equal_texts_never():
    cross, rows = encoder(), []
    cross.model.register_forward_hook(lambda _, __, output: rows.append(len(output.logits)))
    nli = nli_scorer(cross)
    scores = nli([("w1", "w2"), ("w3", "w3"), ("w1", "w2"), ("w2", "w1")])
    nli([("w2", "w1")])
    assert sum(rows) == 2
    assert scores[1].tolist() == [1, 0, 0]
    assert nli([]).shape == (0, 3)


def test_the_label_order_is_read_from_the_config():
    contradiction, entailment, neutral = plain_logits(
        classifier("roberta", device=DEVICE), ("w1", "w2")
    ).softmax(0)
    found = nli_scorer(encoder())([("w1", "w2")])[0]
    np.testing.assert_allclose(found, [entailment, neutral, contradiction], atol=1e-5)


def test_similarity_is_the_sigmoid_of_the_one_output():
    logit = plain_logits(classifier("roberta", ["s"], DEVICE), ("w1", "w2"))
    found = similarity_scorer(encoder(labels=["s"]))([("w1", "w2"), ("w1", "w1")])
    np.testing.assert_allclose(found, [1 / (1 + np.exp(-float(logit))), 1], atol=1e-5)


def test_models_of_the_wrong_kind_are_refused():
    with pytest.raises(UserError, match="not entailment, neutral and contradiction"):
        nli_scorer(encoder(labels=["LABEL_0", "LABEL_1", "LABEL_2"]))
    with pytest.raises(UserError, match="3 outputs"):
        similarity_scorer(encoder())


def test_a_long_question_is_cut_and_the_answer_is_not():
    question = text(200)
    logits = encoder().logits(
        [(f"{question} w1", f"{question} {answer}") for answer in ("w2", "w3")]
    )
    assert np.abs(logits[0] - logits[1]).max() > 1e-3


def test_a_later_signal_reuses_recent_pairs_and_is_still_charged_for_them(monkeypatch):
    monkeypatch.setattr("secondguess.models.pairs._REMEMBERED", 2)
    cross, rows = encoder(), []
    cross.model.register_forward_hook(lambda _, __, output: rows.append(len(output.logits)))
    pairs = [("w1", "w2"), ("w3", "w4"), ("w5", "w6")]
    first = cross.logits(pairs)
    cross.logits(pairs[:1])
    assert (cross.take_count(), rows) == (3, [3])
    np.testing.assert_array_equal(cross.logits(pairs[::2]), first[::2])
    assert (cross.take_count(), rows) == (2, [3])
    cross.logits(pairs[1:2])
    assert rows == [3, 1]


def test_a_special_token_in_a_text_stays_text():
    typed, spelt_out = encoder().logits([("w1 [SEP] w2", "w3"), ("w1 [ SEP ] w2", "w3")])
    np.testing.assert_allclose(typed, spelt_out, atol=1e-5)


def test_a_pair_is_cut_to_robertas_positions_if_the_tokenizer_has_no_limit():
    tokenizer = word_tokenizer(WORDS)
    tokenizer.model_max_length = int(1e30)
    cross, widths = CrossEncoder(classifier("roberta", device=DEVICE), tokenizer), []
    cross.model.register_forward_pre_hook(
        lambda _, __, inputs: widths.append(inputs["input_ids"].shape[1]), with_kwargs=True
    )
    cross.logits([(text(100), "w1")])
    assert widths == [63]  # of 64 positions, the first is the padding's
