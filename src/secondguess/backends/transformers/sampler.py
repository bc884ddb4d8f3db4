"""Turn questions into generations, with a loaded model and tokenizer."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from secondguess.backends.texts import ends_text_with_newline, given_texts
from secondguess.backends.transformers.answers import to_answer
from secondguess.backends.transformers.logits import Decoding, stack_steps
from secondguess.backends.transformers.prompts import Prompter
from secondguess.backends.transformers.tree import Given, TreeSampler
from secondguess.errors import UserError
from secondguess.records import Answer, Generation, Question
from secondguess.tasks.prompts import PromptTemplate
from secondguess.tasks.qa import QA

if TYPE_CHECKING:  # the GPU benchmark runs this module without Pydantic
    from secondguess.config.specs import GenerationSpec


def stop_tokens(model: Any, prompter: Prompter) -> set[int]:
    """Return the checkpoint's end tokens, and without a chat template the new lines too."""
    stops = {*prompter.newline_tokens}
    for owner in (model.generation_config, model.config.get_text_config(), prompter.tokenizer):
        named = getattr(owner, "eos_token_id", None)
        stops.update([] if named is None else np.ravel(named).tolist())
    return stops


def sampler_for(
    model: Any,
    prompter: Prompter,
    decoding: Decoding,
    batch_size: int | None = None,
    progress: Callable[[float], object] = lambda prompts: None,
) -> TreeSampler:
    """Return a sampler that ends answers where this model and its prompts do."""
    newlines = prompter.newline_tokens.items()
    closing = {token for token, piece in newlines if ends_text_with_newline(piece)}
    stops = stop_tokens(model, prompter) - closing
    return TreeSampler(model, decoding, stops, batch_size, progress, closing)


def _given(prompter: Prompter, question: Question, samples: int) -> Given | None:
    if question.answer is None:
        return None
    answer, *others = map(prompter.encode_answer, given_texts(question, samples))
    return Given(answer, None if question.samples is None else others)


def check_context(
    config: Any, prompter: Prompter, questions: Sequence[Question], samples: int, new_tokens: int
) -> None:
    context = getattr(config.get_text_config(), "max_position_embeddings", None) or math.inf
    frame, faults = len(prompter.encode("", "")), []
    for question in questions:
        texts = [question.text, question.context, *given_texts(question, samples)]
        # A token holds a byte at least, and a template may repeat a text.
        if frame + 4 * len("".join(texts).encode()) + new_tokens <= context:
            continue
        given = _given(prompter, question, samples)
        longest = max(map(len, [given.answer, *(given.samples or [])])) if given else 0
        answer = max(longest, new_tokens) if question.samples is None else longest
        prompt = len(prompter.encode(question.text, question.context))
        if prompt + answer > context:
            faults.append((question.id, prompt, answer))
    if faults:
        (first, prompt, answer), *others = faults
        ids = ", ".join(id_ for id_, *_ in others[:20])
        more = f" So do {len(others)} more: {ids}." if others else ""
        raise UserError(
            f"Question '{first}' makes a prompt of {prompt} tokens. With {answer} for the answer, "
            f"that exceeds the model's context of {context}.{more} Shorten it, or "
            "lower `max_new_tokens` or `prompt.examples`."
        )


def _as_typed(answer: Answer, text: str) -> Answer:
    """Restore a given text, since labels must see it and a tokenizer may lose characters."""
    text = text if len(answer.tokens) else ""
    return replace(answer, text=text, spans=answer.spans.clip(0, len(text)), truncated=False)


def generate(
    model: Any,
    tokenizer: Any,
    questions: Sequence[Question],
    decoding: Decoding,
    *,
    examples: int,
    wording: PromptTemplate = QA,
    batch_size: int | None = None,
    progress: Callable[[float], object] = lambda questions: None,
) -> Iterator[tuple[int, Generation]]:
    """Yield each question's index and generation, in the order in which they finish."""
    prompter = Prompter(tokenizer, examples, wording)
    check_context(model.config, prompter, questions, decoding.samples, decoding.max_new_tokens)
    prompts = [prompter.encode(question.text, question.context) for question in questions]
    found = (_given(prompter, question, decoding.samples) for question in questions)
    given = {index: answers for index, answers in enumerate(found) if answers}

    sampler = sampler_for(model, prompter, decoding, batch_size, progress)
    for tree in sampler.grow(prompts, [question.id for question in questions], given):
        question = questions[tree.index]
        texts = given_texts(question, decoding.samples)
        answers = []
        answer_of = np.empty(sum(len(leaf.members) for leaf in tree.leaves), dtype=np.int32)
        for index, leaf in enumerate(tree.leaves):
            answer_of[leaf.members] = index
            answers.append(to_answer(tokenizer, leaf, reasoning_opened=prompter.opens_reasoning))
            if leaf.members[0] < len(texts):
                answers[-1] = _as_typed(answers[-1], texts[leaf.members[0]])
        generation = Generation(
            id=question.id,
            question=question.text,
            prompt=np.array(prompts[tree.index], dtype=np.int32),
            answers=answers,
            samples=answer_of[1:],
            steps=stack_steps(tree.greedy_steps[len(answers[0].reasoning) :]),
            last_states=tree.last_states,
            predicting_states=tree.predicting_states,
            vocabulary=model.config.get_text_config().vocab_size,
            context=question.context,
            spared=tree.spared,
        )
        yield tree.index, generation


def generate_by(
    spec: "GenerationSpec",
    model: Any,
    tokenizer: Any,
    questions: Sequence[Question],
    progress: Callable[[float], object] = lambda questions: None,
) -> list[Generation]:
    """Generate with a study's settings, and return the results in the questions' order."""
    found = generate(
        model,
        tokenizer,
        questions,
        Decoding(**spec.sampling.model_dump(), seed=spec.seed),
        examples=spec.prompt.examples,
        wording=spec.wording,
        batch_size=spec.model.batch_size,
        progress=progress,
    )
    return [generation for _, generation in sorted(found, key=lambda entry: entry[0])]
