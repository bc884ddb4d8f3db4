"""What a model is asked, for each task. Every example is model-written, and from no benchmark.

Stored generations depend on every word here. A change to `QA` needs a new `GENERATION_VERSION`,
and any other wording is part of its generations' key.
"""

from dataclasses import dataclass, replace
from string import Formatter
from typing import Literal

Task = Literal["qa", "translation", "summarisation"]


@dataclass(frozen=True)
class Example:
    question: str
    answer: str
    context: str = ""


@dataclass(frozen=True)
class Wording:
    task: Task
    instruction: str  # the system turn, if any
    template: str  # a user's turn, with {question} and perhaps {context}
    cue: str  # what precedes an answer for a model without a chat template
    examples: tuple[Example, ...]

    @property
    def has_context(self) -> bool:
        return "context" in placeholders(self.template)

    def turns(self, examples: int, question: str, context: str) -> list[str]:
        """The user's and the model's in turn, up to the question."""

        def asking(text: str, passage: str) -> str:
            return self.template.format(question=text, context=passage).strip()

        worked = ((asking(e.question, e.context), e.answer) for e in self.examples[:examples])
        return [*(turn for pair in worked for turn in pair), asking(question, context)]


def placeholders(template: str) -> set[str]:
    """What stands between braces, as typed. An unmatched brace raises ValueError."""
    return {
        name + (f"!{conversion}" if conversion else "") + (f":{layout}" if layout else "")
        for _, name, layout, conversion in Formatter().parse(template)
        if name is not None
    }


QA = Wording(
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

TRANSLATION = Wording(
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

SUMMARISATION = Wording(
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

OF_TASK = {wording.task: wording for wording in (QA, TRANSLATION, SUMMARISATION)}
LONG_ANSWER_TOKENS = 128  # the default length limit of a translation or a summary

# For long answers, such as those of the datasets with labelled claims.
FREE = Wording("qa", "", "{question}", "\nAnswer:", ())

EXTRACTOR = Wording(
    "qa",
    "Rewrite the sentence as a list of short, self-contained claims, one fact in each. Keep the "
    "sentence's words and language, replace pronouns by names, and add nothing.",
    "Before: {context}\nSentence: {question}",
    "\nClaims:",
    (
        Example(
            "She was born in Graz in 1931 and taught chemistry.",
            "- Vera Holm was born in Graz.\n- Vera Holm was born in 1931.\n"
            "- Vera Holm taught chemistry.",
            "Vera Holm was a teacher.",
        ),
        Example("The bridge is 2.4 km long.", "- The bridge is 2.4 km long.", "How long is it?"),
        Example(
            "It has a clay floor, and its roof was replaced in 2004.",
            "- The barn has a clay floor.\n- The barn's roof was replaced in 2004.",
            "The barn stands beside the mill.",
        ),
    ),
)

CLAIM_JUDGE = Wording(
    "qa",
    "Say whether the passage supports the claim. Reply Yes if it does, No if it contradicts the "
    "claim or does not contain it, and Unknown if the claim states no fact.",
    "Passage: {context}\nClaim: {question}\nIs the claim supported?",
    "\nReply:",
    tuple(
        Example(
            claim, reply, "The ferry has run since 1962. It carries 40 cars and rests in March."
        )
        for claim, reply in (
            ("The ferry takes forty cars.", "Yes"),
            ("The ferry opened in 1972.", "No"),
            ("I hope that this helps.", "Unknown"),
            ("The ferry was built in Norway.", "No"),
            ("There is no service in March.", "Yes"),
        )
    ),
)
