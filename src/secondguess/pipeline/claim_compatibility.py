"""Which claim detectors a study's models can serve."""

from secondguess.config import ClaimSettings, Detector, Study
from secondguess.detectors.catalog import find
from secondguess.detectors.registry import CLAIM_METHODS
from secondguess.errors import UserError
from secondguess.pipeline.compatibility import (
    check_options,
    has_tagger,
    lacking,
    scorer_for,
    with_msp,
)


def _claim_obstacle(study: Study, detector: Detector) -> str | None:
    for model, dataset in study.claim_pairs:
        if lack := lacking(model, detector, level="claim"):
            return lack
        key, drawn = (
            ("claims", study.claim_settings) if dataset.has_claims else ("sampling", study.sampling)
        )
        if scorer_for(model, detector, level="claim").samples > drawn.samples:
            return f"it needs samples. Raise `{key}.samples`."
    return None


def checked_claims(study: Study) -> ClaimSettings | None:
    """Spell out the claim detectors. `all` are those that need no labels and can be served."""
    settings = study.claim_settings
    detectors: dict[str, Detector] = {}
    if not study.claim_pairs:
        return study.claims
    for model, dataset in study.claim_pairs:
        if dataset.has_claims and (not model.is_local or model.answers):
            raise UserError(
                f"datasets: {dataset.name} brings its own answers, which only a local model can "
                f"read, and {model.name} is none. Leave it out of that model's `datasets`."
            )
    every = [Detector(name=name) for name, method in CLAIM_METHODS.items() if not method.learner]
    for detector in settings.detectors:
        if detector.kind == "all" or "detectors" not in settings.model_fields_set:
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
    if all(detector.limit for detector in chosen):
        raise UserError(
            "claims.detectors: without log-probabilities only `selfcheck-nli` works. List it, "
            "without a `limit`."
        )
    return settings.model_copy(update={"detectors": chosen})
