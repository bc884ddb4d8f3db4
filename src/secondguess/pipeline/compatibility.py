"""Which detectors a study's models can serve."""

from importlib.util import find_spec
from pathlib import Path

from secondguess.backends.registry import BACKENDS
from secondguess.config import Dataset, Detector, Model, Study
from secondguess.detectors.catalog import EVERY, GROUPS, WEIGHTS, Scorer, find
from secondguess.detectors.registry import QUESTION_PARTS
from secondguess.errors import UserError
from secondguess.models.architectures import attention_lack, known_config
from secondguess.pipeline.settings import dataset_settings
from secondguess.pipeline.tables_only import recalled_reasons, tables_only
from secondguess.records import Capability, Level, describe_capability
from secondguess.signals.registry import SIGNALS
from secondguess.tasks.registry import TASKS

TAGGER = "en_core_web_sm"
# They join the default detectors where some of those cannot be served.
_STAND_INS: dict[int, list[str]] = {
    Capability.TEXT: ["aic-blackbox", "lexical-similarity", "consistency", "se-discrete", "degmat"],
    Capability.LOGPROBS: ["aic-blackbox"],
}
_HELPERS = {
    "reader": "a local language model to read the answers",
    "judge": "a local or served model as its judge",
    "classifier": "a classifier that was trained for this job",
}


def scorer_for(model: Model, detector: Detector, level: Level = "answer") -> Scorer:
    blackbox = model.capability < Capability.WEIGHTS
    return find(detector.kind, detector.path, blackbox=blackbox, level=level)


def scorers_of(study: Study, model: Model, dataset: Dataset) -> list[tuple[Detector, Scorer]]:
    """Return all that scores a model's answers to a dataset, whole or claim by claim."""
    scorers = [(detector, scorer_for(model, detector)) for detector in study.detectors]
    if study.claims and (model, dataset) in study.claim_pairs:
        scorers += [(d, scorer_for(model, d, "claim")) for d in study.claims.detectors]
    return scorers


def served_at(level: int) -> list[str]:
    """Return the built-in detectors that a model below `WEIGHTS` serves, in any task."""
    scorers = {name: find(name, blackbox=True) for name in EVERY}
    return [n for n, s in scorers.items() if s.reads({}) <= level and not s.method.question_part]


def lacking(model: Model, detector: Detector, level: Level = "answer") -> str | None:
    scorer = scorer_for(model, detector, level)
    if (reads := scorer.reads(detector.options)) > model.capability:
        needed, remedy = describe_capability(reads), ""
        if model.answers and not model.endpoint:
            remedy = " Name their column in its `logprobs`, or a local model in `path`."
            if reads == Capability.WEIGHTS:
                remedy = " Name one to read its answers in `path`."
        given = describe_capability(model.capability)
        return f"it needs {needed}, and {model.name} gives only {given}.{remedy}"
    if model.backend_name == "file" and hasattr(scorer.method.function, "reads_sample_logprobs"):
        return (
            f"it needs the samples' log-probabilities, and {model.name} has only the answer's. "
            "Name a local model to read them in `path`."
        )
    is_watching = model.is_local and scorer.method.reads_attention
    if is_watching and (lack := attention_lack(known_config(model.source, model.revision))):
        return f"it reads attention weights, and {model.name} {lack}."
    if scorer.samples and not BACKENDS[model.backend_name].has_samples(model):
        return (
            f"it needs samples, and {model.name} has none. Name their columns in `samples`, or a "
            "local model to draw them in `path`."
        )
    return None


def missing_helper(study: Study, model: Model, scorer: Scorer) -> str | None:
    """Say which helper without a default a detector needs and the study does not name, if any."""
    for role in (SIGNALS[signal].role for signal in scorer.signals):
        is_own = role == "reader" and model.is_local
        if role in _HELPERS and not getattr(study.helpers, role) and not is_own:
            return f"it needs {_HELPERS[role]}. Name one in `helpers.{role}`."
    return None


def missing_part(study: Study, dataset: Dataset, scorer: Scorer) -> str | None:
    """Say what a detector needs of a question that the dataset does not give, if anything."""
    part, template = scorer.method.question_part, dataset_settings(study, dataset).template
    if part == "context" and not template.has_context:
        remedy = "If it has some, give it `task: grounded`."
    elif part == "choices" and not TASKS[template.task].has_choices:
        remedy = "If it has some, give it `task: multiple-choice`."
    else:
        return None
    return (
        f"it needs {QUESTION_PARTS[part]}, and none are read of {dataset.name}. {remedy} Otherwise "
        "move that dataset to a study of its own."
    )


def obstacle(study: Study, detector: Detector) -> str | None:
    """Say why the study cannot serve a detector, if it cannot."""
    for model, _ in study.answer_pairs:
        if lack := lacking(model, detector):
            return lack
    scorer = find(detector.kind, detector.path)
    for _, dataset in study.answer_pairs:
        if lack := missing_part(study, dataset, scorer):
            return lack
    for model, _ in study.answer_pairs:
        if lack := missing_helper(study, model, scorer):
            return lack
    if scorer.samples > study.sampling.samples:
        return f"it needs `sampling.samples` of at least {scorer.samples}."
    if scorer.method.background == "required":
        for model, dataset in study.answer_pairs:
            if not study.background(detector, model, dataset):
                return (
                    f"it needs a background corpus for {dataset.name}: another of the model's "
                    "`datasets`. Add one."
                )
    return None


def check(study: Study, detector: Detector) -> None:
    try:
        if why := obstacle(study, detector):
            if any(lacking(model, detector) for model in study.models):
                working = [name for name in EVERY if not obstacle(study, Detector(name=name))]
                why += f"\nThese work here: {', '.join(working)}."
            raise UserError(why)
        for model in study.models:
            check_options(scorer_for(model, detector), detector)
    except UserError as error:
        raise UserError(f"detectors: {detector.name}: {error}") from None


def check_options(scorer: Scorer, detector: Detector) -> None:
    if scorer.method.learner and detector.path and WEIGHTS in detector.options:
        raise UserError(
            f"your own estimator takes no `{WEIGHTS}`, and has no option of that name. To use it "
            "on other datasets, list them in this study. In a program, use `Checker.from_study`."
        )
    scorer.bind(detector.options)
    if detector.kind == "column" and not detector.path and not detector.column:
        raise UserError("say which column holds the score, as in `{column: confidence}`.")
    if detector.background and not scorer.method.background:
        raise UserError("it reads no background corpus. Remove `background`.")
    if scorer.method.learner and WEIGHTS in detector.options:
        if len(detector.options) > 1:
            raise UserError(f"the file in `{WEIGHTS}` has its own options. Remove the others.")
        if not Path(path := str(detector.options[WEIGHTS])).expanduser().is_file():
            raise UserError(f"there is no file {path}. Name one in results/NAME/detectors/.")


def with_msp(detectors: list[Detector]) -> list[Detector]:
    """Add `msp`, which trained detectors and those of claims are measured against."""
    if any(d.kind == "msp" and not d.limit for d in detectors):
        return detectors
    taken = any(detector.name == "msp" for detector in detectors)
    return [*detectors, Detector(name="plain-msp", method="msp") if taken else Detector(name="msp")]


def has_tagger(study: Study) -> bool:
    return bool(study.helpers.tagger or find_spec(TAGGER))


def _members(detector: Detector) -> tuple[str, ...]:
    return () if detector.path else GROUPS.get(detector.kind, ())


def _unserved(study: Study) -> dict[str, str]:
    listed = {detector.name for detector in study.detectors}
    names = {name: None for detector in study.detectors for name in _members(detector)}
    reasons = {name: obstacle(study, Detector(name=name)) for name in names}
    if names and not reasons["focus"] and not has_tagger(study):
        reasons["focus"] = "it needs a tagger. Run `make tagger`, or set `helpers.tagger`."
    if tables_only():
        reasons = recalled_reasons(study, reasons)
    return {name: why for name, why in reasons.items() if why and name not in listed}


def left_out(study: Study) -> dict[str, str]:
    """Return the detectors that `all` passes over, each with the reason.

    Nobody expects those of another task, so they go without mention.
    """
    datasets = [dataset for _, dataset in study.answer_pairs]
    return {
        name: why
        for name, why in _unserved(study).items()
        if not datasets or not all(missing_part(study, one, find(name)) for one in datasets)
    }


def _defaults(study: Study) -> list[Detector]:
    tasks = {dataset_settings(study, dataset).task for _, dataset in study.answer_pairs}
    level = min(model.capability for model in study.models)
    if len(tasks) == 1 and (own := TASKS[tasks.pop()].detectors):
        return [d for name in own if not obstacle(study, d := Detector(name=name))]
    if level == Capability.WEIGHTS:
        return study.detectors
    level = min(level, Capability.LOGPROBS)  # many servers give no more
    wanted = [*study.detectors, *(Detector(name=name) for name in _STAND_INS[level])]
    return [d for d in wanted if d.name in served_at(level) and not obstacle(study, d)]


def _with_path(study: Study, detector: Detector) -> Detector:
    """`mine-aic` is in the file that another entry names for `mine`."""

    def base(entry: Detector) -> str:
        return entry.kind.replace("_", "-").removesuffix("-line").removesuffix("-aic")

    paths = (d.path for d in (detector, *study.detectors) if d.path and base(d) == base(detector))
    return detector.model_copy(update={"path": next(paths, None)})


def chosen_detectors(study: Study) -> list[Detector]:
    """Return the study's detectors, with the default or `all` spelt out."""
    if "detectors" not in study.model_fields_set:
        return _defaults(study)
    listed = {detector.name: _with_path(study, detector) for detector in study.detectors}
    skipped = _unserved(study)
    detectors: dict[str, Detector] = {}
    for detector in listed.values():
        if not (members := _members(detector)):
            detectors[detector.name] = detector
        elif detector.model_dump(exclude_none=True) != {"name": detector.kind}:
            raise UserError(
                f"detectors: `{detector.kind}` takes no options. List a detector again, with "
                "its own."
            )
        else:
            detectors |= {n: listed.get(n, Detector(name=n)) for n in members if n not in skipped}
    if all(detector.limit for detector in detectors.values()):
        raise UserError("detectors: every one has a `limit`. Move it to the study's own `limit`.")
    return [*detectors.values()]
