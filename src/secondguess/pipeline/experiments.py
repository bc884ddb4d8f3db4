"""Which of a study's detectors are its baselines, and which each sweep applies to."""

from collections.abc import Sequence

from secondguess.config import Detector
from secondguess.config.grids import chosen_name, grids_of
from secondguess.config.resolved import ResolvedStudy
from secondguess.detectors.catalog import WEIGHTS, find
from secondguess.errors import UserError, unknown

AXES = ("samples", "layers", "temperature", "top_k")


def _plain(name: str | None) -> str:
    return (name or "").lower().replace("_", "-")


def _named(study: ResolvedStudy, key: str, names: Sequence[str]) -> list[Detector]:
    """Find detectors by their names. A grid's stands for its variants, unless an entry has it."""
    found: dict[str, Detector] = {}
    detectors = study.detectors if study.answer_pairs else []
    for name in names:
        matches = (
            [d for d in detectors if d.name == name]
            or [d for d in detectors if _plain(d.name) == _plain(name)]
            or [d for d in detectors if _plain(d.variant_of) == _plain(name)]
        )
        if not detectors:
            raise UserError(f"{key}: this study scores no whole answers. Remove the key.")
        if not matches:
            why = study.left_out.get(_plain(name))
            valid = [*grids_of(detectors), *(d.name for d in detectors)]
            raise UserError(
                f"{key}: {unknown('detector', name, valid)} "
                + (f"It was left out, since {why}" if why else "It must be among `detectors`.")
            )
        if matches[0].limit:
            raise UserError(
                f"{key}: {name} scores only the first {matches[0].limit} questions. Remove its "
                "`limit`, or name another detector."
            )
        found |= {detector.name: detector for detector in matches}
    return [*found.values()]


def baselines_of(study: ResolvedStudy) -> list[str]:
    """Return their names. A grid is a rival by its variant that is chosen on other questions."""
    grids = {_plain(chosen_name(grid)): own for grid, own in grids_of(study.detectors).items()}
    found = []
    for name in study.baselines or []:
        variants = grids.get(_plain(name))
        first = _named(study, "baselines", [variants[0].name if variants else name])[0]
        is_grid = _plain(first.name) != _plain(name)
        found.append(chosen_name(str(first.variant_of)) if is_grid else first.name)
    return [*dict.fromkeys(found)]


def swept_detectors(study: ResolvedStudy, axis: str) -> list[Detector]:
    """Return the detectors that scored every question, and that an axis's setting can change."""
    listed = study.sweeps.detectors
    found: dict[str, Detector] = {}
    for d in _named(study, "sweeps.detectors", listed) if listed else study.detectors:
        scorer, options = find(d.kind, d.path), d.options
        if axis == "layers":
            applies = (
                scorer.coupled or "layer" in scorer.method.options
            ) and WEIGHTS not in options
            options.pop("layer", None)
        else:
            applies = scorer.samples > 0
        if applies and not d.limit:
            # Variants that differ only in their layer would draw the same curve.
            found.setdefault(repr((d.variant_of or d.name, d.kind, options)), d)
    return [*found.values()]
