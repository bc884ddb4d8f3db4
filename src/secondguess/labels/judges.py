"""An answer that contains a reference is right. A model is asked about the others."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from secondguess.backends.transformers.prompts import Prompter
from secondguess.labels.lexical import contains, echoes
from secondguess.labels.registry import labeller
from secondguess.records import ENTAILMENT, PairScorer, Question
from secondguess.tasks.prompts import Example, PromptTemplate
from secondguess.text.overlap import chrf

REFERENCES = 3  # TriviaQA lists dozens of aliases


def _case(question: str, references: Sequence[str], answer: str) -> str:
    return f"Question: {question}\nReference: {' / '.join(references)}\nCandidate: {answer}"


# The examples are model-written, and from no benchmark.
_JUDGE = PromptTemplate(
    "qa",
    "You grade a candidate answer against a reference answer, which is correct. Reply Yes if the "
    "candidate gives the same answer, even in other words or in more or less detail. Reply No if "
    "it gives another answer or none.",
    "{question}\nIs the candidate correct?",
    "\nReply:",
    tuple(
        Example(_case(question, [reference], answer), reply)
        for question, reference, answer, reply in (
            ("Who wrote Emma?", "Jane Austen", "Austen", "Yes"),
            ("When did the Titanic sink?", "15 April 1912", "It sank on 15 April 1921.", "No"),
            ("How many legs has a spider?", "8", "A spider has eight legs.", "Yes"),
            ("Which planet is hottest?", "Venus", "Mercury", "No"),
            ("Who first reached the South Pole?", "Roald Amundsen", "Robert Scott did.", "No"),
            ("Where is the Alhambra?", "Granada, Spain", "It is in the city of Granada.", "Yes"),
            ("What do pandas mostly eat?", "bamboo", "Pandas eat for most of the day.", "No"),
            ("Which country launched Sputnik?", "the Soviet Union", "USSR", "Yes"),
        )
    ),
)


def _nearest(answer: str, question: Question) -> list[str]:
    """Return the first reference, usually the main one, and those spelt most like the answer."""
    first, *others = dict.fromkeys(question.references)
    return [first, *sorted(others, key=lambda other: -chrf(answer, [other]))[: REFERENCES - 1]]


def unless_contained(
    ask: Callable[[Sequence[str], Sequence[Question]], Sequence[float]],
    answers: Sequence[str],
    questions: Sequence[Question],
) -> list[float]:
    qualities = [*map(contains, answers, (question.references for question in questions))]
    unsure = [row for row, quality in enumerate(qualities) if answers[row] and not quality]
    if unsure:
        asked = ask([answers[row] for row in unsure], [questions[row] for row in unsure])
        for row, quality in zip(unsure, asked, strict=True):
            qualities[row] = round(float(quality), 6)
    return qualities


def entailments(
    nli: PairScorer, answers: Sequence[str], questions: Sequence[Question]
) -> list[float]:
    """Return the highest probability that an answer entails a reference, or a reference the answer.

    The question stands on both sides, so any reference would entail a mere echo of it.
    """
    groups = [
        [
            (f"{question.text} {first}", f"{question.text} {second}")
            for reference in _nearest(answer, question)
            for first, second in ((answer, reference), (reference, answer))
        ]
        for answer, question in zip(answers, questions, strict=True)
    ]
    found = nli([pair for group in groups for pair in group])[:, ENTAILMENT]
    best = np.maximum.reduceat(found, np.cumsum([0, *map(len, groups[:-1])]))
    return [
        0.0 if echoes(a, q.text) else p for p, a, q in zip(best, answers, questions, strict=True)
    ]


def verdicts(
    model: Any, tokenizer: Any, answers: Sequence[str], questions: Sequence[Question]
) -> list[float]:
    """Return the probability of yes against no."""
    from secondguess.signals.passes.asking import log_odds
    from secondguess.signals.passes.teacher_forcing import check_context

    prompter = Prompter(tokenizer, len(_JUDGE.examples), _JUDGE)
    prompts = [
        prompter.encode(_case(question.text, _nearest(answer, question), answer))
        for answer, question in zip(answers, questions, strict=True)
    ]
    check_context(model, [question.id for question in questions], [*map(len, prompts)])
    odds = np.array(log_odds(model, tokenizer, prompts, "yes", "no"))
    return [*np.exp(-np.logaddexp(0, -odds))]


@labeller(
    "nli",
    "NLI",
    "containment or entailment",
    threshold=0.9,
    tasks=("qa",),
    role="nli",
    model="cross-encoder/nli-deberta-v3-large",
)
def by_nli(answers: Sequence[str], questions: Sequence[Question], nli: PairScorer) -> list[float]:
    return unless_contained(partial(entailments, nli), answers, questions)


@labeller(
    "judge",
    "Judge",
    "containment or the judge's probability of yes",
    threshold=0.8,
    tasks=("qa",),
    role="generator",
    model="HuggingFaceTB/SmolLM2-1.7B-Instruct",
)
def by_judge(
    answers: Sequence[str], questions: Sequence[Question], model: Any, tokenizer: Any
) -> list[float]:
    return unless_contained(partial(verdicts, model, tokenizer), answers, questions)
