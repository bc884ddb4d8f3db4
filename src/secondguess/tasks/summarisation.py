"""Summarisation, with the prompts of the built-in datasets."""

from dataclasses import replace

from secondguess.tasks.prompts import Example, PromptTemplate
from secondguess.tasks.registry import TASKS, Task

SUMMARISATION = PromptTemplate(
    "summarisation",
    "You write summaries. Give only the summary.",
    "Summarise this text in one sentence:\n{question}",
    "\nSummary:",
    (
        Example(
            "The town's only ferry will be out of service for three weeks from Monday while its "
            "engine is replaced. The operator said that a bus would run every hour instead, "
            "though the trip round the bay takes forty minutes longer.",
            "A bus will replace the town's ferry for three weeks while it gets a new engine.",
        ),
    ),
)

NEWS_HIGHLIGHTS = replace(
    SUMMARISATION,
    template="Summarise this article in two or three short sentences:\n{question}",
    examples=(
        replace(
            SUMMARISATION.examples[0],
            answer="The town's ferry stops for three weeks to get a new engine. An hourly bus "
            "will replace it.",
        ),
    ),
)

DIALOGUE = replace(
    SUMMARISATION,
    template="Summarise this dialogue in one or two sentences:\n{question}",
    examples=(
        Example(
            "Ines: The train is stuck outside the station\nOmar: Will you make it by 7?\n"
            "Ines: No, start dinner without me\nOmar: OK, I'll keep some warm",
            "Ines's train is delayed, so Omar will start dinner without her.",
        ),
        Example(
            "Pia: Can I borrow your ladder?\nLev: Sure, when?\nPia: Saturday, I'm painting the "
            "hall\nLev: I'll bring it over in the morning",
            "Lev will bring Pia his ladder on Saturday morning so that she can paint the hall.",
        ),
    ),
)

TASKS.add(
    "summarisation",
    Task(
        "Summary",
        SUMMARISATION,
        typical_tokens=(170, 27, 20.5),
        rewrites_input=True,
        reads_articles=True,
        aliases=("summarization",),
        plain=replace(
            SUMMARISATION, instruction="", template="Text: {question}", cue="\nIn one sentence:"
        ),
    ),
)
