"""This table shows what each detector gains over length and word overlap."""

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.report.registry import table
from secondguess.report.results import Results, dataset_title
from secondguess.report.table import Cell, Section, Table, gain_cell

_OVERLAP = ("new-words", "new-word-share")


def baselines_of(metadata: StudyMetadata) -> list[str]:
    """Return the study's baselines, or none if word overlap is not among them."""
    overlap = [*filter(None, map(metadata.named, _OVERLAP))]
    return [*filter(None, [metadata.named("length")]), *overlap] if overlap else []


def has_rivals(metadata: StudyMetadata) -> bool:
    return bool(metadata.places) and 0 < len(baselines_of(metadata)) < len(metadata.detectors)


def gains_over_baselines(results: Results) -> pd.DataFrame:
    from secondguess.evaluation.grounding import gains_frame
    from secondguess.evaluation.pairs import line_up

    pairs = [*line_up(results.metadata, results.rows("scores"), results.rows("labels"))]
    return gains_frame(results.metadata, pairs, baselines_of(results.metadata))


@table(when=has_rivals, position=44)
def grounding(results: Results) -> list[Table]:
    from secondguess.evaluation.grounding import MEAN

    metadata, tables = results.metadata, []
    baselines = baselines_of(metadata)
    gains = gains_over_baselines(results).set_index(["model", "detector", "dataset"])
    caption = (
        "AUROC points over the baseline that is best on the same answers, by each dataset's first "
        f"label. The baselines are {', '.join(map(metadata.title, baselines))}. The 95% intervals "
        "are paired, resample whole questions, and do not allow for trying many rows. t: trained "
        "on the dataset's other questions."
    )
    by_place = dict(gains.iterrows())
    for model in metadata.models:
        datasets = [dataset for own, dataset in metadata.places if own == model]
        titles = {name: dataset_title(name) for name in datasets}
        titles |= {MEAN: "Mean"} if len(datasets) > 1 else {}
        rows = [
            [Cell(d.title, marks="t" if d.trained else "")]
            + [gain_cell(by_place[model, d.name, name]) for name in titles]
            for d in metadata.detectors
            if d.name not in baselines
        ]
        title = f"Against the best baseline, for {metadata.short(model)}"
        tables.append(Table(title, caption, ["Detector", *titles.values()], [Section("", rows)]))
    return tables
