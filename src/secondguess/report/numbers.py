"""This module names and rounds every figure of a study, for the macro in numbers.tex."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from secondguess.config.grids import chosen_name
from secondguess.config.metadata import StudyMetadata
from secondguess.report.ablation import most_chosen
from secondguess.report.estimates import COSTS, Key, final_file, has_spread
from secondguess.report.grounding import gains_over_baselines, has_rivals
from secondguess.report.markup import escape
from secondguess.report.results import Results, number, percent
from secondguess.report.selection import MEAN, options_text, selected
from secondguess.report.sheet import Sheet, shown

Format = Callable[[Any], str]
Fields = Mapping[str, tuple[str, Format]]  # by field: its column, and how it is written

_UNSAFE = re.compile(r"[^\w.=,()\[\]@: -]|(?<= ) |^ | $")


@dataclass(frozen=True)
class Group:
    about: str
    fields: list[str]
    rows: dict[str, list[str]]  # by name


def name_part(name: object) -> str:
    """Spell a name so that TeX can read it, and so that no other name is spelt the same.

    >>> [name_part(name) for name in ("my_method", "a/b", "50%", "a+b")]
    ['my_method', 'a+2F+b', '50+25+', 'a+2B+b']
    """
    return _UNSAFE.sub(lambda found: f"+{ord(found[0]):X}+", str(name))


def _signed(value: float) -> str:
    return percent(value, "+")


def _digits(spec: str) -> Format:
    return lambda value: number(value, spec)


def _text(value: object) -> str:
    """The braces hide commas, and the empty pair keeps a leading hyphen from becoming a minus."""
    return "{{}" + escape(value) + "}" if isinstance(value, str) else "n/a"


def _p_value(value: float) -> str:
    return r"\ensuremath{<}0.001" if value < 0.0005 else number(value, ".3f")


def _same(written: Format, *columns: str) -> dict[str, tuple[str, Format]]:
    return {column: (column, written) for column in columns}


def _estimate(
    column: str = "value", written: Format = percent, prefix: str = ""
) -> dict[str, tuple[str, Format]]:
    ends = {end: (f"{prefix}{end}", written) for end in ("low", "high")}
    return {"value": (column, written), **ends}


_COUNT, _TWO, _THRESHOLD = _digits(".0f"), _digits(".2f"), _digits(".3g")
_GAIN = _estimate("gain", _signed, "gain_")
_FLAGS = {"value": ("threshold", _THRESHOLD)} | _same(percent, "precision", "recall", "coverage")
_PLACE = "{dataset}/{label}/{model}"
# Each name's pattern, with its file and its fields.
_OF_FILES: dict[str, tuple[str, Fields]] = {
    "task/{metric}/{detector}/{task}/{model}": ("task_metrics", _estimate()),
    f"calibration/{{normaliser}}/{{detector}}/{_PLACE}": ("calibration", _estimate("ece")),
    f"threshold/{{detector}}/{_PLACE}": ("thresholds", _FLAGS),
    f"abstention/{{detector}}/{_PLACE}": (
        "abstention",
        _FLAGS | _same(percent, "error", "low", "high"),
    ),
    f"selective/{{target}}/{{detector}}/{_PLACE}": (
        "selective",
        _estimate("error")
        | _same(percent, "coverage", "share_wrong")
        | _same(_THRESHOLD, "threshold"),
    ),
    "length/{detector}/{dataset}/{model}": ("lengths", _estimate("spearman", _TWO)),
    "correlation/{detector}/{dataset}/{model}": ("correlations", _estimate("r", _TWO)),
    "agreement/{other}/" + _PLACE: (
        "label_agreement",
        {"value": ("kappa", _TWO)} | _same(_TWO, "tau"),
    ),
    "cost/{detector}/{dataset}/{model}": (
        "costs",
        {"value": ("decoded_tokens", _digits(".1f"))} | _same(_digits(".1f"), *[*COSTS][1:]),
    ),
    "sweep/{axis}/{setting}/{detector}/{label}": (
        "sweep_metrics",
        _estimate() | _same(_COUNT, "n", "n_wrong"),
    ),
    "pick/{rule}/{detector}/{dataset}/{model}": (
        "picking",
        _estimate()
        | _same(_COUNT, "n", "samples", "unscored")
        | _same(
            _signed, *(f"over_{r}{e}" for r in ("greedy", "vote") for e in ("", "_low", "_high"))
        ),
    ),
    "claim/{metric}/{detector}/{dataset}/{model}": (
        "claim_metrics",
        _estimate()
        | _same(_signed, "gain", "gain_low", "gain_high")
        | _same(percent, "base_rate")
        | _same(_COUNT, "n", "n_wrong", "n_answers"),
    ),
    "transfer/{level}/{metric}/{detector}/{train}/{dataset}/{model}": (
        "transfer_metrics",
        _estimate() | _same(_signed, "gain", "gain_low", "gain_high") | _same(percent, "base_rate"),
    ),
}


def _pairs(metadata: StudyMetadata) -> list[tuple[str, str]]:
    claims = [(pair.model, pair.dataset) for pair in metadata.claim_pairs]
    return [*metadata.places, *metadata.unlabelled, *claims]


class _Namer:
    """A name leaves out the model or the label if the study has only one, and any empty part."""

    def __init__(self, metadata: StudyMetadata) -> None:
        models = {model for model, _ in _pairs(metadata)}
        self._short = {model: metadata.short(model) for model in models}
        counts = {"model": len(models), "label": len(metadata.labels)}
        self._left_out = {f"{{{axis}}}" for axis, count in counts.items() if count < 2}

    def _part(self, column: str, value: Any) -> str:
        if column == "dataset" and value in {MEAN, "mean"}:
            return "mean" if value == MEAN else "mean+"
        if pd.isna(value):
            return ""
        if isinstance(value, float):
            return f"{value:.10g}"
        return name_part(self._short.get(value, value) if column == "model" else value)

    def group(self, pattern: str, rows: pd.DataFrame, fields: Fields) -> Group:
        parts = [part for part in pattern.split("/") if part not in self._left_out]
        spelt = [
            [self._part(part[1:-1], value) for value in rows[part[1:-1]]]
            if part.startswith("{")
            else [part] * len(rows)
            for part in parts
        ]
        names = ["/".join(filter(None, name)) for name in zip(*spelt, strict=True)]
        present = {name: field for name, field in fields.items() if field[0] in rows}
        written = ([*map(write, rows[column])] for column, write in present.values())
        about = re.sub(r"\{(\w+)\}", lambda found: found[1].upper(), "/".join(parts))
        values = map(list, zip(*written, strict=True))
        return Group(about, [*present], dict(zip(names, values, strict=True)))


Source = tuple[str, pd.DataFrame, Fields]


def _of_answers(results: Results) -> Iterator[Source]:
    metadata, place = results.metadata, ["dataset", "label", "model"]
    metrics, gains, ranking = (
        results.rows(final_file(metadata, name)) for name in ("metrics", "comparisons", "ranking")
    )
    sd = _same(percent, "sd") if has_spread(metadata) else {}
    yield f"{{metric}}/{{detector}}/{_PLACE}", metrics, _estimate() | sd
    lines = [axis for axis in Key._fields if axis != "dataset"]
    values = metrics.groupby(lines, sort=False)["value"]
    means = values.mean(skipna=False).where(values.size() == len(metadata.datasets)).reset_index()
    yield f"{{metric}}/{{detector}}/{_PLACE}", means.assign(dataset=MEAN), _same(percent, "value")
    tests = _estimate("difference", _signed) | sd | {"p": ("p_value", _p_value)}
    yield f"gain/{{metric}}/{{detector}}/{{baseline}}/{_PLACE}", gains, tests
    yield "ranking/{detector}/{model}", ranking, _estimate() | sd

    whole = metrics[metrics["detector"] == metadata.featured].drop_duplicates(place)
    quality = results.counted().groupby(place)["quality"].mean().reset_index()
    counts = whole.merge(quality, how="left")
    counts["right"] = counts["n"] - counts["n_wrong"]
    yield (
        f"answers/{_PLACE}",
        counts.assign(accuracy=counts["right"] / counts["n"]),
        {"value": ("n", _COUNT), "wrong": ("n_wrong", _COUNT), "distinct": ("n_questions", _COUNT)}
        | _same(_COUNT, "right")
        | _same(percent, "accuracy", "quality"),
    )
    if metadata.seeds:
        each = results.rows("seed_metrics").astype({"seed": str})
        each = each.pivot(index=[*Key._fields], columns="seed", values="value").reset_index()
        fields = _same(percent, *map(str, metadata.seeds))
        yield f"seed/{{metric}}/{{detector}}/{_PLACE}", each, fields
    verdicts = results.rows("recommendations")
    titles = verdicts["detector"].map(metadata.title, na_action="ignore")
    yield "recommended/{model}", verdicts.assign(title=titles), {"value": ("title", _text)}
    if has_rivals(metadata):
        yield "grounding/{detector}/{dataset}/{model}", gains_over_baselines(results), _GAIN


def _of_grids(results: Results) -> Iterator[Source]:
    """Of variants that are chosen equally often, these name the first."""
    place, choices = ["model", "dataset", "label", "grid"], results.rows("grid_choices")
    variants = {detector.name: detector for detector in results.metadata.detectors}
    rows = most_chosen(results).drop_duplicates(place)
    rows = rows.merge(choices.groupby(place)["folds"].sum().rename("all_folds").reset_index())
    best = choices[choices["best"]].drop_duplicates(place)
    for kind, picked in (("chosen", rows), ("best", best)):
        own = [variants[name] for name in picked["detector"]]
        folds = _same(_COUNT, "folds", "all_folds") if kind == "chosen" else {}
        options = pd.Series([[*d.varied] for d in own], picked.index, dtype=object)
        found = picked.assign(text=[*map(options_text, own)], option=options)
        yield f"{kind}/{{grid}}/{_PLACE}", found, {"value": ("text", _text)} | folds
        each = found.explode("option").dropna(subset="option")
        texts = [
            variants[d].varied[option] for d, option in each[["detector", "option"]].to_numpy()
        ]
        pattern = f"{kind}-option/{{grid}}/{{option}}/{_PLACE}"
        yield pattern, each.assign(text=texts), {"value": ("text", _text)}


def _of_declared_means(results: Results) -> Iterator[Source]:
    """A declared table's `mean` covers its own datasets, so it has names of its own."""
    for table in results.declared:
        figures = Sheet(results, selected(table, results.metadata)).figures
        rows = [(*k, shown(k, entry.value)) for k, entry in figures.items() if k.dataset == MEAN]
        pattern = f"table/{table.name}/{{metric}}/{{detector}}/{_PLACE}"
        yield pattern, pd.DataFrame(rows, columns=[*Key._fields, "value"]), _same(str, "value")


def _of_counts(results: Results, files: Sequence[str]) -> Iterator[Source]:
    metadata = results.metadata
    models, datasets = zip(*_pairs(metadata), strict=True)
    whole = metadata.detectors if metadata.places or metadata.unlabelled else []
    detectors = {
        chosen_name(d.variant_of) if d.variant_of else d.name
        for d in (*whole, *metadata.claim_detectors)
    }
    counts = {"seeds": len(metadata.seeds) or 1, "detectors": len(detectors)}
    counts |= {"datasets": len({*datasets}), "models": len({*models})}
    rows = pd.DataFrame({"count": [*counts], "value": [*counts.values()]})
    yield "{count}", rows, _same(_COUNT, "value")
    if "answer_stats" in files:
        stats = results.rows("answer_stats")
        kinds = ("answered", "declined", "empty", "failed")
        flags = {kind: stats.get("status", "answered") == kind for kind in kinds}
        summed = stats.assign(value=1, **flags).groupby(["dataset", "model"], sort=False)
        rows = summed[["value", *kinds, "truncated"]].sum().reset_index()
        yield "questions/{dataset}/{model}", rows, _same(_COUNT, "value", *kinds, "truncated")
    if "claims" in files:
        claims = results.rows("claims")
        matched = claims["tokens"] > 0
        rows = (
            claims.assign(unmatched=~matched, unlabelled=matched & claims["wrong"].isna())
            .groupby(["dataset", "model"], sort=False)
            .agg(
                value=("id", "size"),
                answers=("id", "nunique"),
                unmatched=("unmatched", "sum"),
                unlabelled=("unlabelled", "sum"),
            )
        )
        yield "claims/{dataset}/{model}", rows.reset_index(), _same(_COUNT, *rows.columns)


def groups(results: Results) -> list[Group]:
    """Return every figure, in groups that have the same fields."""
    metadata, files = results.metadata, [*results.files.keys()]
    sources = [*_of_counts(results, files)]
    if metadata.places:
        sources += _of_answers(results)
    if metadata.has_means and metadata.grids:
        sources += _of_grids(results)
    sources += _of_declared_means(results)
    sources += [
        (pattern, results.rows(file), fields)
        for pattern, (file, fields) in _OF_FILES.items()
        if file in files
    ]
    namer = _Namer(metadata)
    return [namer.group(*source) for source in sources if len(source[1])]
