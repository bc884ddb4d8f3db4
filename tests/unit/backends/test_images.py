"""A vision-language model with SmolVLM's processor and tiny random weights."""

import numpy as np
import pytest
import torch
import transformers as tf
from PIL import Image

from secondguess.backends.transformers.logits import Decoding
from secondguess.backends.transformers.prompts import Prompter, Style
from secondguess.backends.transformers.sampler import generate
from secondguess.records import Question
from secondguess.signals.passes.asking import verdicts
from secondguess.signals.passes.internals import inspect
from secondguess.tasks.qa import FREE

DECODING = Decoding(3, 1.0, 5, 1.0, 1.2, max_new_tokens=3, seed=0)
WHOLE = {"do_image_splitting": False}


@pytest.fixture(scope="module")
def model(processor):
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    shape |= {"num_hidden_layers": 2, "initializer_range": 0.3}
    config = tf.Idefics3Config(
        text_config={"model_type": "llama", "vocab_size": len(processor.tokenizer), **shape},
        vision_config={"image_size": 32, "patch_size": 8, **shape},
        image_token_id=processor.image_token_id,
        pad_token_id=2,
        initializer_range=0.3,
    )
    torch.manual_seed(0)
    return tf.AutoModelForImageTextToText.from_config(config).eval()


@pytest.fixture
def questions(tmp_path):
    for colour in ("red", "blue"):
        Image.new("RGB", (20, 20), colour).save(tmp_path / f"{colour}.png")
    images = [str(tmp_path / "red.png"), str(tmp_path / "blue.png"), ""]
    return [Question("same", "What colour?", [], image=image) for image in images]


def style_of(processor):
    return Style(processor_kwargs=WHOLE, load_processor=lambda: processor)


def answers(model, processor, questions):
    settings = {"examples": 0, "wording": FREE, "style": style_of(processor)}
    found = dict(generate(model, processor.tokenizer, questions, DECODING, **settings))
    return [found[index] for index in range(len(questions))]


@torch.no_grad()
def plain_pass(model, processor, found, tokens):
    content = [{"type": "image"}, {"type": "text", "text": found.question}]
    turns = [{"role": "user", "content": content}]
    text = processor.apply_chat_template(turns, add_generation_prompt=True)
    inputs = processor(text=text, images=[Image.open(found.image)], return_tensors="pt", **WHOLE)
    assert inputs.input_ids[0].tolist() == found.prompt.tolist()
    whole = torch.tensor([[*found.prompt.tolist(), *tokens]])
    return model(whole, pixel_values=inputs.pixel_values, output_hidden_states=True)


def test_each_answer_has_its_own_images_probabilities(model, processor, questions):
    red, blue, without = answers(model, processor, questions)
    assert (red.decoder, without.decoder) == ("cached", "pooled")
    assert abs(red.steps.entropy[0] - blue.steps.entropy[0]) > 1e-4
    for found in (red, blue):
        assert len(found.answers) > 1
        for answer in found.answers:
            logits = plain_pass(model, processor, found, answer.tokens.tolist()).logits[0]
            expected = logits[len(found.prompt) - 1 : -1].log_softmax(1)[range(3), answer.tokens]
            np.testing.assert_allclose(answer.logprobs, expected, atol=1e-4)


def test_an_image_is_encoded_once_for_all_its_samples(model, processor, questions):
    answers(model, processor, questions[:1])  # The first image also serves to check the model.
    encoded = []
    with model.model.vision_model.register_forward_hook(
        lambda *call: encoded.append(len(call[2][0]))
    ):
        answers(model, processor, questions)
    assert encoded == [1, 1]


def test_a_further_pass_sees_the_image(model, processor, questions):
    found = answers(model, processor, questions[:2])
    prompter = Prompter(processor.tokenizer, 0, FREE, style=style_of(processor))
    for one, inspection in zip(found, inspect(model, found, prompter), strict=True):
        states = plain_pass(model, processor, one, one.greedy.tokens.tolist()).hidden_states
        np.testing.assert_allclose(inspection.mean_state, states[-1][0].mean(0), atol=1e-4)
        assert inspection.diagonal.shape == (4, 2, 2)
    other_image = type(found[0])(**vars(found[0]) | {"image": found[1].image})
    first, second = verdicts(model, prompter, [found[0], other_image])
    assert first.log_odds != second.log_odds


@pytest.mark.parametrize("has_template", [True, False])
def test_the_image_follows_the_worked_examples(
    model, processor, questions, monkeypatch, has_template
):
    if not has_template:
        monkeypatch.setattr(processor, "chat_template", None)
    settings = {"examples": 2, "style": style_of(processor)}
    [(_, found)] = generate(model, processor.tokenizer, questions[:1], DECODING, **settings)
    before, *_, after = processor.tokenizer.decode(found.prompt).split("<image>")
    assert (before.count("Question:"), after.count("Question:")) == (2, 1)


def test_an_image_token_in_a_question_stays_text(model, processor, questions):
    asked = Question("q", "What does <image> mean in HTML?", [], image=questions[0].image)
    [found] = answers(model, processor, [asked])
    assert found.prompt.tolist().count(processor.image_token_id) == 4
