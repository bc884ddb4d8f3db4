"""Stop a run whose answers are all lost: cut off before their first word, as by reasoning."""

from collections.abc import Callable, Sequence

from secondguess.config.specs import GenerationSpec
from secondguess.errors import UserError
from secondguess.records import Answer, Generation, Question

_ENOUGH = 4  # lost questions, before any is answered
_FEWEST = 2  # likewise, if they are all that a shard has


class LostAnswersError(UserError):
    """The first answers were all lost."""


def _written(question: Question, found: Generation) -> list[Answer]:
    """Return what the model wrote itself: the answer, or else the samples beside a given one."""
    if question.answer is None:
        return [found.greedy]
    return [found.answers[index] for index in found.samples] if question.samples is None else []


def is_lost(question: Question, found: Generation) -> bool:
    written = _written(question, found)
    return bool(written) and all(answer.truncated and not answer.text for answer in written)


def explain_loss(spec: GenerationSpec, lost: Sequence[Generation]) -> str:
    """Word the cause, and each setting that mends it."""
    model, limit = spec.model, spec.sampling.max_new_tokens
    has_reasoned = any(a.reasoning_text or len(a.reasoning) for one in lost for a in one.answers)
    cause = "inside its reasoning" if has_reasoned else "before its first word, as by reasoning"
    higher = f"raise `sampling.max_new_tokens` above {limit}"
    budget = "`thinking: true`, which gives the reasoning a budget of its own"
    if model.thinking:
        remedy = (
            f"Raise the model's `max_thinking_tokens` above {model.thinking_budget}, or {higher}, "
            "or set `thinking: false`. If its reasoning ends in an unusual text, name that in "
            "`think_end_token`."
        )
    elif model.thinking is None:
        remedy = f"Set the model's `thinking: false`, or {budget}, or {higher}."
    else:
        remedy = f"`thinking: false` does not stop this model. Set {budget}, or {higher}."
    count = f"its first {len(lost)} answers are" if len(lost) > 1 else "its answer is"
    return f"{model.source}: {count} empty, since it was cut off {cause}.\n{remedy}"


class Losses:
    """This follows one shard's new answers. `has_stored_answer` asks the shards that exist."""

    def __init__(self, spec: GenerationSpec, has_stored_answer: Callable[[], bool]) -> None:
        self._spec, self._has_stored_answer = spec, has_stored_answer
        self._has_answer = False
        # Until an answer proves the settings right, these must not be stored: a rerun would
        # take them over, and so get past the check.
        self.held: dict[int, Generation] = {}

    def add(self, index: int, question: Question, found: Generation) -> None:
        if self._has_answer or found.status:
            return
        if is_lost(question, found):
            self.held[index] = found
            self._check(_ENOUGH)
        elif any(answer.text for answer in _written(question, found)):
            self._has_answer, self.held = True, {}

    def finish(self) -> None:
        self._check(_FEWEST)

    def _check(self, enough: int) -> None:
        if len(self.held) >= enough:
            if not self._has_stored_answer():
                raise LostAnswersError(explain_loss(self._spec, [*self.held.values()]))
            self._has_answer, self.held = True, {}
