"""Check a study whole, and fill in every default. This is where planning reads users' files."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from secondguess.config import Dataset, Detector, Label, Study, Sweeps, parse_study
from secondguess.config.resolved import DatasetSettings, ResolvedStudy, Slice
from secondguess.data.ragtruth import RAGTRUTH
from secondguess.detectors.catalog import WEIGHTS, find
from secondguess.errors import UserError
from secondguess.labels.plugins import find_label
from secondguess.labels.registry import LABELLERS
from secondguess.models.architectures import check_needs, known_config
from secondguess.pipeline import compatibility
from secondguess.pipeline.claim_compatibility import checked_claims
from secondguess.pipeline.corrections import model_code
from secondguess.pipeline.passages import check_passages
from secondguess.pipeline.plugins import check_imports
from secondguess.pipeline.settings import dataset_settings
from secondguess.pipeline.slicing import read_slices
from secondguess.pipeline.tables_only import tables_only, unread_slices, with_unread_models
from secondguess.storage.fingerprints import (
    files_fingerprint,
    fingerprint_if_folder,
)
from secondguess.storage.scripts import script_fingerprint
from secondguess.tasks.registry import TASKS


def _labels(study: Study, tasks: list[str]) -> list[Label]:
    judged = [model for model in study.models if model.correct or model.wrong]
    listed = any(LABELLERS[label.kind].reads_column for label in study.labels)
    by_default = "labels" not in study.model_fields_set
    if listed and not judged:
        raise UserError(
            "labels: `given` reads a column. Name it in a model's `correct` or `wrong`."
        )
    for dataset in study.datasets if listed or by_default else []:
        models = study.models_of(dataset)
        if 0 < len(others := [m for m in models if m not in judged]) < len(models):
            raise UserError(
                f"labels: `given` needs `correct` or `wrong` for every model of {dataset.name}, "
                f"and {others[0].name} has neither. Add it, or list `labels` without `given`."
            )
    labels = {label.name: label for label in study.labels}
    if by_default:
        first = {"given": Label(name="given")} if judged else {}
        for name in (name for task in tasks for name in TASKS[task].labels if name not in labels):
            first[name] = Label(name=name, tasks=[t for t in tasks if name in TASKS[t].labels])
        if whole := [task for task in tasks if not TASKS[task].final_answer]:
            limited = {} if whole == tasks else {"tasks": whole}
            first |= {name: label.model_copy(update=limited) for name, label in labels.items()}
        labels = first
    return [
        label.model_copy(update={"threshold": label.cut, "model": study.model_of(label)})
        for label in labels.values()
    ]


def _labels_for(study: Study, dataset: Dataset, task: str, labels: list[Label]) -> list[Label]:
    if dataset.has_claims:
        return []
    referenced = dataset.columns.references != [] and dataset.kind not in RAGTRUTH
    judged = all(model.correct or model.wrong for model in study.models_of(dataset))

    def has_inputs(label: Label) -> bool:
        if label.path:
            return referenced or not find_label(label.kind, label.path).reads("references")
        return judged if LABELLERS[label.kind].reads_column else referenced

    labels = [label for label in labels if label.suits(task) and has_inputs(label)]
    if referenced and not labels:
        raise UserError(
            f"labels: none of them is for the task of {dataset.name}, {task}. Add `rouge` or "
            "`chrf`, or list that task in a label's `tasks`."
        )
    return labels


def _detectors(study: Study) -> list[Detector]:
    if not study.answer_pairs:
        return [Detector(name="msp")]
    detectors = compatibility.chosen_detectors(study)
    for detector in detectors:
        compatibility.check(study, detector)
    learns = any(find(d.kind, d.path).method.learner for d in detectors)
    has_msp = not compatibility.obstacle(study, Detector(name="msp"))
    if learns and has_msp and len(study.answer_pairs) > 1:
        return compatibility.with_msp(detectors)
    return detectors


def _sweeps(study: Study, settings: dict[str, DatasetSettings]) -> Sweeps:
    """Fill in the model, the dataset and the label that the sweeps and the figures use."""
    sweeps = study.sweeps
    if not study.answer_pairs and sweeps == Sweeps():
        return sweeps
    pairs = [
        (model, dataset)
        for model, dataset in study.answer_pairs
        if sweeps.model in (None, model.name) and sweeps.dataset in (None, dataset.name)
    ]
    if not pairs:
        raise UserError(f"sweeps: {sweeps.model} does not answer {sweeps.dataset}. Change either.")
    model, dataset = min(pairs, key=lambda pair: not settings[pair[1].name].labels)
    labels = settings[dataset.name].labels
    axes = sweeps.samples or sweeps.layers or sweeps.temperature or sweeps.top_k
    if not labels and (axes or sweeps.thresholds or sweeps.label):
        raise UserError(f"sweeps: {dataset.name} has no references. Choose another `dataset`.")
    if axes and (not model.is_local or model.answers):
        raise UserError(
            f"sweeps: they need a local model's own answers, and {model.name} is none. Choose "
            "another `model`, or keep only `thresholds`."
        )
    for name in {sweeps.label, *sweeps.thresholds} - {None, *(label.name for label in labels)}:
        raise UserError(f"sweeps: the label {name} is not for {dataset.name}. Change either.")
    names = [x.name for x in labels if x.kind in {"given", "semantic"}] + [x.name for x in labels]
    label = sweeps.label or next(iter(names), None)
    return sweeps.model_copy(update={"model": model.name, "dataset": dataset.name, "label": label})


def _with_fingerprints(study: ResolvedStudy) -> ResolvedStudy:
    claims, helpers = study.claim_settings, study.helpers
    asked = (*study.models, claims.extractor, claims.judge, helpers.reader, helpers.judge)
    models = [model for model in asked if model and model.is_local]
    sources = [helpers.nli, helpers.similarity, helpers.embedding, helpers.tagger]
    sources += [*(model.source for model in models), *(label.model for label in study.labels)]
    sources += [model.adapter for model in models]
    sources += [helpers.classifier.name] if helpers.classifier else []
    found = {source: fingerprint_if_folder(source) for source in set(sources) if source}
    for detector in [*study.detectors, *claims.detectors]:
        if detector.path:
            found[detector.path] = script_fingerprint(Path(detector.path).expanduser())
        elif file := detector.options.get(WEIGHTS):
            found[file] = files_fingerprint([Path(file).expanduser()])
    for path in filter(None, (label.path for label in study.labels)):
        found[path] = script_fingerprint(Path(path).expanduser())
    for ids in filter(None, (dataset.ids for dataset in study.datasets)):
        if (listed := Path(ids).expanduser()).is_file():  # A deployment may leave it behind.
            found[ids] = files_fingerprint([listed])
    code = {
        model.source: model_code(Path(model.source).expanduser(), fingerprint)
        for model in models
        if model.trust_remote_code and (fingerprint := found[model.source])
    }
    return study.model_copy(update={"fingerprints": found, "model_code": code})


def resolve(config: Any, *, read_datasets: bool = True) -> ResolvedStudy:
    """Without `read_datasets`, the result serves `Checker` but cannot be planned."""
    study = parse_study(config)
    settings = {dataset.name: dataset_settings(study, dataset) for dataset in study.datasets}
    slices: dict[tuple[str, str], Slice] = {}
    if read_datasets:
        study, slices = unread_slices(study) if tables_only() else read_slices(study, settings)
    # Only now is it known what the files hold, such as images, options or conversations.
    settings = {dataset.name: dataset_settings(study, dataset) for dataset in study.datasets}
    detectors = _detectors(study)
    check_passages(study, detectors, slices)
    if not tables_only():
        check_imports(study)
    for model, dataset in study.answer_pairs:
        found = slices.get((model.name, dataset.name))
        if model.is_local and found and found.has_images:
            check_needs(model.name, known_config(model.source, model.revision), [], True)
        if not model.is_local and settings[dataset.name].sampling.adaptive:
            raise UserError(
                f"sampling: `adaptive` needs a local model, and {model.name} is none. Remove it, "
                "and lower `samples` to save tokens."
            )
    tasks = [*dict.fromkeys(own.task for own in settings.values())]
    labels = _labels(study, tasks)
    for dataset in study.datasets:
        own = _labels_for(study, dataset, settings[dataset.name].task, labels)
        settings[dataset.name] = replace(settings[dataset.name], labels=tuple(own))
    metrics = {TASKS[task].metric for task in tasks}
    filled: dict[str, Any] = dict(study) | {
        "detectors": detectors,
        "labels": labels,
        "metric": study.metric or (metrics.pop() if len(metrics) == 1 else "prr"),
        "claims": checked_claims(study.model_copy(update={"detectors": detectors})),
        "sweeps": _sweeps(study, settings),
        "settings": settings,
        "slices": slices,
        "left_out": compatibility.left_out(study),
    }
    resolved = _with_fingerprints(ResolvedStudy.model_construct(**filled))
    return with_unread_models(resolved) if tables_only() else resolved
