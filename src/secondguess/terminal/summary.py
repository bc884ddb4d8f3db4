"""What a run says first and last: its plan, and its verdict with the table and the paths."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from secondguess.config.resolved import ResolvedStudy
from secondguess.terminal.text import folded, wrapped

_MOST_NAMES = 16


def _listed(names: Iterable[str]) -> str:
    listed = [*dict.fromkeys(names)]
    if len(listed) > _MOST_NAMES + 1:
        return f"{', '.join(listed[:_MOST_NAMES])} and {len(listed) - _MOST_NAMES} more"
    return ", ".join(listed)


def plan_text(study: ResolvedStudy) -> str:
    def sized(name: str) -> str:
        count = max((s.count for (_, own), s in study.slices.items() if own == name), default=0)
        return f"{name} ({count:,} question{'s' * (count != 1)})"

    rows = {
        "Study": study.name,
        "Models": _listed(model.name for model in study.models),
        "Datasets": _listed(sized(dataset.name) for dataset in study.datasets),
    }
    if study.answer_pairs:
        labels = (label.name for own in study.settings.values() for label in own.labels)
        rows["Detectors"] = _listed(detector.name for detector in study.detectors)
        rows["Labels"] = _listed(labels) or "none, so the detectors cannot be compared"
    if study.claim_pairs:
        rows["Claims"] = _listed(detector.name for detector in study.claim_settings.detectors)
    return "\n".join(f"{title + ':':12}{text}" for title, text in rows.items())


def results_text(
    verdict: Path,
    table: Path,
    places: Mapping[str, str],
    width: int | None,
    layout: Path | None = None,
) -> str:
    """Return whichever of the three files exist, and then the places by their titles."""
    parts = []
    if verdict.exists():
        parts.append(wrapped(verdict.read_text(encoding="utf-8").strip(), width))
    if table.exists():
        parts += (folded(one, width) for one in table.read_text(encoding="utf-8").split("\n\n"))
    if layout and layout.exists():
        notices = layout.read_text(encoding="utf-8").splitlines()
        parts.append(wrapped("\n".join(f"Warning: {notice}" for notice in notices), width))
    parts.append("\n".join(f"{title + ':':20}{place}" for title, place in places.items()))
    return "\n\n".join(filter(None, parts))
