"""These prompts are for the claim extractor and the claim judge. Every example is model-written."""

from secondguess.tasks.prompts import Example, PromptTemplate

EXTRACTOR = PromptTemplate(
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

CLAIM_JUDGE = PromptTemplate(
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
