"""Answers that exist already get the statistics of a plain forward pass."""

from dataclasses import replace

import numpy as np
import pytest
import tiny
import torch
from stages import assert_close

from secondguess.backends.transformers import tree
from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.sampler import generate
from secondguess.errors import UserError
from secondguess.records import Question

DECODING = Decoding(4, 1.0, 5, 1, 1.2, max_new_tokens=3, seed=0)


@pytest.fixture(scope="module")
def tokenizer():
    found = tiny.word_tokenizer([f"w{i}" for i in range(tiny.VOCABULARY - 4)])
    found.chat_template = "{% for m in messages %}{{ m.content }} [SEP] {% endfor %}"
    return found


def run(model, tokenizer, questions, **options):
    model.generation_config.eos_token_id = [0, 1, 2, 3]
    found = dict(generate(model, tokenizer, questions, DECODING, examples=0, **options))
    return [found[index] for index in range(len(questions))]


@pytest.mark.parametrize("name", ["llama", "gemma3", "gpt2"])
@pytest.mark.parametrize("batch_size", [1, 8])
def test_given_answers_against_a_plain_forward_pass(tokenizer, name, batch_size):
    model = tiny.language_model(name)
    questions = [
        # Longer than `max_new_tokens`, a prefix of another, and with a stop token inside.
        Question("a", "w1 w2", [], answer="w5 w6 w7 w8 w9", samples=["w5 w6", "w5 ? w6", "w5 w6"]),
        Question("b", "w3", [], answer="w9", samples=[]),
        Question("c", "w4 w4 w4", [], answer="<think>w1</think> w8 w2"),
    ]
    first, second, third = run(model, tokenizer, questions, batch_size=batch_size)
    assert [first.answers[i].text for i in (0, *first.samples)] == [
        questions[0].answer,
        *questions[0].samples,
    ]
    assert (len(second.samples), len(third.samples), third.greedy.text) == (0, 4, "w8 w2")
    assert [len(answer.tokens) for answer in first.answers] == [5, 2, 3]
    for found in (first, second, third):
        states = []
        for answer in found.answers:
            ids = torch.tensor([[*found.prompt, *answer.tokens]])
            with torch.no_grad():
                output = model(ids, output_hidden_states=True)
            logprobs = output.logits[0, len(found.prompt) - 1 :].log_softmax(1).numpy()
            own = logprobs[np.arange(len(answer.tokens)), answer.tokens]
            assert answer.logprobs == pytest.approx(own, abs=1e-4)
            states.append(output.hidden_states[2][0, -1].double().numpy())
            if answer is found.greedy:
                entropy = -(np.exp(logprobs) * logprobs).sum(1)
                assert found.steps.entropy == pytest.approx(entropy, abs=1e-4)
                assert found.steps.top_tokens[:-1, 0].tolist() == answer.tokens.tolist()
                assert answer.stop_logprob == pytest.approx(logprobs[-1, :4].max(), abs=1e-4)
        products = np.array(states) @ np.array(states).T
        assert found.last_states.products[2] == pytest.approx(products, rel=1e-3, abs=1e-3)


@pytest.mark.parametrize("name", ["llama", "gemma3"])
@pytest.mark.parametrize("pass_tokens", [1, 7, 384])
def test_a_long_answer_read_whole_equals_one_read_step_by_step(name, pass_tokens, monkeypatch):
    random = np.random.default_rng(0)
    prompts = [random.integers(48, size=count).tolist() for count in (20, 3, 7)]
    answers = (random.integers(48, size=count).tolist() for count in (30, 17, 2))
    given = {index: tree.Given(answer, []) for index, answer in enumerate(answers)}

    def grown():
        sampler = tree.TreeSampler(tiny.language_model(name), DECODING, tiny.STOPS)
        sampler.pass_tokens = pass_tokens
        return [*sampler.grow(prompts, "abc", given)]

    whole = grown()
    monkeypatch.setattr(tree, "_READ_WHOLE", 99)
    assert_close(whole, grown())


def test_giving_a_model_its_own_answer_changes_nothing(tokenizer):
    model = tiny.language_model("llama")
    questions = [Question(str(i), f"w{i} w{i + 5}", []) for i in range(8)]
    own = run(model, tokenizer, questions)
    again = run(
        model,
        tokenizer,
        [replace(q, answer=g.greedy.text) for q, g in zip(questions, own, strict=True)],
    )
    for before, after in zip(own, again, strict=True):
        assert [before.answers[i].text for i in before.samples] == [
            after.answers[i].text for i in after.samples
        ]
        assert after.greedy.logprobs == pytest.approx(before.greedy.logprobs, abs=1e-5)
        assert after.steps.boosted_mass == pytest.approx(before.steps.boosted_mass, abs=1e-5)


def test_a_given_answer_counts_towards_the_context(tokenizer):
    model = tiny.language_model("llama")
    model.config.max_position_embeddings = 60
    questions = [
        Question(id_, "w1", [], answer="w2 " * n) for id_, n in (("a", 3), ("b", 50), ("c", 99))
    ]
    with pytest.raises(UserError, match="Question 'b' .* With 50 for the answer.* 1 more: c"):
        run(model, tokenizer, questions)


@pytest.mark.parametrize("answer", [None, "w5 w6"])
def test_a_question_whose_logits_overflow_is_named(tokenizer, answer):
    model = tiny.language_model("llama")
    model.get_input_embeddings().weight.data[tokenizer.convert_tokens_to_ids("w9")] = torch.inf
    with pytest.raises(UserError, match="question 'hot' are NaN.*dtype: bfloat16"):
        run(model, tokenizer, [Question("hot", "w1 w9", ("w2",), answer=answer)])
