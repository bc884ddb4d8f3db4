"""Lanes, pages and kernels against plain passes. It runs on CUDA where there is a card."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny import STOPS, VOCABULARY, language_model

from secondguess.backends.transformers import branches, fused, readers
from secondguess.backends.transformers.logits import Decoding, largest
from secondguess.backends.transformers.tree import TreeSampler
from secondguess.errors import UserError
from secondguess.models.hardware import pick_device

DEVICE = pick_device()
DECODING = Decoding(3, 1.0, 5, 1.0, 1.2, max_new_tokens=7, seed=0)
_random = np.random.default_rng(0)
PROMPTS = [[9, 8, 7, *_random.integers(4, VOCABULARY, n).tolist()] for n in (140, 11, 9, 6, 4, 1)]


def grow(model, prompts=PROMPTS, decoding=DECODING, batch_size=4, pass_tokens=64):
    sampler = TreeSampler(model, decoding, STOPS, batch_size)
    sampler.pass_tokens = pass_tokens
    return [*sampler.grow(prompts, [*map(str, range(len(prompts)))])]


@torch.no_grad()
def assert_plain_numbers(model, trees, decoder="pooled", tolerance=1e-4):
    assert {tree.decoder for tree in trees} == {decoder}
    for tree in trees:
        prompt = PROMPTS[tree.index]
        for leaf in tree.leaves:
            logits = model(torch.tensor([prompt + leaf.tokens], device=DEVICE)).logits[0].cpu()
            logprobs = logits[len(prompt) - 1 :].log_softmax(1)
            expected = logprobs[range(len(leaf.tokens)), leaf.tokens]
            np.testing.assert_allclose(leaf.logprobs, expected, atol=tolerance)


@pytest.mark.parametrize(("name", "pass_tokens"), [("llama", 64), ("gemma3", 5), ("gemma2", 64)])
def test_answers_of_several_pages_in_a_refilled_batch(monkeypatch, name, pass_tokens):
    monkeypatch.setattr(branches, "page_size", lambda _: 2)
    model = language_model(name, DEVICE)
    trees = grow(
        model, PROMPTS if pass_tokens > 5 else [[9], *PROMPTS[1:]], pass_tokens=pass_tokens
    )
    assert sorted(tree.index for tree in trees) == [*range(len(PROMPTS))]
    assert max(len(leaf.tokens) for tree in trees for leaf in tree.leaves) > 4
    assert_plain_numbers(model, [tree for tree in trees if tree.index or pass_tokens > 5])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
@pytest.mark.parametrize("width", [8, 128])
def test_the_installed_torch_has_the_fused_kernel(dtype, width):
    assert fused.kernel_for(DEVICE, dtype, width) is not None


def test_a_kernel_that_has_changed_is_not_used(monkeypatch):
    name = "on_cuda" if DEVICE.type == "cuda" else "on_processor"
    kernel = getattr(fused, name)

    def in_base_two(*arguments):
        output, total = kernel(*arguments)
        return output, total / np.log(2)

    monkeypatch.setattr(fused, name, in_base_two)
    monkeypatch.setattr(fused, "kernel_for", fused.kernel_for.__wrapped__)
    assert fused.kernel_for(DEVICE, torch.float32, 8) is None
    monkeypatch.setattr(fused, "kernel_for", lambda *_: None)
    model = language_model("mistral", DEVICE)
    assert_plain_numbers(model, grow(model, PROMPTS[:2]))


def test_what_has_ended_makes_room_for_the_next_question(monkeypatch):
    model, passes, extend = language_model("llama", DEVICE), [], readers.extend
    prompts = [[9, 8, 4 + i, 5] for i in range(24)]

    def noting(model, pool, extensions):
        done = extend(model, pool, extensions)
        passes.append((extensions[0].is_prompt, len(extensions), pool.used))
        return done

    sampler = TreeSampler(model, replace(DECODING, samples=0), range(0, VOCABULARY, 3), 4)
    [*sampler.grow([[5]], ["the first call tries the readers out"])]
    monkeypatch.setattr(readers, "extend", noting)
    trees = [*sampler.grow(prompts, [*map(str, range(24))])]
    # The prefix, and a lane and a page for each of four questions.
    assert max(used for *_, used in passes) <= 2 + 4 * (2 + 7)
    assert passes[-1][2] == 2 + passes[-1][1] * (2 + 7)
    assert any(is_prompt and rows < 4 for is_prompt, rows, _ in passes)
    assert len({len(tree.leaves[0].tokens) for tree in trees}) > 2


def test_an_overflow_stays_in_its_own_question(monkeypatch):
    model, prompts = language_model("llama", DEVICE), [[9, 47, 47, 47, 47], [9, 5, 6], [9, 7]]
    sampler = TreeSampler(model, Decoding.greedy(3), [], batch_size=1)
    expected = [tree.leaves[0].logprobs for tree in sampler.grow(prompts, "abc")]
    # With two at once, the shorter prompts have masked slots where the first one's were.
    prompts, sampler.batch_size = [prompts[0], *prompts], 2
    model.get_input_embeddings().weight.data[47] = torch.inf
    with pytest.raises(UserError, match="question 'a' are NaN"):
        [*sampler.grow(prompts, "aabc")]
    # The error ends the run at the first such question. Without it, the others can be seen.
    monkeypatch.setattr("secondguess.backends.transformers.tree._checked", lambda tree, _: tree)
    found = [tree.leaves[0].logprobs for tree in sampler.grow(prompts, "aabc")]
    assert np.isnan(found[:2]).all()
    assert np.isfinite(found[2:]).all()
    np.testing.assert_allclose(found[2:], expected[1:], atol=1e-4)


def test_more_ties_than_candidates_are_all_drawn():
    model = language_model("llama", DEVICE)
    model.lm_head.weight.data[:] = 0
    decoding = Decoding(1000, 1.0, 2, 1.0, 1.0, max_new_tokens=1, seed=0)
    [tree] = TreeSampler(model, decoding, []).grow(PROMPTS[-1:], "a")
    assert decoding.candidates < VOCABULARY == len(tree.leaves)
    assert tree.leaves[0].largest_processed == pytest.approx([-np.log(VOCABULARY)])
    assert len(tree.greedy_steps) == 2


@pytest.mark.parametrize("size", [4096, 4099])
def test_the_largest_values_are_those_of_topk(size):
    values = torch.randn(3, size, generator=torch.Generator().manual_seed(0)).to(DEVICE)
    values[1, 64:96] += 10  # All lie in one run.
    values[2] = values[2].round()
    top, indices = largest(values, 18)
    assert torch.equal(top, values.topk(18).values)
    assert torch.equal(values.gather(1, indices), top)
    assert all(len(set(row)) == 18 for row in indices.tolist())
