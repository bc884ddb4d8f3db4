"""report.html: one page with no outside resource and no script."""

import base64
from collections import Counter
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from secondguess import store
from secondguess.report import findings
from secondguess.report.contents import build_tables, figure_caption
from secondguess.report.highlights import highlights
from secondguess.report.results import NO_REFERENCES, Results

_TEMPLATES = Environment(
    loader=PackageLoader("secondguess.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)
_TEMPLATES.filters["tally"] = lambda texts: Counter(texts).most_common()


def report(results: Results) -> str:
    outline = results.outline
    pictures = {Path(path).stem: Path(path).read_bytes() for path in results.files["pictures"]}
    folded = {
        "table3": "AUROC by dataset and label",
        "prr": "PRR by dataset and label",
        "other_metrics": "Every metric, by task",
        "lengths": "Each detector's correlation with the answer's length",
        "published": "The AIC paper's published numbers",
        "tutorial_published": "The tutorial's published numbers",
        "transfer_published": "The tutorial's published numbers for trained detectors",
    }
    provenance = store.read_json(results.files["provenance"])
    del folded[outline.main_table]
    return _TEMPLATES.get_template("report.html.jinja").render(
        outline=outline,
        folded=folded,
        datasets=provenance["data"],
        highlighted=[highlights(results, place) for place in outline.claim_places],
        advice=[findings.advice(results, model) for model in outline.models],
        no_references=NO_REFERENCES,
        doubted={results.place(*p): findings.most_doubted(results, *p) for p in outline.unlabelled},
        tables={name: build_tables(results, name) for name in outline.tables},
        figures=[
            (figure_caption(results, name), base64.b64encode(pictures[name]).decode())
            for name in outline.figures
        ],
        warnings=findings.warnings(results),
        mistakes={
            outline.short(m): findings.confident_mistakes(results, m) for m in outline.models
        },
        provenance=provenance,
    )
