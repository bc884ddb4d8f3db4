"""`reread` against two plain passes of transformers, over prompts that are spelt out here."""

import logging
from dataclasses import replace

import architectures
import numpy as np
import pytest
import tiny
import torch
import transformers as tf
from PIL import Image
from stages import assert_close

from secondguess import Checker
from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.prompts import Prompter, Style
from secondguess.backends.transformers.sampler import generate
from secondguess.config import Prompt
from secondguess.detectors.reread import reread
from secondguess.records import Question, Turn, widened
from secondguess.signals.passes import teacher_forcing
from secondguess.signals.rereading import rereading
from secondguess.tasks.qa import QA
from secondguess.tasks.registry import TASKS

SHOWN = (
    "Q: Which river flows through Budapest?\nA: Danube\n"
    "Q: Who composed the opera The Magic Flute?\nA: Wolfgang Amadeus Mozart\n"
    "Q: In which year did the Berlin Wall fall?\nA: 1989\n"
    "Q: Which gas makes up most of the air we breathe?\nA: Nitrogen\n"
)
SMALL = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
SMALL |= {"num_hidden_layers": 4, "initializer_range": 0.3}
LIMA = Question("lima", "Where is {it}?", [], answer="In Lima.")


@pytest.fixture(scope="module")
def tokenizer():
    return tf.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")


@pytest.fixture(scope="module")
def model(tokenizer):
    torch.manual_seed(0)
    config = tf.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=2, **SMALL)
    return tf.AutoModelForCausalLM.from_config(config).eval()


def read(model, tokenizer, questions, wording=QA, examples=0, style=None, budget=0):
    settings = {"examples": examples, "wording": wording, "style": style}
    answered = dict(generate(model, tokenizer, questions, Decoding.greedy(3, budget), **settings))
    generations = [answered[index] for index in range(len(questions))]
    prompter = Prompter(tokenizer, examples, wording, style=style)
    return [*zip(generations, rereading(generations, model, prompter), strict=True)]


@torch.no_grad()
def slowly(model, prompt, reply, **inputs):
    """Return a reply's surprisals, its entropies and its steps' mean states."""
    if model.config.is_encoder_decoder:
        start = model.generation_config.decoder_start_token_id
        inputs["decoder_input_ids"], whole = torch.tensor([[start, *reply]]), prompt
    else:
        whole = [*prompt, *reply]
    output = model(torch.tensor([whole]), output_hidden_states=True, **inputs)
    steps = slice(-len(reply) - 1, -1)
    following = torch.distributions.Categorical(logits=output.logits[0, steps])
    states = output.get("hidden_states") or output.decoder_hidden_states
    means = np.stack([states[layer][0, steps].mean(0) for layer in (2, 3, 4)])
    return -following.log_prob(torch.tensor(reply)).numpy(), following.entropy().numpy(), means


def assert_read(found, expected):
    surprisals, entropies, means = expected
    assert -found.logprobs == pytest.approx(surprisals, abs=1e-3)
    assert found.entropy == pytest.approx(entropies, abs=1e-3)
    assert widened(found.mean_states) == pytest.approx(means, rel=1e-2, abs=1e-2)


def of_text(model, tokenizer, prompt, reply):
    start, whole = tokenizer([prompt, prompt + reply]).input_ids
    return slowly(model, start, whole[len(start) :])


@pytest.mark.parametrize("pass_tokens", [7, 256])
def test_the_score_is_the_sum_over_both_prompts(model, tokenizer, monkeypatch, pass_tokens):
    monkeypatch.setitem(teacher_forcing.PASS_TOKENS, "cpu", pass_tokens)
    long = Question("long", "Why? " * 9, [], answer="It rains,\nand so on. " * 3 + "Yes")
    cut_off = Question("cut", "Who?", [])
    for found, again in read(model, tokenizer, [LIMA, long, cut_off], examples=2):
        ended, said = found.id != "cut", found.greedy
        assert ended == (said.stop_token is not None)
        prompt = f"{SHOWN}Q: {found.question.strip()}\nA:"
        plainly = of_text(model, tokenizer, prompt, f" {said.text}" + "\n" * ended)
        assert_read(again, plainly)
        own = slowly(model, found.prompt.tolist(), said.tokens.tolist() + [2] * ended)
        expected = sum(values.sum() for values in (*own[:2], *plainly[:2]))
        assert reread(found, again) == pytest.approx(expected, rel=1e-5)


HISTORY = [Turn("system", "Be brief."), Turn("user", "Hello"), Turn("assistant", "Hi")]
CHOICE = TASKS["multiple-choice"].prompt
# A study's template and examples, a question's parts, and how the plain prompt starts and ends.
CASES = {
    "a passage": (
        *(QA.with_context(), 0, {"context": "Peru."}),
        "Passage: The Danube divides Budapest.\nQ: Which river flows through Budapest?\n",
        "A: Nitrogen\nPassage: Peru.\nQ: Where is {it}?\nA:",
    ),
    "a conversation": (
        *(QA.for_conversations(), 0, {"history": HISTORY}),
        *("Be brief.\nQ: Hello\nA: Hi\nQ: Where is {it}?\nA:", None),
    ),
    "an own template": (
        *(replace(QA, instruction="", template="In {{French}}: {question}", cue=""), 0, {}),
        *("Q: In {French}: Where is {it}?\nA:", None),
    ),
    "an own instruction": (
        *(replace(QA, instruction="Shout."), 1, {}),
        "Shout.\nQ: Question: Which river flows through Budapest.\nA: Danube\n"
        "Q: Question: Where is {it}?.\nA:",
        None,
    ),
    "options": (
        *(CHOICE, 0, {"choices": ["Rome", "Lima"]}),
        "Question: Which of these is a reed instrument?\nA. Cello\n",
        "\nAnswer: B\nQuestion: Where is {it}?\nA. Rome\nB. Lima\nAnswer:",
    ),
    "passages and turns": (
        *(TASKS["grounded"].prompt.for_conversations(), 0),
        {"context": "Peru.", "history": HISTORY[1:]},
        *("Q: Hello\nA: Hi\nPassages:\nPeru.\nQ: Where is {it}?\nA:", None),
    ),
    "maths": (TASKS["math"].prompt, 0, {}, "Q: A ferry", "is 15.\nQ: Where is {it}?\nA:"),
    "a summary": (
        *(TASKS["summarisation"].prompt, 0, {}),
        *("Text: The town's", "engine.\nText: Where is {it}?\nIn one sentence:"),
    ),
    "a translation": (
        *(TASKS["translation"].prompt, 0, {}),
        *("Original: Die neue", "part-time.\nOriginal: Where is {it}?\nEnglish:"),
    ),
}


@pytest.fixture
def prompts(monkeypatch):
    """These are the forcers that have been made, each with its prompts."""
    seen, forcer_of = [], teacher_forcing.forcer_of

    def noting(model, asked, *rest):
        seen.append(forcer := forcer_of(model, asked, *rest))
        forcer.prompts = asked
        return forcer

    monkeypatch.setattr("secondguess.signals.passes.rereading.forcer_of", noting)
    return seen


@pytest.mark.parametrize("case", CASES)
def test_each_kind_of_question_has_its_plain_prompt(model, tokenizer, prompts, case):
    wording, examples, parts, start, end = CASES[case]
    [(_, again)] = read(model, tokenizer, [replace(LIMA, **parts)], wording, examples)
    prompt = tokenizer.decode(prompts[0].prompts[0])
    assert (prompt.startswith(start) and prompt.endswith(end)) if end else prompt == start
    assert_read(again, of_text(model, tokenizer, prompt, " In Lima.\n"))


def test_every_task_has_one():
    assert all(task.plain.task == name for name, task in TASKS.items())


def test_the_examples_are_read_once_and_an_empty_answer_never(model, tokenizer, prompts):
    other = Question("other", "Who <|im_end|>?", [], answer="Me")
    found = read(model, tokenizer, [LIMA, replace(LIMA, id="empty", answer=""), other])
    [forcer] = prompts
    assert tokenizer.decode(forcer.prefix) == f"{SHOWN}Q:"
    assert [len(again.logprobs) for _, again in found] == [4, 0, 2]
    assert tokenizer.eos_token_id not in forcer.prompts[1]  # A user's text stays text.


def test_reasoning_is_left_out(model):
    thinker = tf.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    thinker.chat_template = "{% for m in messages %}{{ m.content }}<|im_end|>{% endfor %}<think>"
    style = Style(thinking=True)
    [(found, again)] = read(model, thinker, [replace(LIMA, answer=None)], style=style, budget=4)
    assert len(found.greedy.reasoning) > 4
    prompt = SHOWN + "Q: Where is {it}?\nA:"
    assert_read(again, of_text(model, thinker, prompt, f" {found.greedy.text}"))


def test_a_new_line_inside_the_last_token_is_counted_once(model, tokenizer):
    [(found, again)] = read(model, tokenizer, [LIMA])
    said = replace(found.greedy, stop_token=int(found.greedy.tokens[-1]), stop_logprob=0.0)
    stop_step = found.steps.entropy[-1] - found.greedy.stop_logprob
    closed = reread(replace(found, answers=[said]), again)
    assert closed == pytest.approx(reread(found, again) - stop_step)


def test_a_prompt_that_is_too_long_gives_way_with_a_warning(model, tokenizer, monkeypatch, caplog):
    monkeypatch.setattr(model.config, "max_position_embeddings", 12)
    monkeypatch.setattr(tokenizer, "chat_template", "{{ messages[0].content }}\n")
    bare = replace(QA, instruction="", template="{question}")
    questions = [Question(str(n), " ".join("a" * n), [], answer="b c") for n in (2, 9)]
    generations = dict(
        generate(model, tokenizer, questions, Decoding.greedy(1), examples=0, wording=bare)
    )
    with caplog.at_level(logging.WARNING):
        short, own = rereading([generations[0], generations[1]], model, Prompter(tokenizer, 0, QA))
    assert_read(short, of_text(model, tokenizer, "Q: a a\nA:", " b c\n"))
    said = generations[1].greedy
    assert own.logprobs == pytest.approx([*said.logprobs, said.stop_logprob], abs=1e-4)
    assert "first for '2'. `reread` and `stack` read those without" in caplog.text
    assert "first for '9'. `reread` and `stack` read those under their own" in caplog.text


@pytest.mark.parametrize("name", ["t5", "mamba", "gemma3_text"])
def test_other_architectures_end_on_their_stop_token_if_no_token_is_a_new_line(name):
    model = architectures.build(name)
    words = tiny.word_tokenizer(["Q", "A", ":", *(f"w{i}" for i in range(57))])
    style = Style(for_encoder=model.config.is_encoder_decoder)
    wording = replace(QA, instruction="", template="w1 {question}")
    asked = [Question("a", "w2 w3", [], answer="w4 w5"), Question("b", "w9 " * 20, [], answer="w6")]
    for found, again in read(model, words, asked, wording, style=style):
        prompt, reply = (
            words.encode(text, add_special_tokens=False)
            for text in (f"Q: w1 {found.question}\nA:", found.greedy.text)
        )
        assert_read(again, slowly(model, prompt, [*reply, found.greedy.stop_token]))


def test_an_image_is_read_again_in_its_chat_template(processor, tmp_path):
    config = tf.Idefics3Config(
        text_config={"model_type": "llama", "vocab_size": len(processor.tokenizer), **SMALL},
        vision_config={"image_size": 32, "patch_size": 8, **SMALL},
        **{"image_token_id": processor.image_token_id, "pad_token_id": 2, "initializer_range": 0.3},
    )
    torch.manual_seed(0)
    model, whole = tf.AutoModelForImageTextToText.from_config(config).eval(), False
    Image.new("RGB", (20, 20), "red").save(file := tmp_path / "red.png")
    style = Style(processor_kwargs={"do_image_splitting": whole}, load_processor=lambda: processor)
    asked = [replace(LIMA, image=str(file)), LIMA]
    (found, again), (_, without) = read(model, processor.tokenizer, asked, style=style)

    content = [{"type": "image"}, {"type": "text", "text": "Q: Where is {it}?"}]
    turns = [{"role": "user", "content": content}]
    text = processor.apply_chat_template(turns, add_generation_prompt=True)
    given = processor(text=text, images=[Image.open(file)], do_image_splitting=whole)
    reply = [*processor.tokenizer.encode(" In Lima."), found.greedy.stop_token]
    pixels = torch.tensor(np.array(given.pixel_values))
    assert_read(again, slowly(model, given.input_ids[0], reply, pixel_values=pixels))
    assert_close(without, read(model, processor.tokenizer, [LIMA], style=style)[0][1])


def test_a_checker_scores_questions_and_conversations_alike(model, tokenizer):
    checker = Checker(model, tokenizer, detectors=["reread"], sampling={"samples": 0})
    messages = [{"role": turn.role, "content": turn.text} for turn in HISTORY]
    messages.append({"role": "user", "content": LIMA.text})
    for asked, question, wording, examples in (
        (LIMA.text, LIMA, QA, Prompt().examples),
        (messages, replace(LIMA, history=HISTORY), QA.for_conversations(), 0),
    ):
        [pair] = read(model, tokenizer, [question], wording, examples)
        assert checker.score(asked, LIMA.answer).scores["reread"] == pytest.approx(reread(*pair))
