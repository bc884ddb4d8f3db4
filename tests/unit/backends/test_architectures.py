"""A dozen kinds of architecture against passes without a cache. benchmarks/sweep.py tries all."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from architectures import DECODING, PROMPTS, build, largest_error, trees_of
from transformers import DynamicCache

from secondguess.backends.transformers import attention
from secondguess.backends.transformers.tree import Given, TreeSampler
from secondguess.detectors.catalog import find
from secondguess.errors import UserError
from secondguess.models.architectures import attention_lack
from secondguess.models.packing import pack_linear_layers
from secondguess.signals.passes.features import capture
from secondguess.signals.passes.internals import inspect

# Each one's readers, and whether it has attention weights in every layer.
KINDS = {
    "qwen3_5_text": ({"cached"}, False),  # linear attention among full
    "mamba": ({"cached"}, False),
    "deepseek_v3": ({"cached"}, True),  # latent attention
    "gpt_oss": ({"cached"}, True),  # attention sinks
    "llama4_text": ({"cached"}, True),  # chunks
    "gemma3n_text": ({"cached"}, True),  # several residual streams
    "gemma4_text": ({"pooled"}, True),  # heads whose width differs by layer
    "bloom": ({"cached"}, True),  # ALiBi
    "mistral3": ({"pooled"}, True),  # a multimodal wrapper
    "t5": ({"cached"}, False),
    "hunyuan_v1_moe": ({"pooled"}, True),  # It reads a packed layer's weight.
    "phi3 LongRoPE": ({"pooled", "cached"}, True),
    "phimoe window": ({"pooled", "cached"}, True),
}


def answered(prompt, tokens):
    greedy = SimpleNamespace(tokens=np.array(tokens), reasoning=np.array([], int), text="an answer")
    return SimpleNamespace(
        prompt=np.array(prompt), greedy=greedy, image="", scored_samples=[], access=3
    )


@pytest.mark.parametrize("name", KINDS)
def test_answers_are_exact_and_a_further_pass_has_their_states(name):
    model, packed = build(name), build(name)
    pack_linear_layers(packed)
    trees, (decoders, has_attention) = trees_of(packed), KINDS[name]
    assert {tree.decoder for tree in trees} == decoders
    assert max(len(tree.leaves) for tree in trees) > 1, "no row forked"
    assert largest_error(model, trees) < 1e-4
    assert (attention_lack(model.config.to_dict()) is None) == has_attention

    tree = next(tree for tree in trees[2:] if tree.leaves[0].tokens)
    found = answered(PROMPTS[tree.index], tree.leaves[0].tokens)
    [inspection], [features] = inspect(packed, [found]), capture(packed, [found], ["last"])
    assert bool(inspection.diagonal.size) == has_attention
    last = (features.last.astype(np.uint32) << 16).view(np.float32)  # which is in bfloat16
    np.testing.assert_allclose((last**2).sum(1), tree.last_states.products[:, 0, 0], rtol=0.02)


def test_the_general_path_watches_the_models_own_attention():
    model, tokens = build("gpt_oss"), [11, 12, 13]
    [inspection] = inspect(model, [answered(PROMPTS[0], tokens)])
    model.set_attn_implementation("eager")
    with torch.no_grad():
        layers = model(torch.tensor([PROMPTS[0] + tokens]), output_attentions=True).attentions
    expected = torch.cat(layers).diagonal(dim1=2, dim2=3).permute(2, 0, 1)[-4:]
    np.testing.assert_allclose(inspection.diagonal, expected, atol=1e-5)


def test_a_detector_of_attention_gives_no_number_without_it():
    model, found = build("mamba"), answered(PROMPTS[0], [11, 12])
    with pytest.raises(UserError, match="attention weights"):
        find("rauq").bind({})(found, {"inspection": inspect(model, [found])[0]})
    with pytest.raises(UserError, match="attention weights"):
        capture(model, [found], ["lookback"])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_a_path_that_gives_other_numbers_is_not_taken(monkeypatch, dtype):
    def decoders():
        model = build("llama").to(dtype)
        trees = trees_of(model)
        assert dtype == torch.bfloat16 or largest_error(model, trees) < 1e-4
        return {tree.decoder for tree in trees}

    assert decoders() == {"pooled"}
    monkeypatch.setattr(attention, "_product", lambda left, right: left @ right.flip(-1))
    assert decoders() == {"cached"}
    reorder = DynamicCache.reorder_cache
    monkeypatch.setattr(DynamicCache, "reorder_cache", lambda self, rows: reorder(self, rows * 0))
    assert decoders() == {"plain"}


@pytest.mark.parametrize("adaptive", [None, 2])
def test_both_paths_grow_the_same_trees(monkeypatch, adaptive):
    decoding = replace(DECODING, samples=7, adaptive=adaptive, repetition_penalty=1.2)

    def grow():
        sampler = TreeSampler(build("llama"), decoding, [2, 3, 4])
        trees = sampler.grow(PROMPTS, [*"abcd"], {2: Given([20, 21, 22, 23, 24, 25])})
        return sorted(trees, key=lambda tree: tree.index)

    pooled = grow()
    monkeypatch.setattr(attention, "_product", None)
    for fast, general in zip(pooled, grow(), strict=True):
        assert (fast.decoder, general.decoder, fast.spared) == ("pooled", "cached", general.spared)
        for left, right in zip(fast.leaves, general.leaves, strict=True):
            assert (left.members, left.tokens) == (right.members, right.tokens)
            np.testing.assert_allclose(left.logprobs, right.logprobs, atol=1e-4)
        expected = fast.predicting_states.products
        np.testing.assert_allclose(general.predicting_states.products, expected, 1e-3, 1e-3)
