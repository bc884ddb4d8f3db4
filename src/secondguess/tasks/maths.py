"""Word problems: the prompt, and the task's defaults."""

from secondguess.tasks.final_numbers import final_result
from secondguess.tasks.prompts import Example, PromptTemplate
from secondguess.tasks.registry import TASKS, WITHOUT_PENALTY, Task

MATH = PromptTemplate(
    "math",
    "Solve the problem step by step, in a few short sentences. End with 'The answer is' and the "
    "result.",
    "Problem: {question}",
    "\nSolution:",
    (  # Each is one line, since a new line ends the answer of a model without a chat template.
        Example(
            "A ferry leaves with 48 passengers, and 19 of them get off at the island. How many "
            "stay on board?",
            "There are 48 passengers and 19 get off. So 48 - 19 = 29 stay. The answer is 29.",
        ),
        Example(
            "A gardener plants 6 rows of 7 leeks, and then 5 more leeks. How many leeks is that?",
            "The rows hold 6 * 7 = 42 leeks. With 5 more, that is 42 + 5 = 47. The answer is 47.",
        ),
        Example(
            "A choir has 23 altos, 12 tenors and 15 basses. How many more altos are there "
            "than basses?",
            "There are 23 altos and 15 basses. The difference is 23 - 15 = 8. The answer is 8.",
        ),
        Example(
            "Four friends share a bill of $52 and a tip of $8 equally. How much does each pay?",
            "Together they pay 52 + 8 = 60 dollars. Each pays 60 / 4 = 15. The answer is 15.",
        ),
    ),
)

TASKS.add(
    "math",
    Task(
        "Maths",
        MATH,
        max_new_tokens=512,
        metric="auroc",
        labels=("number",),
        typical_tokens=(50, 60, 50),
        aliases=("maths",),
        final_answer=final_result,
        sampling=WITHOUT_PENALTY,
        detectors=(
            *("length", "msp", "ppl", "ppl-aic", "mte", "deepconf"),
            *("vote-share", "vote-entropy"),
        ),
        plain=PromptTemplate("math", "", "Q: {question}", "\nA:", MATH.examples),
    ),
)
