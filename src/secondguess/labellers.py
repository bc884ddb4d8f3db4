"""The built-in labellers' names and defaults. docs/labels.md says how those were chosen."""

from dataclasses import dataclass
from typing import get_args

from secondguess.wording import Task


@dataclass(frozen=True)
class Labeller:
    title: str
    measure: str  # as captions call its quality
    threshold: float = 0.5
    tasks: tuple[Task, ...] = get_args(Task)
    model: str | None = None


LABELLERS = {
    "given": Labeller("Given", "quality given in the file"),
    "rouge": Labeller("ROUGE-L", "stemmed ROUGE-L F"),
    "semantic": Labeller("Cosine", "cosine", 0.9),
    "chrf": Labeller("chrF", "chrF"),
    "exact": Labeller("Exact", "exact match", tasks=("qa",)),
    "contains": Labeller("Contains", "containment of a reference", tasks=("qa",)),
    "nli": Labeller(
        "NLI", "containment or entailment", 0.9, ("qa",), "cross-encoder/nli-deberta-v3-large"
    ),
    "judge": Labeller(
        "Judge",
        "containment or the judge's probability of yes",
        0.8,
        ("qa",),
        "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    ),
}
