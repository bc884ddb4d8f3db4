"""Which claim detectors a study's models can serve."""

import logging

from secondguess.config import ClaimSettings, Detector, Study
from secondguess.data.claim_sets import SETS
from secondguess.detectors.catalog import find
from secondguess.detectors.registry import CLAIM_METHODS
from secondguess.errors import UserError
from secondguess.pipeline.compatibility import (
    check_options,
    has_tagger,
    lacking,
    missing_helper,
    missing_part,
    scorer_for,
    with_msp,
)
from secondguess.pipeline.settings import dataset_settings
from secondguess.tasks.registry import TASKS

log = logging.getLogger(__name__)

_BASELINE = "new-word-share"  # of claims, where there are passages and no log-probabilities


def _claim_obstacle(study: Study, detector: Detector) -> str | None:
    for model, dataset in study.claim_pairs:
        scorer = scorer_for(model, detector, level="claim")
        if lack := (
            missing_part(study, dataset, scorer)
            or lacking(model, detector, level="claim")
            or missing_helper(study, model, scorer)
        ):
            return lack
        key, drawn = (
            ("claims", study.claim_settings) if dataset.has_claims else ("sampling", study.sampling)
        )
        if scorer.samples > drawn.samples:
            return f"it needs samples. Raise `{key}.samples`."
    return None


def _checks_passages(study: Study) -> list[str]:
    """Return the study's detectors that check passages, and that can do so claim by claim."""
    return [
        detector.kind
        for detector in study.detectors
        if not detector.path
        and (method := CLAIM_METHODS.get(detector.kind))
        and method.question_part == "context"
        and not method.learner
        and not detector.limit
    ]


def _defaults(study: Study) -> list[Detector]:
    """A task's own detectors replace the usual ones. The first marks a `Checker`'s claims."""
    tasks = {dataset_settings(study, dataset).task for _, dataset in study.claim_pairs}
    own = TASKS[tasks.pop()].detectors if len(tasks) == 1 else ()
    if not any(name in CLAIM_METHODS and CLAIM_METHODS[name].question_part for name in own):
        return study.claim_settings.detectors
    # A helper that the whole answers do without is not loaded for their claims.
    names = [n for n in own if n in CLAIM_METHODS and not CLAIM_METHODS[n].signals]
    return [Detector(name=n) for n in ("word-evidence", *_checks_passages(study), *names)]


def _by_default(study: Study) -> Study:
    """Where whole answers are checked against passages, their sentences cost nothing more."""
    tasks = (TASKS[dataset_settings(study, dataset).task] for dataset in study.datasets)
    is_open = "claims" not in study.model_fields_set and _checks_passages(study)
    if is_open and all(task.prompt.has_context for task in tasks):
        return study.model_copy(update={"claims": ClaimSettings()})
    return study


def checked_claims(study: Study) -> ClaimSettings | None:
    """Spell out the claim detectors. `all` are those that need no labels and can be served."""
    study = _by_default(study)
    settings = study.claim_settings
    detectors: dict[str, Detector] = {}
    if not study.claim_pairs:
        return study.claims
    for model, dataset in study.claim_pairs:
        known = SETS.get(dataset.kind)
        if known and not known.is_written_by(model) and (not model.is_local or model.answers):
            raise UserError(
                f"datasets: {dataset.name} brings its own answers, which only a local model can "
                f"read, and {model.name} is none. Leave it out of that model's `datasets`."
                f"{known.without_a_model}"
            )
    every = [Detector(name=name) for name, method in CLAIM_METHODS.items() if not method.learner]
    is_listed = "detectors" in settings.model_fields_set
    for detector in settings.detectors if is_listed else _defaults(study):
        if detector.kind == "all" and detector.options:
            log.warning(
                "claims.detectors: `all` takes no options, so %s is ignored. List a detector "
                "again, with its own.",
                ", ".join(detector.options),
            )
        if detector.kind == "all" or not is_listed:
            for one in every if detector.kind == "all" else [detector]:
                if not _claim_obstacle(study, one) and (one.name != "focus" or has_tagger(study)):
                    detectors.setdefault(one.name, one.model_copy(update={"limit": detector.limit}))
            continue
        try:
            if why := _claim_obstacle(study, detector):
                raise UserError(why)
            check_options(find(detector.kind, level="claim"), detector)
        except UserError as error:
            raise UserError(f"claims.detectors: {detector.name}: {error}") from None
        detectors[detector.name] = detector
    chosen = [*detectors.values()]
    if not _claim_obstacle(study, Detector(name="msp")):
        chosen = with_msp(chosen)
    elif _BASELINE not in detectors and not _claim_obstacle(study, Detector(name=_BASELINE)):
        chosen.append(Detector(name=_BASELINE))
    if all(detector.limit for detector in chosen):
        raise UserError(
            "claims.detectors: without log-probabilities or passages, only `selfcheck-nli` and "
            "`selfcheck-unigram` work. List one, without a `limit`."
        )
    return settings.model_copy(update={"detectors": chosen})
