"""Thinking, stop texts and ends of turns, on a model whose next token follows from its last."""

from itertools import pairwise

import numpy as np
import pytest
import torch
import transformers as tf

from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.prompts import Prompter, Style
from secondguess.backends.transformers.sampler import generate
from secondguess.detectors.catalog import find
from secondguess.errors import UserError
from secondguess.records import Generation, Question
from secondguess.storage import store
from secondguess.text.reasoning import KNOWN

TURNS = "{% for m in messages %}{{ m.role }}: {{ m.content }}<|im_end|>{% endfor %}assistant>"
SWITCHED = TURNS + "{% if enable_thinking is false %}<think></think>{% endif %}{{ mood }}"


@pytest.fixture(scope="module")
def shared_tokenizer():
    found = tf.AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    found.add_tokens(["<think>", "</think>", "[THINK]", "[/THINK]", "<|end|>"])
    return found


@pytest.fixture
def tokenizer(shared_tokenizer):
    shared_tokenizer.chat_template = TURNS
    return shared_tokenizer


def scripted(tokenizer, *scripts):
    """In a script, each piece follows the one before. Any other is followed by the very first."""
    chains = [[t for piece in script for t in tokenizer.encode(piece)] for script in scripts]
    following = dict(pair for chain in chains for pair in pairwise(chain))
    shape = {"hidden_size": 32, "intermediate_size": 2, "num_hidden_layers": 1}
    config = tf.LlamaConfig(vocab_size=len(tokenizer), num_attention_heads=2, **shape)
    model = tf.LlamaForCausalLM(config).eval().requires_grad_(False)
    layer, embedding, head = model.model.layers[0], model.model.embed_tokens, model.lm_head
    for module in (layer.self_attn.o_proj, layer.mlp.down_proj, embedding, head):
        module.weight.zero_()
    embedding.weight[:, 0], head.weight[chains[0][0], 0] = 1, 2.2
    for feature, (token, then) in enumerate(following.items(), 1):
        embedding.weight[token] = torch.eye(32)[feature]
        head.weight[then, feature] = 2.2 + feature / 20
    return model


def reply(tokenizer, *scripts, style=None, limit=6, **settings):
    decoding = Decoding(2, 0.1, 1, 1, 1, limit, 0, **settings)
    asked = [Question("q", "Where?", [])]
    model = scripted(tokenizer, *scripts)
    [(_, found)] = generate(model, tokenizer, asked, decoding, examples=0, style=style)
    assert len(found.answers) == 1
    assert len(found.steps.entropy) == len(found.greedy.tokens) + 1
    return found


def test_a_fine_tunes_own_end_of_turn_ends_its_answer(tokenizer):
    tokenizer.chat_template = TURNS.replace("<|im_end|>", "<|end|>")
    found = reply(tokenizer, [" Paris", "<|end|>", "user", " Question"]).greedy
    assert (found.text, found.truncated) == ("Paris", False)
    tokenizer.chat_template = TURNS.replace("<|im_end|>", "\n### ")
    assert reply(tokenizer, [" Paris", "\n", "###", " user", ":"]).greedy.text == "Paris"


def test_a_base_models_reply_may_start_with_a_new_line(tokenizer):
    tokenizer.chat_template = None
    found = reply(tokenizer, ["\n", "Paris", "\n\n", "Question"]).greedy
    assert (found.text, found.truncated) == ("Paris", False)


def test_a_stop_text_is_no_part_of_the_answer_its_numbers_or_its_states(tokenizer):
    script = [" New", " York", " Source", ":", " maps"]
    found, cut = reply(tokenizer, script, stop=[" Source:"]), reply(tokenizer, script, limit=2)
    whole = reply(tokenizer, script).greedy
    assert (found.greedy.text, found.greedy.truncated) == ("New York", False)
    assert found.greedy.stop_logprob == pytest.approx(whole.logprobs[2:4].sum())
    np.testing.assert_array_equal(found.greedy.logprobs, whole.logprobs[:2])
    for states in ("last_states", "predicting_states"):
        np.testing.assert_allclose(*(getattr(g, states).products for g in (found, cut)), atol=1e-6)
    inside = reply(tokenizer, script, stop=["rk"]).greedy
    assert (inside.text, len(inside.tokens), inside.stop_logprob) == ("New Yo", 2, 0)


@pytest.mark.parametrize("markers", KNOWN[:2], ids=["think", "THINK"])
def test_reasoning_is_closed_at_its_budget_and_the_answer_has_its_own(tokenizer, markers):
    closing = tokenizer.encode(markers.closing or markers.end)
    endless = [markers.start, " Cusco", "?", " Cusco"]
    answer = [tokenizer.decode(closing[-1:]), "Lima", ",", " Peru", "<|im_end|>"]
    found = reply(tokenizer, endless, answer, thinking_budget=9, stop=["?"]).greedy
    assert (found.text, found.truncated) == ("Lima, Peru", False)
    assert found.reasoning.tolist()[9:] == closing
    assert found.reasoning_text.startswith("Cusco? Cusco?")
    lost = reply(tokenizer, endless, answer).greedy
    assert (lost.text, lost.truncated) == ("", True)


def test_a_marker_of_the_users_own_ends_reasoning(tokenizer):
    script = [" Rome", "?", " Final", ":", " Paris", "<|im_end|>"]
    found = reply(tokenizer, script, style=Style(think_end="Final:"), thinking_budget=20, limit=2)
    assert (found.greedy.text, found.greedy.reasoning_text) == ("Paris", "Rome?")
    cut_off = reply(tokenizer, script, style=Style(think_end="Final:"), limit=2).greedy
    assert (cut_off.text, cut_off.truncated) == ("", True)


def test_a_detector_reads_the_stored_reasoning_only_if_it_is_told_to(tokenizer, tmp_path):
    script = ["<think>", " Rome", "</think>", "Paris", "<|im_end|>"]
    store.write_records(tmp_path / "a.parquet", [reply(tokenizer, script, thinking_budget=9)])
    [found] = store.read_records(Generation, [tmp_path / "a.parquet"])
    # After RMSNorm a one-hot state is sqrt(32), so one logit stands out by that times its weight.
    logits = np.sqrt(32) * (2.2 + np.arange(4) / 20)
    surprisals = np.log1p((len(tokenizer) - 1) * np.exp(-logits))
    assert find("msp").bind({})(found, {}) == pytest.approx(surprisals[3], rel=1e-2)
    told = find("msp").bind({"reasoning": True})(found, {})
    assert told == pytest.approx(surprisals.sum(), rel=1e-2)
    assert len(found.with_reasoning().steps.entropy) == 5
    with pytest.raises(UserError, match="reasoning"):
        find("se").bind({"reasoning": True})


@pytest.mark.parametrize(
    ("template", "style", "end"),
    [
        (SWITCHED, Style(), "assistant>"),
        (SWITCHED, Style(thinking=False), "assistant><think></think>"),
        (SWITCHED, Style(thinking=True, template_kwargs={"mood": " calm"}), "assistant> calm"),
        (TURNS + "<think>", Style(thinking=False), "<think>\n</think>\n\n"),
        (TURNS + "<|start|>assistant", Style(thinking=False), "<|channel|>final<|message|>"),
    ],
)
def test_the_switch_reaches_the_template_or_closes_what_it_opens(tokenizer, template, style, end):
    tokenizer.chat_template = template
    assert tokenizer.decode(Prompter(tokenizer, 0, style=style).encode("Who?")).endswith(end)


def test_a_template_that_reads_only_parts_gets_the_question(tokenizer):
    tokenizer.chat_template = TURNS.replace("m.content", "m.content[0].text")
    assert "Question: Who?" in tokenizer.decode(Prompter(tokenizer, 0).encode("Who?"))


def test_a_given_answer_has_the_tokens_that_it_has_after_its_prompt():
    pieces = ["<unk>", "<s>", "</s>", "▁", "\n", "L", "i", "m", "a", ":", "▁L"]
    vocabulary = {piece: index for index, piece in enumerate(pieces)}
    tokenizer = tf.LlamaTokenizer(vocab=vocabulary, merges=[("▁", "L")])
    assert tokenizer.tokenize("Lima")[0] == "▁L"
    tokenizer.chat_template = TURNS + "{{ '\\n' }}"
    tokens = Prompter(tokenizer, 0).encode_answer("Lima")
    assert tokenizer.convert_ids_to_tokens(tokens) == [*"Lima"]
    tokenizer.chat_template = TURNS.replace(
        "assistant>", "assistant:"
    )  # An answer follows a space.
    tokens = Prompter(tokenizer, 0).encode_answer("Lima")
    assert tokenizer.convert_ids_to_tokens(tokens) == ["▁L", *"ima"]
