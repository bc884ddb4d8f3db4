"""From questions to generations, with a loaded model and tokenizer."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from secondguess.errors import UserError
from secondguess.generation.answers import to_answer
from secondguess.generation.logits import Decoding, stack_steps
from secondguess.generation.prompts import Prompter
from secondguess.generation.tree import TreeSampler
from secondguess.records import Generation, Question
from secondguess.wording import QA, Wording


def stop_tokens(model: Any, prompter: Prompter) -> set[int]:
    """Every end token that the checkpoint names. Without a chat template, a new line too."""
    tokenizer = prompter.tokenizer
    stops: set[int] = set()
    for owner in (model.generation_config, model.config.get_text_config(), tokenizer):
        named = getattr(owner, "eos_token_id", None)
        stops.update([] if named is None else np.ravel(named).tolist())
    if not prompter.is_chat:
        pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
        stops.update(token for token, piece in enumerate(pieces) if "\n" in piece)
    return stops


def generate(
    model: Any,
    tokenizer: Any,
    questions: Sequence[Question],
    decoding: Decoding,
    *,
    examples: int,
    wording: Wording = QA,
    batch_size: int | None = None,
    progress: Callable[[float], object] = lambda questions: None,
) -> Iterator[tuple[int, Generation]]:
    """Yield each question's index and generation, in the order in which they finish."""
    prompter = Prompter(tokenizer, examples, wording)
    prompts = [prompter.encode(question.text, question.context) for question in questions]
    config = model.config.get_text_config()
    context = getattr(config, "max_position_embeddings", None)
    for question, prompt in zip(questions, prompts, strict=True):
        if context and len(prompt) + decoding.max_new_tokens > context:
            raise UserError(
                f"Question '{question.id}' makes a prompt of {len(prompt)} tokens. With "
                f"{decoding.max_new_tokens} new ones, that exceeds the model's context of "
                f"{context}. Shorten it, or lower `max_new_tokens` or `prompt.examples`."
            )

    sampler = TreeSampler(model, decoding, stop_tokens(model, prompter), batch_size, progress)
    for tree in sampler.grow(prompts, [question.id for question in questions]):
        answers = [
            to_answer(tokenizer, leaf, reasoning_opened=prompter.opens_reasoning)
            for leaf in tree.leaves
        ]
        answer_of = np.empty(decoding.samples + 1, dtype=np.int32)
        for index, leaf in enumerate(tree.leaves):
            answer_of[leaf.members] = index
        generation = Generation(
            id=questions[tree.index].id,
            question=questions[tree.index].text,
            prompt=np.array(prompts[tree.index], dtype=np.int32),
            answers=answers,
            samples=answer_of[1:],
            steps=stack_steps(tree.greedy_steps[len(answers[0].reasoning) :]),
            last_states=tree.last_states,
            predicting_states=tree.predicting_states,
            vocabulary=config.vocab_size,
            context=questions[tree.index].context,
        )
        yield tree.index, generation
