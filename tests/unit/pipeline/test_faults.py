"""Which of the first release's answers are known to be wrong."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import transformers as tf

from secondguess.pipeline.faults import Faults, faults_of

PIECES = ["<unk>", "<s>", "</s>", "▁", "\n", "L", "▁L", "a"]
LONGROPE = {"rope_scaling": {"type": "longrope"}, "original_max_position_embeddings": 3}


def stored(*pieces, prompt=("a", "a"), text="La", stop="</s>"):
    def ids(names):
        return np.array([[*PIECES, "<end>"].index(name) for name in names], dtype=int)

    answer = SimpleNamespace(tokens=ids(pieces), text=text, stop_token=ids([stop])[0], reasoning=[])
    return SimpleNamespace(prompt=ids(prompt), answers=[answer])


@pytest.mark.parametrize(
    ("config", "template", "right", "wrong"),
    [
        (LONGROPE, None, stored("L"), stored("L", "a")),
        ({"model_type": "phimoe", "sliding_window": 3}, None, stored("L"), stored("L", "a")),
        ({}, None, stored("L", stop="\n"), stored(text="", stop="\n")),
        ({}, "{{ '<end>' }}", stored("L"), stored("L", "<end>", "a")),
        ({}, "{{ 1 }}", stored("▁L"), stored("▁L", prompt=("a", "\n"))),
    ],
    ids=["LongRoPE", "window", "leading new line", "end of turn", "SentencePiece"],
)
def test_a_fault_spoils_only_the_answers_that_it_touched(tmp_path, config, template, right, wrong):
    vocabulary = {piece: index for index, piece in enumerate(PIECES)}
    tokenizer = tf.LlamaTokenizer(vocab=vocabulary, merges=[("▁", "L")], chat_template=template)
    tokenizer.add_tokens(["<end>"])
    tokenizer.save_pretrained(tmp_path)
    (tmp_path / "config.json").write_text(json.dumps(config))
    spoil = faults_of(tmp_path).spoil
    assert (spoil(right, is_given=True), spoil(wrong, is_given=True)) == (False, True)
    assert not spoil(stored("▁", prompt=["a"]))  # A model writes that itself before a number.


def test_reasoning_that_was_taken_for_the_answer_is_wrong_from_any_source():
    assert Faults().spoil(stored("L", text="Cusco? No.</think> Lima"))
    assert not Faults().spoil(stored("L", text="Lima"))
