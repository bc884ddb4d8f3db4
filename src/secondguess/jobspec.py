"""What the planner tells a job. Specs travel as JSON, since jobs may run in another environment."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from secondguess.config import Prompt, Sampling
from secondguess.wording import QA, Task, Wording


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
    task: Task = "qa"
    context: bool = False  # whether the passages are read

    @property
    def download(self) -> str:
        return f"{self.builtin}{'.context' * self.context}"


class GenerationSpec(Spec):
    model: ModelSpec
    prompt: Prompt
    sampling: Sampling
    seed: int
    wording: Wording = QA


class SignalSpec(Spec):
    signal: str
    helper: ModelSpec
    generator: ModelSpec  # whose tokenizer decodes the stored tokens
    samples: int
    with_question: bool = True  # before each answer in a pair
    examples: int = 0  # with `wording`, the prompt that a follow-up question continues
    wording: Wording = QA


class LabelSpec(Spec):
    method: str
    model: ModelSpec


class Stored(Spec):
    """One model's answers to one dataset, and signals for the first `limit` of them."""

    shards: list[str]
    signals: dict[str, list[str]]
    limit: int | None = None


class DetectorSpec(Spec):
    method: str
    options: dict[str, Any]
    background: list[Stored] = []


class ScoringSpec(Spec):
    stored: Stored
    detectors: dict[str, DetectorSpec]  # by the column that holds its scores
    samples: int


class SweepSpec(Spec):
    axis: str
    settings: list[float] | None  # None for every layer
    samples: int
    options: dict[str, dict[str, Any]]  # by detector
