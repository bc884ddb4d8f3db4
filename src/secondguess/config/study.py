"""A whole study."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from secondguess.config.datasets import Dataset
from secondguess.config.fields import NAMED, Name
from secondguess.config.generating import Prompt, Sampling
from secondguess.config.models import Model
from secondguess.config.scoring import Detector, Helpers, Label, Selective, Sweeps
from secondguess.errors import UserError, unknown
from secondguess.labellers import LABELLERS
from secondguess.settings import Settings, explain


def _entry_name(kind: str, name: str, entries: list[Any]) -> str:
    names = [entry.name for entry in entries]
    if name in names or not names:  # a faulty list has its own message
        return name
    if name.lower() not in names:
        raise ValueError(unknown(kind, name, names))
    return name.lower()


_DETECTORS = "length msp ppl ppl-aic energy energy-aic aic eigenscore lne se sar ccp ccp-aic"


class Study(Settings):
    name: Name
    """Outputs go to `results/<name>/` and `paper_figures/<name>/`."""
    models: Annotated[list[Model], Field(min_length=1), NAMED]
    """The language models that answer."""
    datasets: Annotated[list[Dataset], Field(min_length=1), NAMED]
    """The questions."""
    limit: PositiveInt | None = None
    """The first N questions of each dataset. By default, all."""
    seed: NonNegativeInt = 0
    """Of the samples and the bootstrap."""
    prompt: Prompt = Prompt()
    sampling: Sampling = Sampling()
    helpers: Helpers = Helpers()
    detectors: Annotated[list[Detector], Field(min_length=1), NAMED] = [
        Detector(name=name) for name in _DETECTORS.split()
    ]
    """The rows of the tables. Without a local model, the default is what can be served."""
    labels: Annotated[list[Label], Field(min_length=1), NAMED] = [
        Label(name=name) for name in ("rouge", "semantic")
    ]
    """How answers are judged. By default, `given` and for translations `chrf` come first."""
    metric: Literal["auroc", "prr"] | None = None
    """What the ranking and the advice go by. By default `auroc`, or `prr` with other tasks."""
    selective: Selective = Selective()
    sweeps: Sweeps = Sweeps()
    shard_size: PositiveInt = 250
    """Questions per model job, and so the most that a killed job loses."""
    data_dir: Name | None = None
    """A folder of local copies of built-in datasets. By default, `$SECONDGUESS_DATA_DIR`."""

    @field_validator("name")
    @classmethod
    def _is_folder_name(cls, name: str) -> str:
        plain = all(character.isalnum() or character in "._-" for character in name)
        if not plain or not name[0].isalnum() or name.lower() == "work":
            raise ValueError(
                "it names a folder: start with a letter or digit, use only letters, digits, "
                "'.', '_' and '-', and avoid 'work', which holds the generations."
            )
        return name

    @field_validator("models", "datasets", "detectors", "labels")
    @classmethod
    def _names_differ(cls, entries: list[Any]) -> list[Any]:
        [(name, count)] = Counter(entry.name for entry in entries).most_common(1)
        if count > 1:
            raise ValueError(
                f"'{name}' is listed {count} times. Give each entry a `name` of its own, and say "
                "what it is with `path` (models), `source` (datasets) or `method` (the others)."
            )
        return entries

    @field_validator("sweeps")
    @classmethod
    def _sweeps_name_entries(cls, sweeps: Sweeps, info: ValidationInfo) -> Sweeps:
        def listed(kind: str, name: str | None) -> str | None:
            return name and _entry_name(kind, name, info.data.get(f"{kind}s", []))

        chosen = {
            kind: listed(kind, getattr(sweeps, kind)) for kind in ("model", "dataset", "label")
        }
        thresholds = {listed("label", name): cuts for name, cuts in sweeps.thresholds.items()}
        return sweeps.model_copy(update=chosen | {"thresholds": thresholds})

    @model_validator(mode="after")
    def _datasets_are_listed(self) -> Self:
        for names in [m.datasets for m in self.models] + [d.background for d in self.detectors]:
            if names:
                names[:] = [_entry_name("dataset", name, self.datasets) for name in names]
        for name in {d.name for d in self.datasets} - {d.name for _, d in self.places}:
            raise ValueError(f"no model answers '{name}'. Add it to a model's `datasets`.")
        return self

    @property
    def places(self) -> list[tuple[Model, Dataset]]:
        return [
            (model, dataset)
            for model in self.models
            for dataset in self.datasets
            if dataset.name in (model.datasets or [dataset.name])
        ]

    def models_of(self, dataset: Dataset) -> list[Model]:
        return [model for model, own in self.places if own.name == dataset.name]

    def background(self, detector: Detector, model: Model, dataset: Dataset) -> list[str]:
        """The other datasets that a detector may be fitted on."""
        others = [d.name for m, d in self.places if m.name == model.name and d.name != dataset.name]
        return [name for name in others if name in (detector.background or others)]

    def model_of(self, label: Label) -> str | None:
        default = self.helpers.embedding if label.kind == "semantic" else None
        return label.model or default or LABELLERS[label.kind].model


def parse_study(config: Any) -> Study:
    try:
        return Study.model_validate(config)
    except ValidationError as error:
        faults = "".join(f"\n  {line}" for line in explain(error))
        raise UserError(
            f"The study is not valid (config/README.md lists the keys):{faults}"
        ) from None
