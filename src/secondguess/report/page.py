"""This module writes report.html, a single page that loads nothing from outside."""

import base64
import math
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined

from secondguess.report import advice, browser, charts
from secondguess.report.declared import declared_table
from secondguess.report.deployment import deploying_lines
from secondguess.report.glossary import Glossary
from secondguess.report.highlights import highlights
from secondguess.report.registry import FIGURES, TABLES, built_tables, figure_names, table_names
from secondguess.report.results import METRICS, Results, dataset_title, guessing, interval, percent
from secondguess.report.thumbnails import thumbnails
from secondguess.report.verdict import Offer, verdicts
from secondguess.storage import store

_TEMPLATES = Environment(
    loader=PackageLoader("secondguess.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters |= {
    "tally": lambda texts: Counter(texts).most_common(),
    "count": "{:,.0f}".format,
    "percent": percent,
    "interval": interval,
    "dataset": dataset_title,
}
_TEMPLATES.tests["finite"] = math.isfinite
# `tojson` also escapes what would end a script, such as </script> and <!--.
_TEMPLATES.policies["json.dumps_kwargs"] = {
    "ensure_ascii": False,
    "allow_nan": False,
    "separators": (",", ":"),
}
# The tables that have a section of their own. The others go under "details", or "papers".
_SECTIONS = {
    "unlabelled": "detectors",
    "ablation": "detectors",
    "grounding": "detectors",
    "claim_metrics": "claims",
    "transfer": "training",
}


def _tables(results: Results) -> dict[str, list[tuple[str, Any]]]:
    """Return each section's tables, with the line that they are folded under."""
    sections: dict[str, list[tuple[str, Any]]] = {}
    for table in results.declared:
        built = replace(declared_table(results, table), title=f"Table “{table.name}”")
        sections.setdefault("detectors", []).append(("", [built]))
    for name in table_names(results.metadata):
        entry = TABLES[name]
        if not entry.paper or entry.paper(results.metadata):
            folded = "" if name == results.metadata.main_table else entry.folded
            section = "papers" if entry.paper else _SECTIONS.get(name, "details")
            sections.setdefault(section, []).append((folded, built_tables(results, name)))
    return sections


def _figures(results: Results) -> dict[str, list[tuple[str, str]]]:
    """Return each section's figures, as captions and encoded pictures."""
    paths = {Path(path).stem: Path(path) for path in results.files["pictures"]}
    sections: dict[str, list[tuple[str, str]]] = {}
    for name in figure_names(results.metadata):
        entry = FIGURES[name]
        if not entry.paper or entry.paper(results.metadata):
            picture = base64.b64encode(paths[name].read_bytes()).decode()
            section = sections.setdefault("papers" if entry.paper else "details", [])
            section.append((entry.caption(results), picture))
    return sections


def _images(listed: list[pd.Series], places: list[dict[str, Any]]) -> dict[str, str | None]:
    """The answers in short lists come first, and then those at either end of the browser's."""
    answers = [answer for place in places for answer in place["answers"]]
    answers.sort(key=lambda answer: -abs(answer["rank"] - 0.5))
    return thumbnails(row.get("image", "") for row in [*listed, *answers])


def _offered(rows: pd.DataFrame, offer: Offer) -> dict[str, Any]:
    scores = rows["score"][rows["counts"]].to_numpy(float)
    rule = (
        "" if math.isnan(offer.threshold) else browser.rule_text(offer, browser.digits_for(scores))
    )
    is_withheld = ~offer.keeps(scores) & bool(rule)
    return {"offer": offer, "rule": rule, "histogram": charts.histogram(scores, is_withheld)}


def report(results: Results, study_file: str = "") -> str:
    """`study_file` is empty if no single file holds the study's settings."""
    metadata, provenance = results.metadata, store.read_json(results.files["provenance"])
    found, glossary = verdicts(results), Glossary(metadata)
    pairs = [(verdict.model, offer.dataset) for verdict in found for offer in verdict.offers]
    answers = {pair: browser.answers_of(results, *pair) for pair in pairs}
    places = browser.places(results, found, answers)
    uncertain = {
        results.pair_title(*p): (
            metadata.title(results.chosen(p[0])),
            advice.most_uncertain(results, *p),
        )
        for p in metadata.unlabelled
    }
    mistakes = {metadata.short(m): advice.confident_mistakes(results, m) for m in metadata.models}
    listed = [row for _, rows in (*mistakes.values(), *uncertain.values()) for row in rows]

    def lines(model: str, dataset: str, claims: bool = False) -> str:
        chosen = results.chosen(model) if metadata.ranked else None
        return deploying_lines(metadata, provenance, study_file, (model, dataset), claims, chosen)

    return _TEMPLATES.get_template("report.html.jinja").render(
        metadata=metadata,
        metric=METRICS[metadata.metric],
        chance=guessing(metadata.metric),
        provenance=provenance,
        glossary=glossary,
        lines=lines if study_file else None,
        verdicts=found,
        offers={
            v.model: [_offered(answers[v.model, o.dataset], o) for o in v.offers] for v in found
        },
        standings={v.model: charts.standings(results, v.model) for v in found},
        places=places,
        images=_images(listed, places),
        statuses={
            results.pair_title(*place): browser.status_counts(results, *place)
            for place in (*metadata.places, *metadata.unlabelled)
        },
        uncertain=uncertain,
        mistakes=mistakes,
        highlighted=[(pair, highlights(results, pair)) for pair in metadata.claim_pairs],
        warnings=advice.warnings(results),
        tables=_tables(results),
        figures=_figures(results),
    )
