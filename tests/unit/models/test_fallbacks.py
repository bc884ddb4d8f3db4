"""If torch's or transformers' internals change, the plain path gives the same numbers."""

import platform
import weakref

import numpy as np
import pytest
import torch
from tiny import ENCODERS, classifier, language_model, word_tokenizer
from transformers.models.bert.modeling_bert import BertAttention, BertPooler
from transformers.models.deberta_v2.modeling_deberta_v2 import (
    DebertaV2Attention,
    DisentangledSelfAttention,
)

from secondguess.backends.transformers.choice import verdict_on
from secondguess.models.packing import pack_linear_layers
from secondguess.models.pairs import CrossEncoder

WORDS = [f"w{i}" for i in range(40)]
PAIRS = [("w1 w2", "w3"), ("w4", "w5 w6 w7"), (" ".join(WORDS[:20]), "w8 w9")]


def hooks(model):
    return sum(len(module._forward_pre_hooks) for module in model.modules())


def linear_layers(model):
    return sum(type(module) is torch.nn.Linear for module in model.modules())


@torch.no_grad()
def plain_logits(model):
    inputs = (word_tokenizer(WORDS)(*pair, return_tensors="pt") for pair in PAIRS)
    return np.concatenate([model(**one).logits.numpy() for one in inputs])


def assert_plain_numbers(model, hooks_left):
    expected = plain_logits(model)
    found = CrossEncoder(model, word_tokenizer(WORDS)).logits(PAIRS)
    np.testing.assert_allclose(found, expected, atol=1e-4)
    assert hooks(model) == hooks_left


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("name", ENCODERS)
def test_the_installed_internals_take_every_shortcut(name, dtype):
    model = classifier(name).to(dtype)
    pack_linear_layers(model)
    CrossEncoder(model, word_tokenizer(WORDS))
    assert hooks(model) == (3 if name == "deberta-v3" else 1)
    if platform.machine() == "x86_64":
        assert linear_layers(model) == 0


def removed(*_):
    raise AttributeError("no such operator")


def new_schema(*_):
    raise RuntimeError("expected at most 2 arguments")


def ignores_weights(inputs, weight, bias, *_):
    return bias.expand(*inputs.shape[:-1], -1)


@pytest.mark.parametrize(
    ("operator", "changed"),
    [
        ("_reorder_linear_weight", removed),
        ("_linear_pointwise", new_schema),
        ("_linear_pointwise", ignores_weights),
    ],
)
def test_changed_onednn_operators_leave_the_plain_layers(monkeypatch, operator, changed):
    model = classifier("bert")
    expected, layers = plain_logits(model), linear_layers(model)
    monkeypatch.setattr(torch.ops.mkldnn, operator, changed, raising=False)
    pack_linear_layers(model)
    assert linear_layers(model) == layers
    np.testing.assert_array_equal(plain_logits(model), expected)


def test_deberta_may_pass_its_relative_positions_without_a_name(monkeypatch):
    def forward(self, states, mask, *_, relative_pos=None, rel_embeddings=None, **__):
        attended, _ = self.self(states, mask, False, None, relative_pos, rel_embeddings)
        return self.output(attended, states), None

    monkeypatch.setattr(DebertaV2Attention, "forward", forward)
    assert_plain_numbers(classifier("deberta-v3"), hooks_left=1)


def test_deberta_may_read_its_table_in_another_order(monkeypatch):
    bias = DisentangledSelfAttention.disentangled_attention_bias

    def rolled(self, query, key, positions, table, scale):
        return bias(self, query, key, positions, table.roll(len(table) // 2, 0), scale)

    monkeypatch.setattr(DisentangledSelfAttention, "disentangled_attention_bias", rolled)
    assert_plain_numbers(classifier("deberta-v3"), hooks_left=1)


def test_a_classifier_may_read_more_than_the_first_token(monkeypatch):
    monkeypatch.setattr(BertPooler, "forward", lambda self, x: self.dense(x[:, :2].mean(1)))
    assert_plain_numbers(classifier("bert"), hooks_left=0)


def test_the_attentions_output_layer_may_be_renamed(monkeypatch):
    def forward(self, states, attention_mask=None, *_, **__):
        attended, weights = self.self(states, attention_mask=attention_mask)
        return self.projection(attended, states), weights

    model = classifier("bert")
    for layer in model.bert.encoder.layer:
        layer.attention.projection = layer.attention.output
        del layer.attention.output
    monkeypatch.setattr(BertAttention, "forward", forward)
    assert_plain_numbers(model, hooks_left=0)


def test_a_model_that_ignores_the_choice_of_attention_runs_on_its_own_cache(monkeypatch):
    model = language_model("llama")
    ignored = property(lambda self: "eager", lambda self, name: None)
    monkeypatch.setattr(type(model.config), "_attn_implementation", ignored)
    verdict = verdict_on(model)
    assert (verdict.pooled_up_to, verdict.general.name) == (0, "cached")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 packs weights")
def test_packing_frees_each_old_layer_before_it_copies_the_next(monkeypatch):
    model = torch.nn.Sequential(*(torch.nn.Sequential(torch.nn.Linear(4, 4)) for _ in range(3)))
    old, alive = [weakref.ref(block[0]) for block in model], []
    reorder = torch.ops.mkldnn._reorder_linear_weight

    def counting(*arguments):
        alive.append(sum(layer() is not None for layer in old))
        return reorder(*arguments)

    monkeypatch.setattr(torch.ops.mkldnn, "_reorder_linear_weight", counting)
    pack_linear_layers(model)
    assert alive[-3:] == [3, 2, 1]


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize(("name", "count"), [("bert", 3), ("roberta", 3), ("deberta-v3", 4)])
def test_the_installed_internals_take_the_shortcuts_that_need_no_hook(name, count, dtype):
    model = classifier(name).to(dtype)
    pack_linear_layers(model)
    assert len(CrossEncoder(model, word_tokenizer(WORDS)).shortcuts) == count


@pytest.mark.parametrize("name", ["roberta", "deberta-v3"])
def test_the_shortcuts_hold_with_biases_and_alike_embeddings(name):
    model = classifier(name)
    for key, weights in model.named_parameters():
        if key.endswith("bias"):  # A new model's are zero.
            weights.data.normal_(std=0.3)
    expected = plain_logits(model)
    encoder = CrossEncoder(model, word_tokenizer(WORDS))
    np.testing.assert_allclose(encoder.logits(PAIRS), expected, atol=1e-4)
    layer = next(model.base_model.encoder.layer[0].attention.self.children())
    states = torch.nn.functional.pad(torch.randn(1, 3, 8), (24, 0))  # They start the same.
    with torch.no_grad():
        torch.testing.assert_close(layer(states), states @ layer.weight.T + layer.bias)
