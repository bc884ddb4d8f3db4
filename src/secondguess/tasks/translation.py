"""Translation into English."""

from dataclasses import replace

from secondguess.tasks.prompts import Example, PromptTemplate
from secondguess.tasks.registry import TASKS, Task

TRANSLATION = PromptTemplate(
    "translation",
    "You are a translator. Give only the English translation.",
    "Translate into English: {question}",
    "\nEnglish:",
    (
        Example(
            "Die neue Brücke soll im kommenden Frühjahr eröffnet werden.",
            "The new bridge is due to open next spring.",
        ),
        Example(
            "Wegen des Sturms blieben am Montag viele Schulen geschlossen.",
            "Many schools stayed closed on Monday because of the storm.",
        ),
        Example(
            '"Wir haben zu lange gewartet", sagte die Bürgermeisterin.',
            '"We waited too long," said the mayor.',
        ),
        Example(
            "Das Unternehmen beschäftigt rund 300 Menschen, die meisten davon in Teilzeit.",
            "The company employs about 300 people, most of them part-time.",
        ),
    ),
)

TASKS.add(
    "translation",
    Task(
        "Translation",
        TRANSLATION,
        typical_tokens=(40, 24, 18.5),
        rewrites_input=True,
        labels=("chrf",),
        parallel_suffix=".en",
        plain=replace(TRANSLATION, instruction="", template="Original: {question}"),
    ),
)
