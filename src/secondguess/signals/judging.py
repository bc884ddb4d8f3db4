"""A local or a served model judges whether the passages support each sentence of an answer.

Stored signals depend on every word here: after a change, raise the signal's `version`.
"""

import math
from collections.abc import Sequence
from itertools import groupby, islice

import numpy as np

from secondguess.backends.registry import BACKENDS
from secondguess.config import Prompt, Sampling
from secondguess.config.specs import GenerationSpec, SignalSpec
from secondguess.errors import UserError
from secondguess.models.toolkit import Toolkit
from secondguess.records import Capability, Generation, Question
from secondguess.signals.grounding import SENTENCE_TOKENS, Unsupported, as_spans
from secondguess.signals.registry import signal
from secondguess.storage.journal import Journal
from secondguess.tasks.prompts import PromptTemplate
from secondguess.text.evidence import Passages, statement_spans
from secondguess.text.overlap import words

# The passages come first, so that all sentences share them as a prefix, also in a server's cache.
JUDGE = PromptTemplate(
    "grounded",
    "You check sentences against passages. Reply Yes if the passages support all that the sentence "
    "states, or if it states no fact. Reply No if they contradict or lack any part of it.",
    "Passages:\n{context}\n\n{question}\n\nDo the passages support the sentence? Reply Yes or No.",
    "\nReply:",
    (),
)
_ABOUT = "Question: {question}\n\nA sentence of the answer: {sentence}"
_REPLY_TOKENS = 4
_FEWEST_TOKENS = 32  # of a window
_MARGIN = 8  # tokens, since texts may be cut otherwise where they meet


def _local(requests: Sequence[Question], toolkit: Toolkit, language: str) -> list[float]:
    """Passages that exceed the judge's context go in windows, of which one must say yes."""
    from scipy.special import expit

    from secondguess.backends.transformers.sampler import context_of, prompter_of
    from secondguess.runtime.progress import progress_bar
    from secondguess.signals.passes.asking import log_odds

    prompter, context = prompter_of(toolkit, 0, JUDGE), context_of(toolkit.model.config)

    def size(text: str) -> int:
        return 1 + len(toolkit.tokenizer.encode(text, add_special_tokens=False))

    def judge(passages: str, group: list[Question]) -> list[float]:
        def prompts(window: str) -> list[list[int]]:
            return [prompter.encode(one.text, window, reply="Reply:") for one in group]

        lengths = [*map(len, prompts(""))]
        if (room := context - max(lengths) - _MARGIN) < _FEWEST_TOKENS:
            raise UserError(
                f"Judging '{group[np.argmax(lengths)].id}' takes {max(lengths)} tokens without its "
                f"passages, and the judge's context is {context}. Name a model with a longer one "
                "in `helpers.judge`."
            )
        windows = Passages(passages, size, int(min(room, size(passages))), language).in_order()
        odds = [
            log_odds(toolkit.model, toolkit.tokenizer, prompts(window), "no", "yes")
            for window in windows or [""]
        ]
        return [*expit(np.min(odds, 0))]

    found: list[float] = []
    with progress_bar(f"Judging {len(requests)} sentences", len(requests), delay=5) as progress:
        for passages, group in groupby(requests, lambda one: one.context):
            found += (new := judge(passages, [*group]))
            progress.update(len(new))
    return found


def probability_of_no(reply: Generation) -> float:
    """Return P(no) / (P(yes) + P(no)), or else 1 or 0. Any reply but yes or no gives NaN."""
    said = words(reply.greedy.text)[:1]
    if reply.status or said not in (["yes"], ["no"]):
        return math.nan
    pieces, mass = reply.pieces or [], {"yes": 0.0, "no": 0.0}
    steps = [t for t, token in enumerate(reply.greedy.tokens) if words(pieces[token]) == said]
    if steps and reply.access >= Capability.TOP_LOGPROBS:
        top = reply.steps.top_tokens[steps[0]], reply.steps.top_logprobs[steps[0]]
        for token, logprob in zip(*top, strict=True):
            if (word := "".join(words(pieces[token]))) in mass:
                mass[word] += math.exp(logprob)
    total = sum(mass.values())
    return mass["no"] / total if total > 0 else float(said == ["no"])


def _served(requests: Sequence[Question], toolkit: Toolkit, journal: Journal | None) -> list[float]:
    sampling = Sampling(samples=0, max_new_tokens=_REPLY_TOKENS, repetition_penalty=1)
    spec = GenerationSpec(
        model=toolkit.spec, prompt=Prompt(examples=0), sampling=sampling, seed=0, wording=JUDGE
    )
    backend = BACKENDS[spec.model.backend](spec, toolkit)
    backend.journal = journal
    replies = dict(backend.generate(requests, lambda done: None))
    found = [probability_of_no(replies[index]) for index in range(len(requests))]
    if len(found) > 1 and all(map(math.isnan, found)):
        if journal:
            journal.clear()  # The remedy may lie with the server.
        raise UserError(
            f"{spec.model.source} replied neither Yes nor No to any sentence, but for example "
            f"{replies[0].greedy.text!r}. If it reasons first, set `thinking: true` or `false` in "
            "`helpers.judge`. Otherwise name another model there."
        )
    return found


def _tokens(spec: SignalSpec, prompt: float, answer: float) -> float:
    return prompt + answer + max(answer / SENTENCE_TOKENS, 1) * SENTENCE_TOKENS


@signal("judged", Unsupported, "judge", depends_on_seed=False, cuts_sentences=True, tokens=_tokens)
def judged(
    generations: Sequence[Generation], toolkit: Toolkit, spec: SignalSpec, journal: Journal | None
) -> list[Unsupported]:
    spans = [statement_spans(found.greedy.text, spec.language) for found in generations]
    requests = [
        Question(
            f"{found.id} #{number}",
            _ABOUT.format(question=found.question, sentence=found.greedy.text[start:end]),
            [],
            found.context,
        )
        for found, own in zip(generations, spans, strict=True)
        for number, (start, end) in enumerate(own)
    ]
    if spec.helper.is_local:
        values = iter(_local(requests, toolkit, spec.language))
    else:
        values = iter(_served(requests, toolkit, journal))
    return [
        Unsupported(as_spans(own), np.array([*islice(values, len(own))], dtype=np.float32))
        for own in spans
    ]
