"""This module writes report.html, a single page with no outside resource and no script."""

import base64
from collections import Counter
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from secondguess.report import advice
from secondguess.report.highlights import highlights
from secondguess.report.registry import (
    FIGURES,
    TABLES,
    figure_names,
    table_names,
)
from secondguess.report.results import NO_REFERENCES, Results
from secondguess.storage import store

_TEMPLATES = Environment(
    loader=PackageLoader("secondguess.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters["tally"] = lambda texts: Counter(texts).most_common()


def report(results: Results) -> str:
    metadata = results.metadata
    pictures = {Path(path).stem: Path(path).read_bytes() for path in results.files["pictures"]}
    folded = {name: t.folded for name, t in TABLES.items() if name != metadata.main_table}
    provenance = store.read_json(results.files["provenance"])
    return _TEMPLATES.get_template("report.html.jinja").render(
        metadata=metadata,
        folded=folded,
        datasets=provenance["data"],
        highlighted=[highlights(results, pair) for pair in metadata.claim_pairs],
        advice=[advice.recommend(results, model) for model in metadata.models],
        no_references=NO_REFERENCES,
        uncertain={
            results.pair_title(*p): advice.most_uncertain(results, *p) for p in metadata.unlabelled
        },
        tables={name: TABLES[name].build(results) for name in table_names(metadata)},
        figures=[
            (FIGURES[name].caption(results), base64.b64encode(pictures[name]).decode())
            for name in figure_names(metadata)
        ],
        warnings=advice.warnings(results),
        mistakes={
            metadata.short(m): advice.confident_mistakes(results, m) for m in metadata.models
        },
        provenance=provenance,
    )
