"""On a GPU, the sampler would move few bytes and seldom wait for the card."""

import pytest
import tiny
import torch
from pretend_gpus import pretend_gpus
from traffic import CASES, ByteCounter, WaitCounter, attention_bytes, waits_per_step

from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.tree import Given


def test_the_counters_on_operations_that_are_counted_by_hand():
    keys = torch.empty(100, 8, dtype=torch.bfloat16, device="meta")
    rows = torch.empty(10, dtype=torch.long, device="meta")
    with torch.inference_mode(), ByteCounter() as counter:
        keys.view(50, 16).T.contiguous()
        keys.index_select(0, rows).float()
    assert counter.total == 2 * 1600 + (80 + 2 * 160) + (160 + 320)
    with pretend_gpus(1), WaitCounter() as counter:
        values = torch.ones(3).to("cuda", non_blocking=True) + torch.as_tensor([1], device="cuda")
        bool(values.any()), values[[0, 1]].cpu().tolist()
    assert counter.counts == [4]


@pytest.mark.parametrize("name", ["No examples", "Long prompts", "Long prompts, no samples"])
def test_steps_move_at_most_twice_the_bytes_of_a_fused_kernel(name):
    found = attention_bytes(CASES[name]._replace(limit=12, questions=4))
    assert found.fused_steps / CASES[name].members < found.steps <= 2 * found.fused_steps


def test_attention_that_widens_its_keys_fails_that_bound():
    case = CASES["Long prompts, no samples"]._replace(limit=2, questions=2)
    found = attention_bytes(case, is_fused=False)
    assert found.steps > 4 * found.fused_steps


def test_a_step_waits_for_the_card_three_times_at_most():
    given = {0: Given([5, 6, 7]), 1: Given([9] * 20, [])}
    adaptive = Decoding(6, 0.8, 5, 0.95, 1.2, max_new_tokens=5, seed=0, adaptive=2)
    assert max(waits_per_step(tiny.language_model("gemma3"), adaptive, given)) == 2
    tied = tiny.language_model("llama")  # Its rows are picked again, among all tokens.
    tied.lm_head.weight.data[:] = 0
    assert max(waits_per_step(tied, Decoding(2, 1, 2, 1, 1, max_new_tokens=1, seed=0))) == 3
