"""The registry of tasks."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from secondguess.registry import Registry
from secondguess.tasks.prompts import PromptTemplate

DEFAULT_TASK = "qa"
LONG_ANSWER_TOKENS = 128
# For answers that must repeat the prompt's numbers or letters.
WITHOUT_PENALTY = (("repetition_penalty", 1.0),)


@dataclass(frozen=True)
class Task:
    """All that differs between tasks. Other code reads these fields, and never a task's name."""

    title: str  # in tables
    prompt: PromptTemplate  # whose `task` is the name that the task is registered under
    max_new_tokens: int = LONG_ANSWER_TOKENS
    metric: Literal["auroc", "prr"] = "prr"  # that ranks the detectors
    labels: tuple[str, ...] = ()  # that come before a study's default labels
    # Whether the input is a text to rewrite, and not a question. Such an answer is judged against
    # its input, has sentences, and is compared with other answers without the input.
    rewrites_input: bool = False
    reads_articles: bool = False  # whether jobs must allow for inputs of a thousand tokens
    # For estimates: the tokens of an input, of its answer, and that each sample adds to the tree.
    typical_tokens: tuple[float, float, float] = (40, 25, 20)
    parallel_suffix: str | None = None  # of the references' file, in a parallel corpus
    aliases: tuple[str, ...] = ()
    # It finds the final answer in a text, given the question's options, or returns "". Labels and
    # comparisons of answers then read that, and `labels` replace a study's default labels.
    final_answer: Callable[[str, Sequence[str]], str] | None = field(default=None, repr=False)
    sampling: tuple[tuple[str, float], ...] = ()  # defaults that differ from a study's
    has_choices: bool = False  # whether its questions have options
    detectors: tuple[str, ...] = ()  # that replace the default ones, if it is a study's only task
    # What `reread` reads an answer after, without a chat template and with all of its examples.
    # Without one, it reads `prompt` that way.
    plain: PromptTemplate | None = None


TASKS: Registry[Task] = Registry("task", "secondguess.tasks")
