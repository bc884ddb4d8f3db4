"""This module reads a declared table's names, and so checks them while a study is planned."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from secondguess.config.metadata import DetectorMetadata, StudyMetadata
from secondguess.config.tables import PaperTable
from secondguess.errors import UserError, unknown
from secondguess.records import Level
from secondguess.report.estimates import COSTS, has_spread
from secondguess.report.markup import joined, worded
from secondguess.report.registry import TABLES
from secondguess.report.results import METRICS, dataset_title, label_title

MEAN = ""  # in place of a dataset's name
FIRST = ""  # in place of a label's name: each dataset's first
_CLAIM_METRICS = ("pr_auc", "auroc")
_OTHER_FILES = ("paper", "numbers")

Side = dict[str, list[str]]  # the names on each axis, with the outermost axis first


@dataclass(frozen=True)
class Selection:
    """This is what a table shows. Each field of `estimates.Key` is an axis of one of its sides."""

    level: Level
    rows: Side
    columns: Side
    titles: dict[tuple[str, str], str] = field(default_factory=dict)  # by axis and name

    def names(self, axis: str) -> list[str]:
        return (self.rows | self.columns)[axis]


def detectors_of(metadata: StudyMetadata, level: Level) -> list[DetectorMetadata]:
    return metadata.claim_detectors if level == "claim" else metadata.with_chosen


def options_text(variant: DetectorMetadata) -> str:
    """Return what tells a variant from the others of its grid."""
    return ", ".join(f"{name}={value}" for name, value in variant.varied.items()) or variant.title


def pairs_of(metadata: StudyMetadata, level: Level) -> list[tuple[str, str]]:
    claims = [(pair.model, pair.dataset) for pair in metadata.claim_pairs]
    return claims if level == "claim" else metadata.places


def titles_of(metadata: StudyMetadata, level: Level) -> dict[str, dict[str, str]]:
    """Return every name on each axis, in the study's order, with its usual title."""
    pairs, claims = pairs_of(metadata, level), level == "claim"
    return {
        "detector": {d.name: d.title for d in detectors_of(metadata, level)},
        "dataset": {dataset: dataset_title(dataset) for _, dataset in pairs},
        "model": {model: metadata.short(model) for model, _ in pairs},
        "label": {} if claims else {x.name: label_title(x.name) for x in metadata.labels},
        "metric": {name: METRICS[name] for name in _CLAIM_METRICS} if claims else METRICS | COSTS,
    }


class _Vocabulary:
    """This knows what each word of a declared table stands for."""

    def __init__(self, metadata: StudyMetadata, level: Level) -> None:
        self.titles = titles_of(metadata, level)
        self.endings: dict[str, str] = {}  # what tells a detector from the others of its grid
        grids: dict[str, list[str]] = {}
        chosen = {grid.chosen.name: grid.name for grid in metadata.grids if level == "answer"}
        for detector in detectors_of(metadata, level):
            if grid := chosen.get(detector.name, detector.variant_of):
                grids.setdefault(grid, []).append(detector.name)
                ending = "chosen" if detector.name in chosen else options_text(detector)
                self.endings[detector.name] = f"({ending})"
        # Later words override earlier ones, so a study's own names come last.
        self.words: dict[str, Side] = {
            axis: {f"{axis}s": [name for name in names if axis != "metric" or name not in COSTS]}
            for axis, names in self.titles.items()
            if names
        }
        self.words["dataset"]["mean"] = [MEAN]
        self.words["model"] |= {short: [name] for name, short in self.titles["model"].items()}
        self.words["detector"] |= grids
        for axis, words in self.words.items():
            words |= {name: [name] for name in self.titles[axis]}

    def meanings(self, word: str, key: str, only: str | None = None) -> Side:
        """Return the names that a word stands for, on each axis that has it."""
        axes = [axis for axis in self.words if only in (None, axis)]
        prefix, _, rest = word.partition("=")
        tries = [(word, axes), *([(rest, [prefix])] if prefix in axes else [])]
        for spell in (str, lambda text: text.lower().replace("_", "-")):
            for wanted, among in tries:
                if found := {
                    axis: names
                    for axis in among
                    for known, names in self.words[axis].items()
                    if spell(known) == spell(wanted)
                }:
                    return found
        if key == "columns" and word in {"1", "2"}:
            raise ValueError("`columns` lists names. Write `width: column` or `width: page`.")
        valid = {known for axis in axes for known in self.words[axis]}
        raise ValueError(f"{key}: {unknown(only or 'name', word, valid)}")

    def side(self, words: Sequence[str] | None, key: str, usual: str) -> Side:
        side: Side = {}
        for word in words or []:
            found = self.meanings(word, key, None if key in {"rows", "columns"} else key)
            if len(found) > 1 and usual not in found:
                choices = " or ".join(f"'{axis}={word}'" for axis in found)
                raise ValueError(f"{key}: '{word}' names several things. Write {choices}.")
            axis = usual if usual in found else next(iter(found))
            side[axis] = [*dict.fromkeys([*side.get(axis, []), *found[axis]])]
        return side

    def retitled(self, table: PaperTable) -> dict[tuple[str, str], str]:
        """Return the table's own titles. A grid's goes before each variant's options."""
        own: dict[tuple[str, str], str] = {}
        inherited: dict[tuple[str, str], str] = {}
        for word, wording in table.titles.items():
            title = worded(wording)
            for axis, names in self.meanings(word, "titles").items():
                bare = word.removeprefix(f"{axis}=")
                if bare.lower() == f"{axis}s" and bare not in self.titles[axis]:
                    own["heading", axis] = title
                elif len(names) == 1:
                    own[axis, names[0]] = title
                else:
                    inherited |= {(axis, n): joined([title, self.endings[n]]) for n in names}
        return inherited | own


def _sides(table: PaperTable, vocabulary: _Vocabulary, metric: str) -> tuple[Side, Side]:
    """Read the rows and the columns, and give each axis that neither names its usual place."""
    rows = vocabulary.side(table.rows, "rows", "detector")
    columns = vocabulary.side(table.columns, "columns", "dataset")
    for axis in (axis for axis in rows if axis in columns):
        raise ValueError(f"both `rows` and `columns` name {axis}s. Keep them on one side.")
    names = {axis: [*vocabulary.titles[axis]] for axis in ("detector", "dataset", "model")}
    names |= {"label": [FIRST], "metric": [metric]}
    for axis in ("model", "label", "metric"):
        if (words := getattr(table, axis)) and axis in rows | columns:
            raise ValueError(f"`{axis}` and `rows` or `columns` both name {axis}s. Keep one.")
        names |= vocabulary.side(words, axis, axis)
    for side in (rows, columns):  # A cost goes beside the study's metric, and not in its place.
        if "metric" in side and {*side["metric"]} <= COSTS.keys():
            side["metric"].insert(0, metric)
    left = {axis: own for axis, own in names.items() if axis not in rows | columns}

    def unplaced(*axes: str) -> Side:
        return {axis: left[axis] for axis in axes if axis in left}

    if "dataset" in rows:
        rows, columns = unplaced("model") | rows, columns | unplaced("detector")
    elif "detector" in columns:
        rows = unplaced("model") | rows | unplaced("dataset")
    else:
        rows = unplaced("model") | rows | unplaced("detector")
        columns = unplaced("dataset") | columns
    return rows, columns | unplaced("label", "metric")


def _check_contents(selection: Selection, metadata: StudyMetadata) -> None:
    """Refuse a name whose row or column would be empty."""
    datasets = [name for name in selection.names("dataset") if name != MEAN]
    pairs = [
        (model, dataset)
        for model, dataset in pairs_of(metadata, selection.level)
        if model in selection.names("model") and dataset in (datasets or [dataset])
    ]
    for name in (name for name in datasets if name not in {dataset for _, dataset in pairs}):
        raise ValueError(f"none of its models answers {name}. List others in `model` or `columns`.")
    for name in selection.names("label"):
        if name != FIRST and {*metadata.label(name).datasets}.isdisjoint(d for _, d in pairs):
            raise ValueError(f"the label {name} is for none of its datasets. Choose another.")


def _selection(table: PaperTable, metadata: StudyMetadata) -> Selection:
    taken = {name.replace("_", "-") for name in (*TABLES, *_OTHER_FILES)}
    if table.name.lower().replace("_", "-") in taken:
        raise ValueError(f"a built-in file has that name. Choose another, such as my-{table.name}.")
    level = table.level or ("claim" if metadata.claim_pairs and not metadata.places else "answer")
    if not pairs_of(metadata, level):
        raise ValueError(
            f"this study has no labelled {level}s, and so no metric of them. Remove it."
        )
    if level == "claim" and not any(pair.labelled for pair in metadata.claim_pairs):
        raise ValueError("nothing labels this study's claims. Set `claims.judge`, or remove it.")
    if table.uncertainty == "spread" and not (has_spread(metadata) and level == "answer"):
        raise ValueError(
            "a spread needs two `seeds` or more, and whole answers. Add `seeds: [0, 1, 2]` to the "
            "study, or set `uncertainty: interval`."
        )
    vocabulary = _Vocabulary(metadata, level)
    metric = _CLAIM_METRICS[0] if level == "claim" else metadata.metric
    selection = Selection(level, *_sides(table, vocabulary, metric), vocabulary.retitled(table))
    _check_contents(selection, metadata)
    return selection


def selected(table: PaperTable, metadata: StudyMetadata) -> Selection:
    """Return what a declared table shows, or raise an error that says what to change."""
    try:
        return _selection(table, metadata)
    except ValueError as error:
        raise UserError(f"tables: in '{table.name}', {error}") from None
