"""Describe a study for evaluation and rendering."""

from secondguess.config import Sampling, Study
from secondguess.data.builtin import BENCHMARKS
from secondguess.detectors.catalog import find
from secondguess.outline import PAPER_ENCODER, DetectorOutline, LabelOutline, Outline

AXES = ("samples", "layers", "temperature", "top_k")
_PAPER_SAMPLING = Sampling(max_new_tokens=512)


def outline_of(study: Study) -> Outline:
    builtins = {dataset.name: dataset.source or dataset.name for dataset in study.datasets}
    return Outline(
        name=study.name,
        seed=study.seed,
        models={model.name: model.source for model in study.models},
        datasets={name: kind if kind in BENCHMARKS else None for name, kind in builtins.items()},
        detectors=_detectors(study),
        labels=[
            LabelOutline(name=x.name, method=x.kind, threshold=x.cut, encoder=study.encoder_of(x))
            for x in study.labels
        ],
        swept=study.swept,
        axes=[axis for axis in AXES if getattr(study.sweeps, axis)],
        thresholds={
            name: sorted({*cuts}) for name, cuts in study.sweeps.thresholds.items() if cuts
        },
        departures=_departures(study),
    )


def _detectors(study: Study) -> list[DetectorOutline]:
    outlines = []
    for detector in study.detectors:
        scorer = find(detector.kind)
        own = (scorer.base, scorer.own_options(detector.options))
        bases = (other.name for other in study.detectors if (other.kind, other.options) == own)
        outlines.append(
            DetectorOutline(
                name=detector.name,
                title=scorer.title if detector.name == detector.kind else detector.name,
                method=detector.kind,
                options=detector.options,
                base=next(bases, None) if scorer.coupled else None,
            )
        )
    return outlines


def _departures(study: Study) -> list[str]:
    encoders = {study.encoder_of(label) for label in study.labels} - {None, PAPER_ENCODER}
    differs = {
        "worked examples in the prompt": study.prompt.examples != 0,
        "other sampling settings": study.sampling != _PAPER_SAMPLING,
        "other questions than the first 1,000": any(
            (d.limit or study.limit) != 1000 or d.offset or d.ids for d in study.datasets
        ),
        "another encoder for the semantic label": bool(encoders),
    }
    return [what for what, present in differs.items() if present]
