"""The plain prompt, under which `reread` reads an answer again.

Stored signals depend on every word of it: after a change, raise the `version` of `rereading`.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import cycle

from secondguess.records import Turn
from secondguess.tasks.prompts import PromptTemplate
from secondguess.tasks.registry import TASKS

_ASKED, _ANSWERED = "Q: ", "A: "  # before the turns that no task has words for


def plain_template(own: PromptTemplate, examples: int) -> PromptTemplate:
    """Return the plain counterpart of a study's template, which shows so many `examples`.

    That is the task's. But other words than the task's may say what a right answer is, as "Answer
    in German" does. So they stay, with the examples that the model saw, and only the frame changes.
    """
    task = TASKS[own.task]
    if task.plain and own.instruction == task.prompt.instruction:
        if own.template == task.prompt.template:
            return task.plain
        if own.template == task.prompt.with_context().template:
            shown = tuple(example for example in task.plain.examples if example.context)
            return replace(task.plain.with_context(), examples=shown)
    cue = f"\n{_ANSWERED.strip()}"
    return replace(own, template=_ASKED + own.template, cue=cue, examples=own.examples[:examples])


def plain_text(
    plain: PromptTemplate, question: str, context: str = "", history: Sequence[Turn] = ()
) -> str:
    """Return a plain prompt up to its answer prefix. One new line ends each answer.

    >>> print(plain_text(replace(TASKS["qa"].plain, examples=()), "Why?", "", [Turn("user", "Hi")]))
    Q: Hi
    Q: Why?
    """

    def asking(text: str, passage: str) -> str:
        return plain.template.format(question=text, context=passage).strip()

    worked = (f"{asking(e.question, e.context)}{plain.cue} {e.answer}" for e in plain.examples)
    said = (turn.text for turn in history if turn.role != "system")
    earlier = map(str.__add__, cycle([_ASKED, _ANSWERED]), said)
    parts = [plain.system(history), *worked, *earlier, asking(question, context)]
    return "\n".join(filter(None, parts))
