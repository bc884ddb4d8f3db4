"""How answers are judged."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from secondguess.config.fields import LISTED, Fraction, Name, TaskName
from secondguess.config.settings import Settings
from secondguess.errors import unknown
from secondguess.labels.registry import LABELLERS, OWN


class Label(Settings):
    named_by = {"method"}

    name: Name
    """A label from `docs/labels.md`, or a function in `path`. With `method`, any name."""
    method: Name | None = None
    """The labeller, if `name` is not it."""
    path: Name | None = None
    """The Python file that defines it, if it is [your own](../docs/labels.md#your-own-label)."""
    threshold: Fraction | None = None
    """An answer is right from this quality on. By default, the labeller's own."""
    model: Name | None = None
    """Of `semantic` (by default `helpers.embedding`), `nli` or `judge`."""
    tasks: Annotated[list[TaskName] | None, Field(min_length=1), LISTED] = None
    """The tasks that it labels. By default, all that the labeller suits."""

    @property
    def kind(self) -> str:
        kind = self.method or self.name
        return OWN + kind.replace("_", "-") if self.path else kind

    @property
    def cut(self) -> float:
        return LABELLERS[self.kind].threshold if self.threshold is None else self.threshold

    def suits(self, task: str) -> bool:
        return task in (self.tasks or LABELLERS[self.kind].tasks or [task])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.path and self.kind not in {*LABELLERS}:
            raise ValueError(f"{unknown('label', self.kind, LABELLERS)} Your own needs its `path`.")
        if self.model and not LABELLERS[self.kind].role:
            raise ValueError(
                f"the label '{self.method or self.name}' uses no model. Remove `model`."
            )
        return self
