"""A whole study."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from secondguess.config.claims import SWITCH, ClaimSettings, Transfer
from secondguess.config.datasets import Dataset
from secondguess.config.fields import LISTED, NAMED, Name, Names, distinct
from secondguess.config.generating import Prompt, Sampling
from secondguess.config.grids import spelt_out
from secondguess.config.helpers import Helpers
from secondguess.config.labels import Label
from secondguess.config.models import Model
from secondguess.config.scoring import Detector, Selective
from secondguess.config.settings import Settings, explain
from secondguess.config.sweeps import Sweeps
from secondguess.config.tables import PaperTables
from secondguess.errors import UserError, unknown
from secondguess.labels.registry import LABELLERS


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
    seeds: Annotated[list[NonNegativeInt] | None, Field(min_length=1), LISTED] = None
    """Repeat the study with [each of these](../docs/experiments.md#seeds), such as `[0, 1, 2]`."""
    seed: NonNegativeInt = 0
    """Of the samples, trained networks and the bootstrap. With `seeds`, it is the first of them."""
    prompt: Prompt = Prompt()
    sampling: Sampling = Sampling()
    helpers: Helpers = Helpers()
    detectors: Annotated[list[Detector], Field(min_length=1), NAMED] = [
        Detector(name=name) for name in _DETECTORS.split()
    ]
    """The rows of the tables. Without a local model, the default is what can be served."""
    baselines: Names = None
    """Detectors that the others are [tested against](../docs/experiments.md#baselines), beside
    `msp`."""
    labels: Annotated[list[Label], Field(min_length=1), NAMED] = [
        Label.model_construct(name=name) for name in ("rouge", "semantic")
    ]
    """How answers are judged. By default, `given` and for translations `chrf` come first."""
    metric: Literal["auroc", "prr"] | None = None
    """What the ranking and the advice go by. By default `auroc`, or `prr` with other tasks."""
    unanswered: Literal["skip", "wrong"] = "skip"
    """Whether declined, empty and failed answers are left out of the metrics, or count as wrong."""
    refusals: list[Name] = []
    """Your own phrases by which a model declines, beside the built-in ones."""
    selective: Selective = Selective()
    sweeps: Sweeps = Sweeps()
    claims: Annotated[ClaimSettings | None, SWITCH] = None
    """Score single claims too: `true`, or [these keys](#claims). It is the default for the task
    `grounded` alone."""
    transfer: Annotated[list[Transfer] | None, LISTED] = None
    """Where trained detectors are [tested](#an-entry-of-transfer). By default, each on all."""
    picking: bool | None = None
    """Compare ways to [pick among the samples](../docs/guides/tasks.md#picking-among-samples). By
    default, where answers have final answers."""
    tables: PaperTables = []
    """[Tables for a manuscript](../docs/tables.md), each with [these keys](#an-entry-of-tables)."""
    packages: list[Name] = []
    """Further pip requirements of [your own code](../docs/guides/detector.md), for conda."""
    shard_size: PositiveInt = 250
    """Questions per sampling job, and the most that any killed job loses."""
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

    @field_validator("seeds", mode="before")
    @classmethod
    def _is_no_count(cls, seeds: Any) -> Any:
        if isinstance(seeds, int | str) and str(seeds).isdigit():
            raise ValueError(f"list the seeds themselves, as in `[0, 1, 2]`, and not {seeds}.")
        return seeds

    @field_validator("seeds")
    @classmethod
    def _seeds_differ(cls, seeds: list[int] | None) -> list[int] | None:
        for seed in (seed for seed in seeds or [] if (seeds or []).count(seed) > 1):
            raise ValueError(f"{seed} is listed twice, and would count as two runs. Keep one.")
        return seeds

    @model_validator(mode="wrap")
    @classmethod
    def _starts_with_seed(cls, data: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        study = validate(data)
        if not study.seeds or study.seed == study.seeds[0]:
            return study
        if "seed" in study.model_fields_set:
            raise ValueError(
                f"`seed` is {study.seed}, but `seeds` starts with {study.seeds[0]}. Remove `seed`."
            )
        return study.model_copy(update={"seed": study.seeds[0]})

    @field_validator("refusals", "packages", mode="before")
    @classmethod
    def _one_phrase(cls, phrases: Any) -> Any:
        """A single phrase or requirement needs no brackets, and its commas are its own."""
        return [phrases] if isinstance(phrases, str) else phrases

    @field_validator("models", "datasets", "labels")
    @classmethod
    def _names_differ(cls, entries: list[Any]) -> list[Any]:
        return distinct(entries)

    @field_validator("detectors")
    @classmethod
    def _spells_out_grids(cls, detectors: list[Detector]) -> list[Detector]:
        return spelt_out(detectors)

    @field_validator("claims")
    @classmethod
    def _spells_out_claims_grids(cls, claims: ClaimSettings | None) -> ClaimSettings | None:
        if claims and "detectors" in claims.model_fields_set:
            return claims.model_copy(update={"detectors": spelt_out(claims.detectors)})
        return claims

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
        claims = self.claim_settings
        for names in (
            *(model.datasets for model in self.models),
            *(detector.background for detector in [*self.detectors, *claims.detectors]),
            *(transfer.test for transfer in self.transfer or []),
            claims.datasets,
        ):
            if names:
                names[:] = [_entry_name("dataset", name, self.datasets) for name in names]
        for name in {d.name for d in self.datasets} - {d.name for _, d in self.pairs}:
            raise ValueError(f"no model answers '{name}'. Add it to a model's `datasets`.")
        if self.transfer:
            self.transfer[:] = [
                one.model_copy(update={"train": _entry_name("dataset", one.train, self.datasets)})
                for one in self.transfer
            ]
        return self

    @property
    def answer_pairs(self) -> list[tuple[Model, Dataset]]:
        """These are the pairs whose answers are scored as wholes."""
        return [(model, dataset) for model, dataset in self.pairs if not dataset.has_claims]

    @property
    def claim_settings(self) -> ClaimSettings:
        return self.claims or ClaimSettings(datasets=[])

    @property
    def claim_pairs(self) -> list[tuple[Model, Dataset]]:
        """These are the pairs whose claims are scored."""
        chosen = self.claim_settings.datasets
        return [(m, d) for m, d in self.pairs if d.has_claims or chosen is None or d.name in chosen]

    @property
    def pairs(self) -> list[tuple[Model, Dataset]]:
        return [
            (model, dataset)
            for model in self.models
            for dataset in self.datasets
            if dataset.name in (model.datasets or [dataset.name])
        ]

    def models_of(self, dataset: Dataset) -> list[Model]:
        return [model for model, own in self.pairs if own.name == dataset.name]

    def background(self, detector: Detector, model: Model, dataset: Dataset) -> list[str]:
        """Return the other datasets that a detector may be fitted on."""
        others = [
            d.name for m, d in self.answer_pairs if m.name == model.name and d.name != dataset.name
        ]
        return [name for name in others if name in (detector.background or others)]

    def model_of(self, label: Label) -> str | None:
        labeller = LABELLERS[label.kind]
        return label.model or labeller.model or getattr(self.helpers, labeller.role or "", None)


def parse_study(config: Any) -> Study:
    try:
        return Study.model_validate(config)
    except ValidationError as error:
        faults = "".join(f"\n  {line}" for line in explain(error))
        raise UserError(
            f"The study is not valid (config/README.md lists the keys):{faults}"
        ) from None
