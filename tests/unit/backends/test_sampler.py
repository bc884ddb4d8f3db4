"""The tree sampler against slow, obvious loops. It runs on CUDA where there is a card."""

from collections import Counter
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers as tf
from tiny import CONFIGS, STOPS, VOCABULARY, language_model

from secondguess.backends.transformers import readers
from secondguess.backends.transformers.logits import Decoding, sampling_distribution, stack_steps
from secondguess.backends.transformers.tree import TreeSampler
from secondguess.errors import UserError
from secondguess.models.hardware import pick_device
from secondguess.models.packing import pack_linear_layers

DEVICE = pick_device()
DECODING = Decoding(
    samples=6,
    temperature=0.8,
    top_k=5,
    top_p=0.95,
    repetition_penalty=1.2,
    max_new_tokens=7,
    seed=0,
)
_random = np.random.default_rng(0)
_COMMON = _random.integers(4, VOCABULARY, 7).tolist()
PROMPTS = [
    _COMMON + _random.integers(4, VOCABULARY, n).tolist() for n in (1, 9, 3, 14, 2, 6, 6, 11)
]


@pytest.fixture(scope="module", params=CONFIGS)
def model(request):
    return language_model(request.param, DEVICE)


def grow(model, prompts=PROMPTS, decoding=DECODING, batch_size=None, ids=None, pass_tokens=None):
    sampler = TreeSampler(model, decoding, STOPS, batch_size)
    sampler.pass_tokens = pass_tokens or sampler.pass_tokens
    trees = sampler.grow(prompts, ids or [str(i) for i in range(len(prompts))])
    return sorted(trees, key=lambda tree: tree.index)


@torch.no_grad()
def forward(model, tokens):
    """Logits (tokens, V) and states (L + 1, tokens, d) of one plain pass."""
    output = model(torch.tensor([tokens], device=DEVICE), output_hidden_states=True)
    return output.logits[0].double().cpu(), torch.cat(output.hidden_states).double().cpu()


def processed(logits, tokens, decoding):
    """The sampling distribution under transformers' own processors."""
    processors = tf.LogitsProcessorList(
        [
            tf.RepetitionPenaltyLogitsProcessor(decoding.repetition_penalty),
            tf.TemperatureLogitsWarper(decoding.temperature),
            tf.TopKLogitsWarper(decoding.top_k or len(logits)),
            tf.TopPLogitsWarper(decoding.top_p),
        ]
    )
    return processors(torch.tensor([tokens]), logits[None].clone())[0].softmax(0)


def answers_of(tree):
    return {member: leaf.tokens for leaf in tree.leaves for member in leaf.members}


def assert_same_trees(first, second):
    for a, b in zip(first, second, strict=True):
        assert answers_of(a) == answers_of(b)
        for left, right in zip(a.leaves, b.leaves, strict=True):
            np.testing.assert_allclose(left.logprobs, right.logprobs, atol=1e-4)
        scale = np.abs(a.last_states.products).max()
        np.testing.assert_allclose(
            a.last_states.products, b.last_states.products, atol=1e-4 * scale
        )


def test_greedy_tokens_equal_an_argmax_loop(model):
    for prompt, tree in zip(PROMPTS, grow(model), strict=True):
        tokens = []
        while len(tokens) < DECODING.max_new_tokens:
            token = int(forward(model, prompt + tokens)[0][-1].argmax())
            if token in STOPS:
                break
            tokens.append(token)
        assert (tree.decoder, tree.leaves[0].members[0]) == ("pooled", 0)
        assert tree.leaves[0].tokens == tokens


def test_stored_numbers_equal_a_plain_forward_pass(model):
    endings = set()
    for prompt, tree in zip(PROMPTS, grow(model), strict=True):
        last, predicting = [], []
        for leaf in tree.leaves:
            logits, states = forward(model, prompt + leaf.tokens)
            logits = logits[len(prompt) - 1 :]
            logprobs = logits.log_softmax(1)
            steps = range(len(leaf.tokens))
            np.testing.assert_allclose(leaf.logprobs, logprobs[steps, leaf.tokens], atol=1e-4)
            largest = [
                processed(logits[t], prompt + leaf.tokens[:t], DECODING).max() for t in steps
            ]
            np.testing.assert_allclose(leaf.largest_processed, np.log(largest), atol=2e-4)
            if leaf.stop_token is None:
                assert len(leaf.tokens) == DECODING.max_new_tokens
            else:
                assert leaf.stop_logprob == pytest.approx(
                    float(logprobs[-1, leaf.stop_token]), abs=1e-4
                )
            assert not set(leaf.tokens) & set(STOPS)
            endings.add(leaf.stop_token)
            last.append(states[:, -1])
            predicting.append(states[:, -2 if leaf.tokens else -1])
        for gram, rows in ((tree.last_states, last), (tree.predicting_states, predicting)):
            stacked = torch.stack(rows, 1)
            expected = stacked @ stacked.mT
            scale = expected.abs().amax((1, 2), keepdim=True).numpy()
            np.testing.assert_allclose(gram.products / scale, expected.numpy() / scale, atol=1e-4)
            np.testing.assert_allclose(gram.means, stacked.mean(-1), atol=1e-4)
    assert None in endings, "no answer was cut off"
    assert len(endings) > 1, "no answer stopped"


def boosted_mass(p):
    ranked = sorted(p, reverse=True)
    steep = [
        r for r in range(len(p) - 1) if ranked[r] - ranked[r + 1] > max(0.005, 0.3 * ranked[r])
    ]
    return sum(ranked[: max(steep, default=0) + 1])


def test_greedy_steps_equal_a_plain_forward_pass(model):
    for prompt, tree in zip(PROMPTS, grow(model), strict=True):
        logits = forward(model, prompt + tree.leaves[0].tokens)[0][len(prompt) - 1 :]
        p, steps = logits.softmax(1), stack_steps(tree.greedy_steps)
        expected = {
            "entropy": -(p * p.log()).sum(1),
            "logsumexp": logits.exp().sum(1).log(),
            "mean_logprob": p.log().mean(1),
            "root_mass": (logits / 2).softmax(1).sqrt().sum(1),
            "boosted_mass": [boosted_mass(row) for row in p.tolist()],
            "top_tokens": p.topk(10).indices,
            "top_logprobs": p.topk(10).values.log(),
            "likely_counts": (p >= 0.01).sum(1),
            "likely_tokens": [
                t for row in p for t in row.argsort(descending=True) if row[t] >= 0.01
            ],
        }
        for name, values in expected.items():
            np.testing.assert_allclose(getattr(steps, name), values, atol=1e-4, err_msg=name)


@pytest.mark.parametrize("top_k", [4, 0])
def test_sample_frequencies_match_the_exact_distribution(model, top_k):
    top_p = 0.95 if top_k else 0.5
    decoding = replace(DECODING, samples=3000, max_new_tokens=2, top_k=top_k, top_p=top_p)
    prompt, exact = PROMPTS[2], Counter()

    def expand(tokens, mass):
        p = processed(forward(model, prompt + tokens)[0][-1], prompt + tokens, decoding)
        for token in p.nonzero().flatten().tolist():
            if token in STOPS or len(tokens) == 1:
                exact[(*tokens, token)] += mass * float(p[token])
            else:
                expand([token], mass * float(p[token]))

    expand([], 1.0)
    seen = Counter()
    for leaf in grow(model, [prompt], decoding)[0].leaves:
        path = (*leaf.tokens, *([] if leaf.stop_token is None else [leaf.stop_token]))
        seen[path] += sum(member > 0 for member in leaf.members)
    assert set(+seen) <= set(exact)
    assert len(exact) > 1
    chi_square = sum((seen[path] - 3000 * p) ** 2 / (3000 * p) for path, p in exact.items())
    p_value = torch.special.gammaincc(
        torch.tensor((len(exact) - 1) / 2), torch.tensor(chi_square / 2)
    )
    assert p_value > 1e-3


def test_batching_order_and_sharding_change_nothing(model):
    whole = grow(model, batch_size=8)
    assert_same_trees(whole, grow(model, batch_size=1))
    assert_same_trees(whole, grow(model, batch_size=3, pass_tokens=4))
    assert_same_trees(whole[3:4], grow(model, PROMPTS[3:4], ids=["3"]))
    backwards = grow(model, PROMPTS[::-1], ids=[str(i) for i in range(8)][::-1])
    assert_same_trees(whole, backwards[::-1])


def test_prompts_with_nothing_in_common(model):
    prompts = [[5, 6, 7], [8]]
    alone = [grow(model, [prompt], ids=[str(i)])[0] for i, prompt in enumerate(prompts)]
    assert_same_trees(grow(model, prompts), alone)


def test_the_first_samples_of_a_longer_run_are_the_shorter_run():
    model = language_model("llama", DEVICE)
    few, many = (grow(model, decoding=replace(DECODING, samples=n)) for n in (5, 25))
    for short, long in zip(few, many, strict=True):
        assert answers_of(short).items() <= answers_of(long).items()
    other_seed = grow(model, decoding=replace(DECODING, samples=5, seed=1))
    assert [answers_of(tree) for tree in few] != [answers_of(tree) for tree in other_seed]


def test_without_bfloat16_instructions_a_packed_layer_rounds_the_exact_product(monkeypatch):
    monkeypatch.setattr("secondguess.models.hardware.has_bfloat16", lambda device: False)
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(64, 48, dtype=torch.bfloat16))
    inputs = torch.randn(1, 20, 64).bfloat16()
    exact = inputs.double() @ model[0].weight.double().T + model[0].bias.double()
    pack_linear_layers(model)
    outputs = model(inputs)
    assert outputs.dtype == torch.bfloat16
    assert (outputs == exact.bfloat16()).float().mean() > 0.99


def test_packed_linear_layers_change_nothing():
    packed = language_model("qwen2", DEVICE)
    pack_linear_layers(packed)
    assert_same_trees(grow(language_model("qwen2", DEVICE)), grow(packed))


@pytest.mark.parametrize("ties", [2, 30])
def test_top_k_keeps_ties_as_transformers_does(ties):
    logits = torch.linspace(-5, 0, VOCABULARY)
    logits[3 : 3 + ties], logits[40] = 1.0, 2.0
    decoding = replace(DECODING, top_k=2, top_p=1.0)
    tokens, p = sampling_distribution(logits[None], torch.tensor([[0]]), decoding)
    dense = torch.zeros(VOCABULARY, dtype=p.dtype).scatter(0, tokens[0], p[0])
    np.testing.assert_allclose(dense, processed(logits, [0], decoding), atol=1e-6)


def test_out_of_memory_halves_the_batch_and_changes_nothing(monkeypatch):
    model = language_model("llama", DEVICE)
    expected, extend, failures = grow(model), readers.extend, []

    def small_card(model, pool, extensions):
        result = extend(model, pool, extensions)
        if pool.used > limit:
            failures.append(pool.used)
            raise torch.OutOfMemoryError
        return result

    monkeypatch.setattr(readers, "extend", small_card)
    limit = 110
    assert_same_trees(expected, grow(model))
    assert failures
    limit = 8
    with pytest.raises(UserError, match="single input.*gpus: 2"):
        grow(model)
    with pytest.raises(UserError, match="single input.*gpus: 2"):
        grow(model, [[5] * 20 + [6], [5] * 20 + [7]])  # whose common prefix is too long already


def test_after_running_out_of_memory_the_sampler_reserves_less(monkeypatch):
    model = language_model("llama", DEVICE)
    expected, extend, branches, reserved = grow(model), readers.extend, readers.Branches, [1]

    def reserving(common, prompt_tokens, answer_tokens, trees):
        reserved.append(trees)
        return branches(common, prompt_tokens, answer_tokens, trees)

    def room_for_one_question(model, pool, extensions):
        if isinstance(pool, branches) and reserved[-1] > 1:
            raise torch.OutOfMemoryError
        return extend(model, pool, extensions)

    monkeypatch.setattr(readers, "Branches", reserving)
    monkeypatch.setattr(readers, "extend", room_for_one_question)
    assert_same_trees(expected, grow(model))
    assert max(reserved) > 1


def test_the_sampler_itself_refuses_logits_that_are_nan():
    model = deepcopy(language_model("llama", DEVICE))
    model.get_input_embeddings().weight.data[9] = torch.inf
    sampler = TreeSampler(model, Decoding.greedy(1), [0])
    with pytest.raises(UserError, match="question 'hot' are NaN"):
        [*sampler.grow([[4, 9]], ["key"], names=["hot"])]


@pytest.mark.gpu
def test_a_real_card_running_out_of_memory_changes_nothing(caplog):
    model = language_model("llama", DEVICE)
    prompts = [_random.integers(4, VOCABULARY, 400).tolist() for _ in range(192)]
    expected = grow(model, prompts, batch_size=1)
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 16 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        found = grow(model, prompts, batch_size=192)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert "Out of GPU memory" in caplog.text
    assert_same_trees(expected, found)
