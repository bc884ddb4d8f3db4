"""What the planner tells a job. Specs travel as JSON, since jobs may run in another environment."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from secondguess.config import Prompt, Sampling


class Spec(BaseModel):
    model_config = ConfigDict(frozen=True)


class ModelSpec(Spec):
    source: str  # a Hub id or a folder
    revision: str | None = None
    fingerprint: str | None = None  # of a folder's content
    dtype: str = "float32"
    device: str = "auto"
    gpus: int = 1
    batch_size: int | None = None

    @property
    def identity(self) -> object:
        """Which weights these are. A folder may move or be touched and stay the same."""
        return self.fingerprint or [self.source, self.revision]


class SelectionSpec(Spec):
    builtin: str | None
    path: str | None  # None if it comes from the Hub
    ids: list[str] | None
    offset: int


class GenerationSpec(Spec):
    model: ModelSpec
    prompt: Prompt
    sampling: Sampling
    seed: int


class SignalSpec(Spec):
    signal: str
    helper: ModelSpec
    generator: ModelSpec  # whose tokenizer decodes the stored tokens
    samples: int


class DetectorSpec(Spec):
    method: str
    options: dict[str, Any]
    samples: int


class SweepSpec(Spec):
    axis: str
    settings: list[float] | None  # None for every layer
    samples: int
    options: dict[str, dict[str, Any]]  # by detector
