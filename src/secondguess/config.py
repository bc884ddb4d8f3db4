"""The one definition of a study. Unknown keys are errors, and `config/README.md` lists the keys."""

from collections import Counter
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from secondguess.errors import UserError, unknown
from secondguess.labellers import LABELLERS
from secondguess.settings import Settings, explain
from secondguess.wording import Task, placeholders

Dtype = Literal["auto", "float32", "bfloat16", "float16"]
Name = Annotated[str, Field(min_length=1)]
Temperature = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
SampleCount = Annotated[int, Field(ge=1, le=1000)]


def _listed(value: Any) -> Any:
    """Accept a list without its brackets."""
    if isinstance(value, str):
        return [name.strip() for name in value.split(",")]
    return value if value is None or isinstance(value, list | tuple) else [value]


def _entries(value: Any) -> Any:
    """Accept a bare name for a mapping."""
    return [{"name": entry} if isinstance(entry, str) else entry for entry in _listed(value)]


def _task(name: Any) -> Any:
    return name.lower().replace("summarization", "summarisation") if isinstance(name, str) else name


_LISTED = BeforeValidator(_listed)
Names = Annotated[list[Name] | None, Field(min_length=1), _LISTED]
TaskName = Annotated[Task, BeforeValidator(_task)]


class Prompt(Settings):
    examples: Annotated[int, Field(ge=0, le=8)] = 4
    """Worked examples before the question. The paper has 0; small models ramble without them."""
    template: Name | None = None
    """Your own wording, with `{question}` and perhaps `{context}`. See [Prompts](#prompts)."""
    instruction: str | None = None
    """The system turn. By default the task's, and with `template` none."""

    @field_validator("template")
    @classmethod
    def _check_template(cls, template: str | None) -> str | None:
        try:
            used = placeholders(template or "{question}")
        except ValueError:
            used = set()
        if used - {"context"} != {"question"}:
            raise ValueError(
                "it needs `{question}`, and may have `{context}`. Write any other brace twice: "
                "`{{` or `}}`."
            )
        return template


class Sampling(Settings):
    samples: SampleCount = 9
    """Sampled answers per question, beside the greedy one."""
    temperature: Temperature = 0.5
    """For samples only, as are the next three."""
    top_k: NonNegativeInt = 5
    """0 keeps every token."""
    top_p: Annotated[float, Field(gt=0, le=1)] = 0.99
    """1 keeps every token."""
    repetition_penalty: Annotated[float, Field(gt=0)] = 1.2
    """By transformers' rule, so the prompt's tokens count. 1 turns it off."""
    max_new_tokens: PositiveInt = 32
    """Longer answers are cut off and counted. Translations and summaries get more by default."""


class Model(Settings):
    name: Name
    """A Hub id or a folder. With `path`, any name for the tables."""
    path: Name | None = None
    """The Hub id or folder, if `name` is not it."""
    revision: Name | None = None
    """A branch, tag or commit on the Hub."""
    dtype: Dtype = "auto"
    """`auto` is bfloat16 where the hardware has it, otherwise float32."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """`auto` is CUDA if there is a card. With `cpu`, cluster jobs ask for no GPU."""
    gpus: PositiveInt = 1
    """How many cards to spread the model over."""
    batch_size: PositiveInt | None = None
    """Questions decoded at once. By default, as many as memory allows, up to 256."""
    datasets: Names = None
    """Which of the study's datasets it answers. By default, all."""

    @property
    def source(self) -> str:
        return self.path or self.name


class Dataset(Settings):
    named_by = {"path", "source"}

    name: Name
    """A [built-in dataset](#built-in-datasets). With `path` or `source`, any name."""
    source: Name | None = None
    """The built-in dataset, if `name` is not it."""
    path: Name | None = None
    """Your own JSON Lines or CSV file, or a local copy of the built-in dataset."""
    ids: Name | None = None
    """A text file with one question id a line. The study takes those, in that order."""
    offset: NonNegativeInt = 0
    """How many questions to skip."""
    limit: PositiveInt | None = None
    """Replaces the study's `limit` for this dataset."""
    task: TaskName | None = None
    """Of your own file: `qa` (the default), `translation` or `summarisation`."""
    prompt: Prompt | None = None
    """Keys that replace those of the study's `prompt` for this dataset."""
    sampling: Sampling | None = None
    """Likewise for `sampling`, except `samples`."""

    @field_validator("sampling")
    @classmethod
    def _same_samples(cls, sampling: Sampling | None) -> Sampling | None:
        if sampling and "samples" in sampling.model_fields_set:
            raise ValueError("all datasets get as many samples. Move `samples` to the study's own.")
        return sampling


class Detector(Settings):
    model_config = ConfigDict(extra="allow")  # the options, which the registry checks
    named_by = {"method"}

    name: Name
    """A detector from `docs/methods.md`, or `all`. With `method`, any name. Options may follow."""
    method: Name | None = None
    """The detector, if `name` is not it."""
    limit: PositiveInt | None = None
    """Score only each dataset's first N questions. Such a detector is shown, but never ranked."""
    background: Names = None
    """For `focus` and `relative-mahalanobis`: some of the study's datasets. By default, all."""

    @property
    def kind(self) -> str:
        return self.method or self.name

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class Label(Settings):
    named_by = {"method"}

    name: Name
    """A label from `docs/labels.md`. With `method`, any name."""
    method: Name | None = None
    """The labeller, if `name` is not it."""
    threshold: Fraction | None = None
    """An answer is right from this quality on. By default, the labeller's own."""
    model: Name | None = None
    """Of `semantic` (by default `helpers.embedding`), `nli` or `judge`."""
    tasks: Annotated[list[TaskName] | None, Field(min_length=1), _LISTED] = None
    """The tasks that it labels. By default, all that the labeller suits."""

    @property
    def kind(self) -> str:
        return self.method or self.name

    @property
    def cut(self) -> float:
        return LABELLERS[self.kind].threshold if self.threshold is None else self.threshold

    def suits(self, task: Task) -> bool:
        return task in (self.tasks or LABELLERS[self.kind].tasks)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind not in LABELLERS:
            raise ValueError(unknown("label", self.kind, LABELLERS))
        if self.model and self.kind != "semantic" and not LABELLERS[self.kind].model:
            raise ValueError(f"the label '{self.kind}' uses no model. Remove `model`.")
        return self


class Selective(Settings):
    error: Annotated[list[Annotated[float, Field(gt=0, lt=1)]], Field(min_length=1), _LISTED] = [
        0.2,
        0.5,
    ]
    """The share of wrong answers to stay under, among those kept. One target, or several."""
    confidence: Annotated[float, Field(ge=0.5, lt=1)] = 0.95
    """How sure the guarantee is."""


class Helpers(Settings):
    nli: Name = "cross-encoder/nli-deberta-v3-small"
    """For `se`, `ccp` and the other detectors that need NLI."""
    similarity: Name = "cross-encoder/stsb-distilroberta-base"
    """For `sar`, `consistency` and `cocoa`."""
    embedding: Name = "sentence-transformers/all-MiniLM-L6-v2"
    """For `aic-blackbox` and the `semantic` label. It always runs in float32."""
    dtype: Dtype | None = None
    """Of the NLI and similarity models. By default, the `dtype` of the model that answered."""
    tagger: Name | None = None
    """For `focus`: a spaCy pipeline's package or folder. By default, `en_core_web_sm`."""
    with_question: bool | None = None
    """Whether NLI and similarity read the question before each answer. By default, only in `qa`."""


class Sweeps(Settings):
    model: Name | None = None
    """Which of the study's models. By default, the first."""
    dataset: Name | None = None
    """Which of the study's datasets. By default, the model's first."""
    label: Name | None = None
    """Which of the study's labels Figure 2 uses. By default `semantic`, or else the first."""
    thresholds: dict[str, list[Fraction]] = {}
    """Table 4: for each label's name, the thresholds to try."""
    samples: list[Annotated[int, Field(ge=2, le=1000)]] = []
    """Figure 2a. This model and dataset are sampled once, with the largest count."""
    layers: Literal["all"] | list[NonNegativeInt] = []
    """Figure 2b. 0 is the embedding output."""
    temperature: list[Temperature] = []
    """Figure 2c. Each value other than the study's own samples again."""
    top_k: list[NonNegativeInt] = []
    """Figure 2d. Each value other than the study's own samples again."""


def _entry_name(kind: str, name: str, entries: list[Any]) -> str:
    names = [entry.name for entry in entries]
    if name in names or not names:  # a faulty list has its own message
        return name
    if name.lower() not in names:
        raise ValueError(unknown(kind, name, names))
    return name.lower()


_NAMED = BeforeValidator(_entries)
_DETECTORS = "length msp ppl ppl-aic energy energy-aic aic eigenscore lne se sar ccp ccp-aic"


class Study(Settings):
    name: Name
    """Outputs go to `results/<name>/` and `paper_figures/<name>/`."""
    models: Annotated[list[Model], Field(min_length=1), _NAMED]
    """The language models that answer."""
    datasets: Annotated[list[Dataset], Field(min_length=1), _NAMED]
    """The questions."""
    limit: PositiveInt | None = None
    """The first N questions of each dataset. By default, all."""
    seed: NonNegativeInt = 0
    """Of the samples and the bootstrap."""
    prompt: Prompt = Prompt()
    sampling: Sampling = Sampling()
    helpers: Helpers = Helpers()
    detectors: Annotated[list[Detector], Field(min_length=1), _NAMED] = [
        Detector(name=name) for name in _DETECTORS.split()
    ]
    """The rows of the tables."""
    labels: Annotated[list[Label], Field(min_length=1), _NAMED] = [
        Label(name=name) for name in ("rouge", "semantic")
    ]
    """How answers are judged. By default, translations get `chrf` before these."""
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
