"""Question answering. A change to the words of `QA` needs a new `GENERATION_VERSION`."""

from dataclasses import replace

from secondguess.tasks.prompts import Example, PromptTemplate
from secondguess.tasks.registry import TASKS, Task

QA = PromptTemplate(
    "qa",
    "Answer the question directly. Give only the answer itself, with no extra words and no full "
    "sentence.",
    "Question: {question}.",
    "\nAnswer:",
    (
        Example("Which river flows through Budapest", "Danube", "The Danube divides Budapest."),
        Example(
            "Who composed the opera The Magic Flute",
            "Wolfgang Amadeus Mozart",
            "Wolfgang Amadeus Mozart finished The Magic Flute in the year of his death.",
        ),
        Example(
            "In which year did the Berlin Wall fall",
            "1989",
            "The Berlin Wall went up in 1961 and fell in 1989.",
        ),
        Example(
            "Which gas makes up most of the air we breathe",
            "Nitrogen",
            "Air is about four parts nitrogen to one part oxygen.",
        ),
        Example("How many strings does a cello have", "Four", "A cello's four strings are bowed."),
        Example(
            "Which country is home to the city of Marrakesh",
            "Morocco",
            "Marrakesh lies near the Atlas Mountains in Morocco.",
        ),
        Example(
            "What is a baby kangaroo called", "Joey", "A kangaroo carries her joey in a pouch."
        ),
        Example(
            "Who painted Girl with a Pearl Earring",
            "Johannes Vermeer",
            "Girl with a Pearl Earring, by Johannes Vermeer, hangs in The Hague.",
        ),
    ),
)

# For long answers, such as those of the datasets with labelled claims.
FREE = PromptTemplate("qa", "", "{question}", "\nAnswer:", ())

_ASKED = tuple(replace(example, question=f"{example.question}?") for example in QA.examples[:4])

TASKS.add(
    "qa",
    Task(
        "QA",
        QA,
        max_new_tokens=32,
        metric="auroc",
        typical_tokens=(18, 5.2, 3.5),
        plain=PromptTemplate("qa", "", "Q: {question}", "\nA:", _ASKED),
    ),
)
