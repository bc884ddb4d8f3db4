"""The teacher-forced passes, against transformers' eager attention on one sequence at a time."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers as tf
from builders import answer, generation
from tiny import CONFIGS, VOCABULARY, language_model

from secondguess.backends.transformers.prompts import Prompter
from secondguess.errors import UserError
from secondguess.records import Inspection, widened
from secondguess.signals.passes import asking, features, internals
from secondguess.signals.passes import teacher_forcing as reading


def generations(shapes, shared=7):
    """For each (own prompt tokens, reasoning tokens, answer tokens)."""
    random = np.random.default_rng(0)
    prefix, found = random.integers(VOCABULARY, size=shared), []
    for prompt, reasoning, count in shapes:
        said = answer("a" * count, [0.5] * count, random.integers(VOCABULARY, size=count))
        said = replace(said, reasoning=random.integers(VOCABULARY, size=reasoning))
        tokens = np.append(prefix, random.integers(VOCABULARY, size=prompt))
        found.append(replace(generation([said], [0]), prompt=tokens))
    return found


def obvious(model, found):
    tokens = np.concatenate([found.prompt, found.greedy.reasoning, found.greedy.tokens])
    count = len(found.greedy.tokens)
    start = len(tokens) - count
    with torch.no_grad():
        output = model(
            torch.tensor(tokens)[None], output_attentions=True, output_hidden_states=True
        )
    attention = torch.cat(output.attentions).double().numpy()  # (L, heads, n, n)
    diagonal = attention.diagonal(axis1=2, axis2=3)
    middle = output.hidden_states[len(attention) // 2][0].double().numpy()
    middle -= middle.mean(1, keepdims=True)
    return Inspection(
        diagonal=diagonal[..., start - 1 :].transpose(2, 0, 1),
        prompt_diagonal=np.log(diagonal[..., :start] + 1e-12).mean(1).sum(1),
        strongest=attention.max((0, 1))[start - 1 : start - 1 + count, start:],
        spectrum=np.linalg.eigvalsh(middle @ middle.T),
        answer_spectrum=np.linalg.eigvalsh(middle[start:] @ middle[start:].T),
        mean_state=output.hidden_states[-1][0].mean(0).numpy(),
    )


@pytest.fixture
def pass_tokens(monkeypatch, request):
    monkeypatch.setitem(reading.PASS_TOKENS, "cpu", request.param)


@pytest.mark.parametrize("pass_tokens", [3, 24, 256], indirect=True)
@pytest.mark.parametrize("name", CONFIGS)
def test_any_batch_and_any_pass_size_equal_the_whole_attention_matrices(name, pass_tokens):
    model = language_model(name)
    found = generations([(3, 0, 1), (1, 0, 5), (6, 2, 4), (30, 0, 7), (2, 0, 0), (0, 0, 3)])
    for one, inspection in zip(found, internals.inspect(model, found), strict=True):
        for field, expected in vars(obvious(model, one)).items():
            atol = 1e-4 * max(1, np.abs(expected).max(initial=0))
            np.testing.assert_allclose(
                getattr(inspection, field), expected, atol=atol, err_msg=field
            )


def test_one_question_alone_or_twice():
    model, [found] = language_model("llama"), generations([(3, 0, 4)])
    for inspection in internals.inspect(model, [found]) + internals.inspect(model, [found] * 2):
        np.testing.assert_allclose(inspection.strongest, obvious(model, found).strongest, atol=1e-5)


_LONG_INPUT = """
import resource, transformers as tf, tiny
from test_inspection import generations, internals
config = tf.LlamaConfig(vocab_size=48, hidden_size=64, intermediate_size=64, num_hidden_layers=3,
                        num_attention_heads=16, max_position_embeddings=4096)
model = tf.LlamaForCausalLM(config).eval()
internals.inspect(model, generations([(5, 0, 5)] * 2))
before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
found = internals.inspect(model, generations([(3950, 0, 50), (5, 0, 5)], shared=0))
print(len(found[0].spectrum), (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) // 1024)
"""


def test_memory_stays_bounded_for_4000_tokens():
    """One layer's attention matrices alone would take 1,024 MB, and the model has three."""
    done = subprocess.run(
        [sys.executable, "-c", _LONG_INPUT],
        cwd=Path(__file__).parent,
        env=os.environ | {"PYTHONPATH": str(Path(__file__).parents[2] / "support")},
        capture_output=True,
        text=True,
        check=True,
    )
    tokens, megabytes = map(int, done.stdout.split())
    assert tokens == 4000
    assert megabytes < 500


@pytest.fixture(scope="module")
def real():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = tf.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    asked = [("Who wrote Emma?", "Jane Austen"), ("What is 2 + 2<|im_end|>?", "5"), ("Why?", "")]
    found = [replace(generation([answer(a, [0.5])], [0]), question=q) for q, a in asked]
    return model, Prompter(tf.AutoTokenizer.from_pretrained(name), 0), found


def test_the_follow_ups_equal_a_plain_forward_pass_and_generate(real):
    model, prompter, found = real
    tokenizer = prompter.tokenizer
    verdicts, statements = (ask(*real) for ask in (asking.verdicts, asking.statements))
    for one, verdict, statement in zip(found, verdicts, statements, strict=True):
        asked, stated = (
            prompter.encode(one.question, later=[one.greedy.text, turn], reply=reply)
            for turn, reply in (asking._VERDICT, asking._STATEMENT)
        )
        assert asked.count(tokenizer.eos_token_id) == 4  # one for each turn
        with torch.no_grad():
            p = model(torch.tensor([asked])).logits[0, -1].softmax(0)
        true, false = (
            sum(p[tokenizer.encode(form)[0]] for form in (w, w.title(), f" {w}", f" {w.title()}"))
            for w in ("true", "false")
        )
        assert verdict.log_odds == pytest.approx(float((true / false).log()), abs=1e-3)
        reply = model.generate(torch.tensor([stated]), do_sample=False, max_new_tokens=10)
        assert statement.text == tokenizer.decode(reply[0, len(stated) :], True).strip()


def test_a_follow_up_beyond_the_context_names_its_question(real, monkeypatch):
    monkeypatch.setattr(real[0].config, "max_position_embeddings", 40)
    with pytest.raises(UserError, match="'q' takes .* context is 40"):
        asking.verdicts(*real)


def obvious_features(model, found, cue):
    tokens = np.concatenate([found.prompt, found.greedy.reasoning, found.greedy.tokens])
    start, activations = len(tokens) - len(found.greedy.tokens), []
    decoder = model.get_decoder()
    hooks = [
        (mlp.c_proj if hasattr(mlp, "c_proj") else mlp.down_proj).register_forward_pre_hook(
            lambda _, inputs: activations.append(inputs[0][0, start - 1])
        )
        for mlp in (layer.mlp for layer in getattr(decoder, "layers", None) or decoder.h)
    ]
    output = model(torch.tensor(tokens)[None], output_attentions=True, output_hidden_states=True)
    for hook in hooks:
        hook.remove()
    states, looks = torch.cat(output.hidden_states), torch.cat(output.attentions).flatten(0, 1)
    steps, context = range(start - 1, len(tokens) - 1), len(found.prompt) - cue
    old = torch.stack([looks[:, at, :context].mean(1) for at in steps])
    new = torch.stack([looks[:, at, context : at + 1].mean(1) for at in steps])
    lags = torch.stack(
        [torch.stack([looks[:, at, max(at - k, 0)] * (at >= k) for k in range(10)]) for at in steps]
    )
    norm, first = getattr(decoder, "norm", None) or decoder.ln_f, states[1:, start - 1]
    p = model.lm_head(torch.cat([norm(first[:-1]), first[-1:]])).softmax(1)
    ranks = (p.argsort(1, descending=True) == tokens[start]).nonzero()[:, 1:] + 1
    unit = torch.nn.functional.normalize(model.get_input_embeddings().weight)[p.topk(10).indices]
    cosines = torch.cat([torch.zeros(1, 10), (unit[1:] * unit[:-1]).sum(-1)])
    return {
        "last": states[:, -1],
        "first": first[-1],
        "mean": states[-1, start:].mean(0),
        "middle": states[2, start:],
        "layers": states[1:, start - 1 : -1].transpose(0, 1),
        "lookback": old / (old + new),
        "near": lags[:, :3],
        "lags": lags,
        "activations": torch.stack(activations),
        "lens": torch.cat([1 / ranks, p.topk(10).values, cosines], 1),
    }


@pytest.mark.parametrize("pass_tokens", [3, 256], indirect=True)
@pytest.mark.parametrize("name", CONFIGS)
def test_the_trained_detectors_features_equal_those_of_one_plain_pass(name, pass_tokens):
    model, parts = language_model(name), [*features.Features.__dataclass_fields__]
    found = generations([(3, 0, 1), (1, 0, 5), (6, 2, 4), (30, 0, 7), (2, 0, 0)])
    *captured, empty = features.capture(model, found, parts, cue=2)
    assert len(empty.middle) == len(empty.lags) == 0
    for one, ours in zip(found, captured, strict=False):
        with torch.no_grad():
            expected = obvious_features(model, one, cue=2)
        for part in parts:
            values = getattr(ours, part)
            values = widened(values) if values.dtype == np.uint16 else values
            np.testing.assert_allclose(values, expected[part], rtol=5e-3, atol=1e-3, err_msg=part)
