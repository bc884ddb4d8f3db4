"""Describe a study for evaluation and rendering."""

from collections.abc import Iterator
from typing import Any

from secondguess.config import Dataset, Detector, Model, Sampling
from secondguess.config.grids import chosen_name, grids_of, varied_options
from secondguess.config.metadata import (
    PAPER_ENCODER,
    ClaimPair,
    DetectorMetadata,
    GridMetadata,
    LabelMetadata,
    StudyMetadata,
    short_name,
)
from secondguess.config.resolved import ResolvedStudy
from secondguess.data.claim_sets import SETS
from secondguess.detectors.catalog import REASONING, find
from secondguess.pipeline.experiments import AXES, baselines_of, swept_detectors
from secondguess.pipeline.picking import picking_labels
from secondguess.pipeline.specs import Specs
from secondguess.pipeline.transfers import has_claim_labels, learners, transfers_of
from secondguess.records import Level
from secondguess.tasks.qa import FREE, QA

_PAPER_DATA = ("nq", "triviaqa", "halueval")
_PAPER_SAMPLING = Sampling(max_new_tokens=512)


def metadata_of(study: ResolvedStudy) -> StudyMetadata:
    labels = {name: settings.labels for name, settings in study.settings.items()}
    datasets = [dataset for dataset in study.datasets if labels[dataset.name]]
    places = [(model.name, dataset.name) for model, dataset in study.answer_pairs]
    labelled = [place for place in places if labels[place[1]]]
    return StudyMetadata(
        name=study.name,
        seed=study.seed,
        seeds=study.seeds if study.seeds and labelled else [],
        baselines=baselines_of(study),
        grids=[_grid(study, *grid) for grid in grids_of(study.detectors).items()],
        models={
            model.name: model.name if model.answers else model.source
            for model in study.models
            if model.name in dict(labelled)
        },
        own_names=[model.name for model in study.models if model.path or model.answers],
        datasets={d.name: d.kind if d.kind in _PAPER_DATA else None for d in datasets},
        tasks={dataset.name: study.settings[dataset.name].task for dataset in datasets},
        places=labelled,
        unlabelled=[place for place in places if place not in labelled],
        notes=[note for model in study.models for note in _notes(study, model)],
        metric=str(study.metric),
        unanswered=study.unanswered,
        errors=sorted({*study.selective.error}),
        confidence=study.selective.confidence,
        goal=study.selective.goal,
        left_out=study.left_out,
        detectors=[_detector(study, detector) for detector in study.detectors],
        labels=[
            LabelMetadata(
                name=label.name,
                method=label.kind,
                threshold=label.cut,
                datasets=[name for name, own in labels.items() if label in own],
                encoder=label.model,
            )
            for label in study.labels
            if any(label in own for own in labels.values())
        ],
        swept=(study.sweeps.model or "", study.sweeps.dataset or "", study.sweeps.label or ""),
        axes=[
            axis for axis in AXES if getattr(study.sweeps, axis) and swept_detectors(study, axis)
        ],
        thresholds={
            name: sorted({*cuts}) for name, cuts in study.sweeps.thresholds.items() if cuts
        },
        departures=_departures(study),
        claim_pairs=[_claim_place(study, *place) for place in study.claim_pairs],
        claim_detectors=[
            _detector(study, detector, level="claim")
            for detector in (study.claim_settings.detectors if study.claim_pairs else [])
        ],
        picking=[*picking_labels(study)],
        transfers=transfers_of(study),
    )


def _claim_place(study: ResolvedStudy, model: Model, dataset: Dataset) -> ClaimPair:
    settings, unit = study.claim_settings, Specs(study).split(dataset).unit
    if given := SETS.get(dataset.kind):
        wording = study.settings[dataset.name].template
        prompt = given.prompt
        if wording != FREE:
            prompt += f", in the template '{wording.template}' after '{wording.instruction}'"
        note = f"labelled by people. {short_name(model.source)} did not write these texts. "
        note += f"It read them after {prompt}."
        if given.is_written_by(model):
            note = "labelled by people. The texts and their samples came with the dataset."
    else:
        note = (
            f"the claims were extracted by {short_name(settings.extractor.source)}, and "
            if settings.extractor
            else ""
        )
        if Specs(study).has_spans(model.name, dataset):
            note += "labelled by the dataset's spans: a claim that touches one is wrong."
        elif settings.judge:
            note += f"model-labelled by {short_name(settings.judge.source)}."
        else:
            note += "not labelled."
    labelled = has_claim_labels(study, model, dataset)
    return ClaimPair(
        model=model.name, dataset=dataset.name, unit=unit, note=note, labelled=labelled
    )


def _grid_title(name: str, variant: Detector, level: Level = "answer") -> str:
    is_own_name = name.replace("_", "-") != variant.kind
    return name if is_own_name else find(variant.kind, variant.path, level=level).title


def _grid(study: ResolvedStudy, name: str, variants: list[Detector]) -> GridMetadata:
    described, title = [_detector(study, one) for one in variants], _grid_title(name, variants[0])
    first, limit = described[0], variants[0].limit
    chosen = DetectorMetadata(
        name=chosen_name(name),
        title=f"{title} (chosen) (first {limit})" if limit else f"{title} (chosen)",
        method=chosen_name(variants[0].kind),
        summary="For each fifth of the questions, the variant that does best on the others.",
        base=first.base if all(one.base == first.base for one in described) else None,
        trended=first.trended if all(one.trended == first.trended for one in described) else None,
        limit=limit,
        own=any(one.own for one in described),
        trained=any(one.trained for one in described),
        reads_samples=any(one.reads_samples for one in described),
    )
    return GridMetadata(name=name, title=title, variants=[d.name for d in variants], chosen=chosen)


def _detector(
    study: ResolvedStudy, detector: Detector, level: Level = "answer"
) -> DetectorMetadata:
    def twin(method: str, options: dict[str, Any]) -> str | None:
        wanted = (method, detector.background, None)
        others = (d for d in study.detectors if (d.kind, d.background, d.limit) == wanted)
        return next((d.name for d in others if completed(d.options) == completed(options)), None)

    def completed(options: dict[str, Any]) -> dict[str, Any]:
        return ({REASONING: False} if scorer.can_read_reasoning else {}) | options

    scorer = find(detector.kind, detector.path, level=level)
    is_built_in_name = detector.method in (None, detector.name, f"{detector.name}-v1")
    title = scorer.title if is_built_in_name else detector.name
    varied = {}
    if grid := detector.variant_of:
        listed = study.claim_settings.detectors if level == "claim" else study.detectors
        variants = grids_of(listed)[grid]
        each = [varied_options(one, variants) for one in variants]
        varied = varied_options(detector, variants)
        if varied and each.count(varied) == 1:
            settings = ", ".join(f"{option}={value}" for option, value in varied.items())
            title = f"{_grid_title(grid, detector, level)} ({settings})"
    if scorer.method.learner == "uhead" and {"width", "context"} & detector.options.keys():
        title += " (variant)"
    uncoupled = f"{scorer.base}-line" if scorer.detrended else scorer.base
    return DetectorMetadata(
        name=detector.name,
        title=f"{title} (first {detector.limit})" if detector.limit else title,
        method=detector.kind,
        summary=scorer.summary,
        options=detector.options,
        base=twin(uncoupled, scorer.own_options(detector.options)) if scorer.coupled else None,
        trended=twin(detector.kind.removesuffix("-line"), detector.options)
        if scorer.detrended
        else None,
        limit=detector.limit,
        trained=detector in learners(study, level),
        reads_samples=bool(scorer.samples),
        own=bool(detector.path),
        variant_of=grid,
        varied=varied,
    )


def _notes(study: ResolvedStudy, model: Model) -> Iterator[str]:
    """Say what a reader must know of answers that are not a local model's own."""
    reader = short_name(model.source)
    if model.adapter:
        reader += f" with the adapter {short_name(model.adapter)}"
        if not model.answers:
            yield f"{short_name(model.name)} is {reader}."
    if model.answers and model.is_local:
        drew = "" if model.samples else ", and drew the samples"
        yield f"{reader} read the answers of {model.name} under this study's prompt{drew}."
    elif model.answers:
        drew = f"{reader} drew the samples" if model.endpoint else "no model read them"
        yield f"The answers of {model.name} are from a file, and {drew}. Length is in words."
    if not model.is_local and any(find(d.kind, d.path).coupled for d in study.detectors):
        yield f"For {model.name}, coupling uses the black-box AIC of sentence embeddings."
    if model.endpoint and model.endpoint.is_strict:
        yield f"{model.name} sampled without top-k and the repetition penalty."


def _departures(study: ResolvedStudy) -> list[str]:
    encoders = {x.model for x in study.labels if x.kind == "semantic"} - {PAPER_ENCODER}
    papers = [d for d in study.datasets if d.kind in _PAPER_DATA]
    settings = [study.settings[dataset.name] for dataset in papers]
    differs = {
        "worked examples in the prompt": any(own.examples for own in settings),
        "another wording": any(own.template != QA for own in settings),
        "other sampling settings": any(own.sampling != _PAPER_SAMPLING for own in settings),
        "other questions than the first 1,000": any(
            (d.limit or study.limit) != 1000 or d.offset or d.ids for d in papers
        ),
        "an adapter on a model": any(model.adapter for model in study.models),
        "another encoder for the semantic label": bool(encoders),
    }
    return [what for what, present in differs.items() if present]
