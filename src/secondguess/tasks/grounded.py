"""Answers that must follow from their passages."""

from secondguess.tasks.prompts import PromptTemplate
from secondguess.tasks.registry import TASKS, WITHOUT_PENALTY, Task

GROUNDED = PromptTemplate(
    "grounded",
    "Answer from the passages alone.",
    "Passages:\n{context}\n\nQuestion: {question}",
    "\nAnswer:",
    (),
)
# A study gets those that its models and helpers can serve, for answers and for claims.
_DETECTORS = (
    *("length", "new-words", "new-word-share", "word-evidence"),
    *("passage-nli", "passage-gain", "passage-judge", "passage-classifier"),
    *("msp", "ppl", "lexical-similarity"),
)

TASKS.add(
    "grounded",
    Task(
        "Grounded",
        GROUNDED,
        metric="auroc",
        labels=("contains",),
        reads_articles=True,
        typical_tokens=(500, 40, 30),
        sampling=WITHOUT_PENALTY,  # A penalty would push an answer away from its passages' words.
        detectors=_DETECTORS,
        plain=PromptTemplate("grounded", "", "Passages:\n{context}\nQ: {question}", "\nA:", ()),
    ),
)
