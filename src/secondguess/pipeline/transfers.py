"""Which detectors are trained where, and on which other datasets they are tested."""

from secondguess.config import Dataset, Detector, Model, Transfer
from secondguess.config.metadata import TransferMetadata
from secondguess.config.resolved import ResolvedStudy
from secondguess.detectors.catalog import WEIGHTS, find
from secondguess.errors import UserError
from secondguess.pipeline.specs import Specs
from secondguess.records import Level


def learners(study: ResolvedStudy, level: Level) -> list[Detector]:
    """Return the detectors that the study itself trains."""
    return [
        detector
        for detector in (study.claim_settings.detectors if level == "claim" else study.detectors)
        if find(detector.kind, detector.path, level=level).method.learner
        and WEIGHTS not in detector.options
    ]


def has_claim_labels(study: ResolvedStudy, model: Model, dataset: Dataset) -> bool:
    """Tell whether the dataset, a judge or marked spans label the claims of a model's answers."""
    is_judged = dataset.has_claims or bool(study.claim_settings.judge)
    return is_judged or Specs(study).has_spans(model.name, dataset)


def is_labelled(study: ResolvedStudy, dataset: Dataset, level: Level) -> bool:
    if level == "claim":
        return all(has_claim_labels(study, model, dataset) for model in study.models_of(dataset))
    return bool(study.settings[dataset.name].labels)


def transfers_of(study: ResolvedStudy) -> list[TransferMetadata]:
    """List the transfer tests, and refuse detectors that would have nothing to learn from."""
    found = []
    levels: dict[Level, list[tuple[Model, Dataset]]] = {
        "answer": study.answer_pairs,
        "claim": study.claim_pairs,
    }
    wanted = study.transfer or [Transfer(train=dataset.name) for dataset in study.datasets]
    for level, pairs in levels.items():
        if not (trained := learners(study, level)):
            continue
        for _, dataset in pairs:
            if not is_labelled(study, dataset, level):
                remedy = "Name a `claims.judge`" if level == "claim" else "Add references"
                raise UserError(
                    f"detectors: {trained[0].name} learns from labels, and {dataset.name} has "
                    f"none. {remedy}, or give it the `{WEIGHTS}` of one that is trained."
                )
        for model in study.models:
            names = [dataset.name for own, dataset in pairs if own.name == model.name]
            for one in wanted:
                tests = [n for n in one.test or names if n in names and n != one.train]
                if one.train in names and tests:
                    found.append(
                        TransferMetadata(
                            model=model.name, train=one.train, tests=tests, level=level
                        )
                    )
    for one in study.transfer or []:
        reached = {name for t in found if t.train == one.train for name in [t.train, *t.tests]}
        for name in {one.train, *(one.test or [])} - reached:
            raise UserError(
                f"transfer: no detector that is trained on {one.train} can score {name}. That "
                "takes one model for both, and a trained detector of their answers or claims."
            )
    return found
