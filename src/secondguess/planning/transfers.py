"""Which detectors are trained where, and on which other datasets they are tested."""

from secondguess.config import Dataset, Detector, Study, Transfer
from secondguess.detectors.catalog import WEIGHTS, find
from secondguess.errors import UserError
from secondguess.outline import TransferOutline
from secondguess.planning.completing import labels_of


def learners(study: Study, of_claims: bool) -> list[Detector]:
    """The detectors that the study itself trains."""
    return [
        detector
        for detector in (study.claim_settings.detectors if of_claims else study.detectors)
        if find(detector.kind, detector.path, of_claims=of_claims).method.learner
        and WEIGHTS not in detector.options
    ]


def is_labelled(study: Study, dataset: Dataset, of_claims: bool) -> bool:
    if of_claims:
        return dataset.has_claims or bool(study.claim_settings.judge)
    return bool(labels_of(study, dataset))


def transfers_of(study: Study) -> list[TransferOutline]:
    """Of a completed study. It refuses detectors that would have nothing to learn from."""
    found = []
    wanted = study.transfer or [Transfer(train=dataset.name) for dataset in study.datasets]
    for of_claims, places in ((False, study.places), (True, study.claim_places)):
        trained = learners(study, of_claims)
        for _, dataset in places * bool(trained):
            if not is_labelled(study, dataset, of_claims):
                remedy = "Name a `claims.judge`" if of_claims else "Add references"
                raise UserError(
                    f"detectors: {trained[0].name} learns from labels, and {dataset.name} has "
                    f"none. {remedy}, or give it the `{WEIGHTS}` of one that is trained."
                )
        for model in study.models * bool(trained):
            names = [dataset.name for own, dataset in places if own.name == model.name]
            for one in wanted:
                tests = [n for n in one.test or names if n in names and n != one.train]
                if one.train in names and tests:
                    found.append(
                        TransferOutline(
                            model=model.name, train=one.train, tests=tests, of_claims=of_claims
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
