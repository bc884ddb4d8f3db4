"""What a user's detector or signal gets from the model, against plain transformers."""

import numpy as np
import pytest
import tiny
import torch

from secondguess import Checker, UserError
from secondguess.detectors import detector
from secondguess.signals import signal
from secondguess.signals.passes import teacher_forcing

QUESTIONS = [
    {"id": "a", "question": "w1 w2", "answer": "w3"},
    {"id": "b", "question": "w4 w5 w6 w7", "answer": "w8 w9 w10 w11 w12"},
    {"id": "c", "question": "w5", "answer": ""},
]


def checker_of(*detectors, architecture="llama", **keys):
    tokenizer = tiny.word_tokenizer([f"w{i}" for i in range(tiny.VOCABULARY - 4)])
    tokenizer.chat_template = "{% for m in messages %}{{ m.content }} [SEP] {% endfor %}"
    model = tiny.language_model(architecture)
    model.generation_config.eos_token_id = [3]
    keys = {"prompt": {"examples": 0}, "sampling": {"samples": 2, "max_new_tokens": 4}} | keys
    return Checker(model, tokenizer, detectors=detectors, **keys)


def plainly(model, prompt, tokens):
    """Return the tokens' states and log-probabilities, from one unbatched pass."""
    done = model(torch.tensor([[*prompt, *tokens]]), output_hidden_states=True)
    states = torch.stack(done.hidden_states, 2)[0, len(prompt) :]
    steps = done.logits[0, len(prompt) - 1 : -1].log_softmax(-1)
    return states.numpy(), steps[range(len(tokens)), tokens].numpy()


@pytest.mark.parametrize("architecture", ["llama", "gemma3", "gpt2"])
def test_row_t_of_the_states_is_the_position_of_token_t(architecture, monkeypatch):
    monkeypatch.setitem(teacher_forcing.PASS_TOKENS, "cpu", 4)  # An answer then spans passes.
    seen, expected = {}, {}

    @signal
    def reference(answers, model):
        expected.update({a.id: plainly(model, a.prompt_ids, a.token_ids)[0] for a in answers})
        return np.zeros(len(answers))

    def mine(hidden_states, id, logprobs, reference):
        seen[id] = hidden_states
        return len(logprobs)

    results = checker_of(mine, architecture=architecture).ask(QUESTIONS)
    np.testing.assert_equal([one.scores["mine"] for one in results], [1, 5, np.nan])
    assert {id_: states.shape for id_, states in seen.items()} == {"a": (1, 5, 32), "b": (5, 5, 32)}
    for id_, states in seen.items():
        np.testing.assert_allclose(states, expected[id_], atol=1e-4)


def test_all_detectors_and_variants_share_one_pass_and_get_their_own_copy(monkeypatch):
    def spoil(hidden_states):
        hidden_states[:] = 0
        return 0

    def norm(hidden_states, layer=1):
        return np.linalg.norm(hidden_states[-1, layer])

    from secondguess.detectors.plugins import remember
    from secondguess.signals.passes.helpers import Helpers

    passes, read = [], Helpers._read_states
    monkeypatch.setattr(Helpers, "_read_states", lambda *given: passes.append(1) or read(*given))
    grid = remember(norm) | {"grid": {"layer": [1, 2]}}
    scores = checker_of(spoil, grid).ask(QUESTIONS)[0].scores
    assert len(passes) == 1
    assert len({*scores.values()}) == 3


def test_the_helpers_agree_with_a_plain_loop():
    checked = []

    @signal
    def second(answers, ask, teacher_force, model, tokenizer, seed):
        prompts = [answers[0].follow_up("w20"), "w21 w22", answers[1].with_question("w23")]
        replies = ask(prompts, max_new_tokens=3) + ask(["w24 w25"], plain=True, max_new_tokens=3)
        ends = ["w1 w2 w3 w20", "w21 w22", "w23", "w24 w25"]
        for reply, reading, end in zip(replies, teacher_force(replies), ends, strict=True):
            assert tokenizer.decode(reply.prompt_ids, skip_special_tokens=True) == end
            tokens = [*reply.prompt_ids]
            for _ in reply.token_ids:
                tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
            assert tokens == reply.prompt_ids + reply.token_ids
            states, logprobs = plainly(model, reply.prompt_ids, reply.token_ids)
            np.testing.assert_allclose(reading.hidden_states, states, atol=1e-4)
            np.testing.assert_allclose(
                [reading.logprobs, reply.logprobs], [logprobs] * 2, atol=1e-4
            )
            checked.extend(reply.token_ids)
        assert len(replies[3].prompt_ids) == 2  # It has no template.
        forced, empty = teacher_force(["w21 w22", "w1"], ["w7 w8", ""])
        tokens = tokenizer.convert_tokens_to_ids(["w7", "w8"])
        expected = plainly(model, replies[1].prompt_ids, tokens)[1]
        np.testing.assert_allclose(forced.logprobs, expected, atol=1e-4)
        assert (empty.hidden_states.shape, empty.logprobs.shape) == ((0, 5, 32), (0,))
        drawn = [ask(["w1"], samples=4, seed=own)[0].samples for own in (seed, seed + 1)]
        assert len(drawn[0]) == 4
        assert drawn[0] != drawn[1]
        return [{1: torch.ones(2), "text": ("a", None)}, None]

    @detector
    def mine(second):
        assert second["text"] == ("a", None)
        return second[1].sum()

    results = checker_of(mine).ask(QUESTIONS)
    np.testing.assert_equal([one.scores["mine"] for one in results], [2, np.nan, np.nan])
    assert len(checked) > 4


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("[1 / (a.id != 'b') for a in answers]", "question 'b'. mine.py, line 5: ZeroDivision"),
        ("0.5", "question 'a'. mine.py, line 5: it returned 0.5. Return a list"),
        ("[1]", "questions from 'a' to 'b'. mine.py, line 5: it returned a list of length 1"),
        ("answers", "question 'a'. mine.py, line 5: .* which cannot be stored"),
        ("[r.hidden_states for r in teacher_force(answers)]", "'b'.*line 5: .* every token's"),
        ("ask('w1')", "question 'a'. mine.py, line 5: give a list of prompts"),
        ("ask(['w1'], samples=2)", "line 5: samples need a seed"),
    ],
)
def test_a_signals_fault_names_its_line_and_question(tmp_path, body, message):
    (file := tmp_path / "mine.py").write_text(
        "from secondguess.detectors import detector\n"
        "from secondguess.signals import signal\n"
        f"@signal\ndef said(answers, ask, teacher_force):\n    return {body}\n"
        "@detector\ndef mine(said):\n    return 1\n"
    )
    with pytest.raises(UserError, match=f"The signal said failed on .*{message}"):
        checker_of({"name": "mine", "path": str(file)}).ask(QUESTIONS)


def test_nan_in_a_signal_gets_a_warning(caplog):
    @signal
    def said(answers):
        return [[np.nan if answer.id == "b" else 1] for answer in answers]

    def mine(said):
        return 1

    checker_of(mine).ask(QUESTIONS)
    assert "signal said returned NaN for question 'b'. test_white_box.py, line" in caplog.text
