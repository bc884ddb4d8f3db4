"""Describe a study for evaluation and rendering."""

from typing import Any

from secondguess.config import Detector, Sampling, Study
from secondguess.detectors.catalog import find
from secondguess.outline import PAPER_ENCODER, DetectorOutline, LabelOutline, Outline
from secondguess.planning.completing import (
    completed,
    left_out,
    prompt_of,
    sampling_of,
    swept,
    task_of,
)
from secondguess.wording import QA

AXES = ("samples", "layers", "temperature", "top_k")
_PAPER_DATA = ("nq", "triviaqa", "halueval")
_PAPER_SAMPLING = Sampling(max_new_tokens=512)


def outline_of(given: Study) -> Outline:
    study = completed(given)
    builtins = {dataset.name: dataset.source or dataset.name for dataset in study.datasets}
    return Outline(
        name=study.name,
        seed=study.seed,
        models={model.name: model.source for model in study.models},
        datasets={name: kind if kind in _PAPER_DATA else None for name, kind in builtins.items()},
        tasks={dataset.name: task_of(dataset) for dataset in study.datasets},
        places=[(model.name, dataset.name) for model, dataset in study.places],
        metric=str(study.metric),
        errors=sorted({*study.selective.error}),
        confidence=study.selective.confidence,
        left_out=left_out(given),
        detectors=[_detector(study, detector) for detector in study.detectors],
        labels=[
            LabelOutline(
                name=label.name,
                method=label.kind,
                threshold=label.cut,
                datasets=[d.name for d in study.datasets if label.suits(task_of(d))],
                encoder=study.model_of(label),
            )
            for label in study.labels
        ],
        swept=swept(study),
        axes=[axis for axis in AXES if getattr(study.sweeps, axis)],
        thresholds={
            name: sorted({*cuts}) for name, cuts in study.sweeps.thresholds.items() if cuts
        },
        departures=_departures(study),
    )


def _detector(study: Study, detector: Detector) -> DetectorOutline:
    def twin(method: str, options: dict[str, Any]) -> str | None:
        wanted = (method, options, detector.background, None)
        others = study.detectors
        return next(
            (d.name for d in others if (d.kind, d.options, d.background, d.limit) == wanted), None
        )

    scorer = find(detector.kind)
    title = scorer.title if detector.name == detector.kind else detector.name
    uncoupled = scorer.base + "-line" * scorer.detrended
    return DetectorOutline(
        name=detector.name,
        title=f"{title} (first {detector.limit})" if detector.limit else title,
        method=detector.kind,
        options=detector.options,
        base=twin(uncoupled, scorer.own_options(detector.options)) if scorer.coupled else None,
        trended=twin(detector.kind.removesuffix("-line"), detector.options)
        if scorer.detrended
        else None,
        limit=detector.limit,
    )


def _departures(study: Study) -> list[str]:
    encoders = {study.model_of(x) for x in study.labels if x.kind == "semantic"} - {PAPER_ENCODER}
    papers = [d for d in study.datasets if (d.source or d.name) in _PAPER_DATA]
    prompts = [prompt_of(study, dataset) for dataset in papers]
    differs = {
        "worked examples in the prompt": any(prompt.examples for prompt, _ in prompts),
        "another wording": any(wording != QA for _, wording in prompts),
        "other sampling settings": any(sampling_of(study, d) != _PAPER_SAMPLING for d in papers),
        "other questions than the first 1,000": any(
            (d.limit or study.limit) != 1000 or d.offset or d.ids for d in papers
        ),
        "another encoder for the semantic label": bool(encoders),
    }
    return [what for what, present in differs.items() if present]
