"""A study with every default filled in. `pipeline.resolve` makes one, and all else reads it."""

from dataclasses import dataclass
from typing import Any

from pydantic import Field

from secondguess.config import Label, Sampling, Study
from secondguess.config.specs import SelectionSpec
from secondguess.tasks.extraction import Extraction
from secondguess.tasks.prompts import PromptTemplate


@dataclass(frozen=True)
class DatasetSettings:
    """These apply after a dataset's own keys, the study's, its benchmark's and its task's."""

    template: PromptTemplate
    examples: int
    sampling: Sampling
    limit: int | None
    labels: tuple[Label, ...] = ()  # none if it has neither references nor given labels
    extraction: Extraction | None = None

    @property
    def task(self) -> str:
        return self.template.task

    def as_config(self) -> dict[str, Any]:
        template = self.template
        prompt = {"instruction": template.instruction, "template": template.template}
        return {
            "task": self.task,
            "prompt": {"examples": self.examples, **prompt, "answer_prefix": template.cue},
            "sampling": self.sampling.model_dump(exclude={"samples"}),
        }


@dataclass(frozen=True)
class Slice:
    """The questions that one model gets of one dataset."""

    key: str
    selection: SelectionSpec
    count: int
    # For a local file: the mean length of a question, and of its existing answer.
    characters: tuple[float, float] | None = None
    # Of a dataset on the Hub, this is known before the download only if `columns.image` says so.
    has_images: bool = False
    has_spans: bool = False  # whether a file marks the wrong spans of its existing answers
    # The same questions with their cells, for plugins. Apart, those change no key of a model's.
    with_rows: "Slice | None" = None


class ResolvedStudy(Study):
    """It also holds all that planning must know of files, so that planning reads none."""

    settings: dict[str, DatasetSettings] = Field({}, exclude=True)  # by dataset
    slices: dict[tuple[str, str], Slice] = Field({}, exclude=True)  # by model and dataset
    fingerprints: dict[str, str | None] = Field({}, exclude=True)  # of model folders and detectors
    model_code: dict[str, str] = Field({}, exclude=True)  # by folder, a digest of its Python files
    left_out: dict[str, str] = Field({}, exclude=True)  # why `all` passed over a detector

    def as_config(self) -> dict[str, Any]:
        """Return a config that resolves to the same work, whatever the defaults are by then."""
        config = self.model_dump()
        for dataset in config["datasets"]:
            settings = self.settings[dataset["name"]]
            dataset |= settings.as_config() | {"limit": settings.limit}
            if self.sampling.adaptive and not settings.sampling.adaptive:
                dataset["sampling"]["adaptive"] = False  # An empty key would count as left out.
        if not self.claims and any(own.template.has_context for own in self.settings.values()):
            config["claims"] = False  # Left out, it would mean the default.
        return config
