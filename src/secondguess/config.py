"""The one definition of a study. Unknown keys are errors, and `config/README.md` lists the keys."""

from collections import Counter
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin

from pydantic import (
    BaseModel,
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

Dtype = Literal["auto", "float32", "bfloat16", "float16"]
Name = Annotated[str, Field(min_length=1)]
Temperature = Annotated[float, Field(gt=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
SampleCount = Annotated[int, Field(ge=1, le=1000)]


def _is_choice(annotation: Any) -> bool:
    return get_origin(annotation) is Literal or any(map(_is_choice, get_args(annotation)))


class Settings(BaseModel):
    # Not strict: values nested in `--config` arrive as strings.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        validate_default=True,
        use_attribute_docstrings=True,
    )
    # With one of these keys, an entry's `name` is the user's own text, and not a built-in one.
    named_by: ClassVar[set[str]] = set()

    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, data: Any) -> Any:
        """Keys and built-in names count in any letter case, and an empty key as left out."""
        if not isinstance(data, dict):
            return data
        for name in map(str, data):
            if cls.model_config["extra"] == "forbid" and name.lower() not in cls.model_fields:
                raise ValueError(unknown("key", name, cls.model_fields))
        given = {str(name).lower(): value for name, value in data.items() if value is not None}
        fixed = {name for name, field in cls.model_fields.items() if _is_choice(field.annotation)}
        fixed |= cls.named_by - {"path"}
        if cls.named_by and not cls.named_by & given.keys():
            fixed.add("name")
        return {k: v.lower() if k in fixed and isinstance(v, str) else v for k, v in given.items()}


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

    @property
    def source(self) -> str:
        return self.path or self.name


class Dataset(Settings):
    named_by = {"path", "source"}

    name: Name
    """`nq`, `triviaqa`, `halueval` or `demo`. With `path` or `source`, any name."""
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


class Detector(Settings):
    model_config = ConfigDict(extra="allow")  # the options, which the registry checks
    named_by = {"method"}

    name: Name
    """A detector from `docs/methods.md`. With `method`, any name. Further keys are its options."""
    method: Name | None = None
    """The detector, if `name` is not it."""

    @property
    def kind(self) -> str:
        return self.method or self.name

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


DEFAULT_THRESHOLDS = {"rouge": 0.5, "semantic": 0.9}


class Label(Settings):
    named_by = {"method"}

    name: Name
    """`rouge` or `semantic`. With `method`, any name."""
    method: Name | None = None
    """The labeller, if `name` is not it."""
    threshold: Fraction | None = None
    """An answer is right from this quality on: by default 0.5 for `rouge`, 0.9 for `semantic`."""
    model: Name | None = None
    """The sentence encoder of `semantic`. By default, `helpers.embedding`."""

    @property
    def kind(self) -> str:
        return self.method or self.name

    @property
    def cut(self) -> float:
        return DEFAULT_THRESHOLDS[self.kind] if self.threshold is None else self.threshold

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.kind not in DEFAULT_THRESHOLDS:
            raise ValueError(unknown("label", self.kind, DEFAULT_THRESHOLDS))
        if self.model and self.kind != "semantic":
            raise ValueError(f"the label '{self.kind}' uses no model. Remove `model`.")
        return self


class Prompt(Settings):
    examples: Annotated[int, Field(ge=0, le=8)] = 4
    """Worked examples before the question. The paper has 0; small models ramble without them."""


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
    """Longer answers are cut off, and counted in the report."""


class Helpers(Settings):
    nli: Name = "cross-encoder/nli-deberta-v3-small"
    """For `se` and `ccp`."""
    similarity: Name = "cross-encoder/stsb-distilroberta-base"
    """For `sar`."""
    embedding: Name = "sentence-transformers/all-MiniLM-L6-v2"
    """For `aic-blackbox` and the `semantic` label. It always runs in float32."""
    dtype: Dtype | None = None
    """Of the NLI and similarity models. By default, the `dtype` of the model that answered."""


class Sweeps(Settings):
    model: Name | None = None
    """Which of the study's models. By default, the first."""
    dataset: Name | None = None
    """Which of the study's datasets. By default, the first."""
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


def _entries(value: Any) -> Any:
    """Accept a bare name for a mapping, and a list without its brackets."""
    if isinstance(value, str):
        value = [name.strip() for name in value.split(",")]
    listed = value if isinstance(value, list | tuple) else [value]
    return [{"name": entry} if isinstance(entry, str) else entry for entry in listed]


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
        Label(name=name) for name in DEFAULT_THRESHOLDS
    ]
    """How answers are judged against the best of their references."""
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
            names = [entry.name for entry in info.data.get(f"{kind}s", [])]
            if name is None or name in names or not names:  # a faulty list has its own message
                return name
            if name.lower() not in names:
                raise ValueError(unknown(kind, name, names))
            return name.lower()

        chosen = {
            kind: listed(kind, getattr(sweeps, kind)) for kind in ("model", "dataset", "label")
        }
        thresholds = {listed("label", name): cuts for name, cuts in sweeps.thresholds.items()}
        return sweeps.model_copy(update=chosen | {"thresholds": thresholds})

    @property
    def swept(self) -> tuple[str, str, str]:
        """The names of the model, the dataset and the label that the sweeps use."""
        label = next((x for x in self.labels if x.kind == "semantic"), self.labels[0])
        return (
            self.sweeps.model or self.models[0].name,
            self.sweeps.dataset or self.datasets[0].name,
            self.sweeps.label or label.name,
        )

    def encoder_of(self, label: Label) -> str | None:
        return (label.model or self.helpers.embedding) if label.kind == "semantic" else None


def explain(error: ValidationError) -> list[str]:
    """One line for each of the first few faults."""
    lines = []
    for fault in error.errors()[:6]:
        steps = [step for step in fault["loc"] if "[" not in str(step)]  # not a union's branches
        place = "".join(f"[{s + 1}]" if isinstance(s, int) else f".{s}" for s in steps).lstrip(".")
        if fault["type"] == "value_error":
            message = str(fault["ctx"]["error"])
        elif fault["type"] == "missing":
            message = "this key is required. Add it."
        elif fault["type"] == "model_type":
            message = f"write `key: value` pairs here, not {fault['input']!r}."
        elif fault["type"] == "string_type":
            message = f"it should be a text, not {fault['input']}. Put a name in quotes."
        else:
            message = f"{fault['msg'].replace('Input', 'it')}, not {fault['input']!r}."
        lines.append(f"{place}: {message}" if place else message)
    return lines


def parse_study(config: Any) -> Study:
    try:
        return Study.model_validate(config)
    except ValidationError as error:
        faults = "".join(f"\n  {line}" for line in explain(error))
        raise UserError(
            f"The study is not valid (config/README.md lists the keys):{faults}"
        ) from None
