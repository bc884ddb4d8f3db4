"""This module checks each of the AIC paper's findings against a study, by a fixed rule.

Intervals are 95%, from the paired bootstrap. A point is 0.01 of AUROC.
"""

import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace

import pandas as pd

from secondguess.config.metadata import StudyMetadata
from secondguess.evaluation.bootstrap import LEVEL, Estimate, holm, mean
from secondguess.evaluation.pairs import ScoredPair
from secondguess.evaluation.sweeps import curves
from secondguess.papers.aic.correlation import correlations
from secondguess.tasks.registry import TASKS

POINT = 0.01  # the smallest change that counts as mattering
WEAK = 0.35
Curve = Mapping[float, Mapping[str, Estimate]]
Aurocs = dict[tuple[str, str, str], dict[str, Estimate]]  # by model, dataset, label and detector


@dataclass(frozen=True)
class Finding:
    claim: str  # what the paper says
    rule: str
    verdict: str = "inconclusive"
    numbers: str = "Not measured in this study."

    def judged(self, *, supported: bool, contradicted: bool, numbers: str) -> "Finding":
        verdict = "contradicted" if contradicted else "supported" if supported else "inconclusive"
        return replace(self, verdict=verdict, numbers=numbers)


def _points(estimate: Estimate) -> str:
    if math.isnan(estimate.value):
        return "undefined (too few right or wrong answers)"
    low, high = estimate.interval
    return f"{100 * estimate.value:+.1f} [{100 * low:+.1f}, {100 * high:+.1f}]"


def _gain(
    metadata: StudyMetadata, aurocs: Aurocs, coupled: list[str], model: str | None = None
) -> Estimate:
    bases = [(d.name, d.base) for d in metadata.detectors if d.name in coupled and d.base]
    cells = [estimates for key, estimates in aurocs.items() if model in (None, key[0])]
    return mean(cell[name] - cell[base] for cell in cells for name, base in bases)


def coupling_helps(metadata: StudyMetadata, aurocs: Aurocs, base: str, title: str) -> Finding:
    finding = Finding(
        f"Coupling with AIC helps {title}",
        "Supported if the mean gain over models, datasets and labels has an interval above 0 and "
        "no single cell loses significantly. Contradicted if that interval is below 0.",
    )
    name = metadata.named(f"{base}-aic")
    bases = {d.name: d.base for d in metadata.ranked if d.base}
    if name not in bases or not aurocs:
        return finding
    gain, cells = _gain(metadata, aurocs, [name]), list(aurocs.values())
    significant = []
    for cell in cells:
        adjusted = holm([(cell[a] - cell[b]).p_value for a, b in bases.items()])
        if adjusted[[*bases].index(name)] < LEVEL:
            significant.append(cell[name].value - cell[bases[name]].value)
    ups, downs = sum(gap > 0 for gap in significant), sum(gap < 0 for gap in significant)
    return finding.judged(
        supported=gain.interval[0] > 0 and downs == 0,
        contradicted=gain.interval[1] < 0,
        numbers=f"Mean gain {_points(gain)}. Of {len(cells)} cells, {ups} gain and {downs} lose "
        "significantly.",
    )


def gain_shrinks(metadata: StudyMetadata, aurocs: Aurocs, parameters: Mapping[str, int]) -> Finding:
    finding = Finding(
        "The gain shrinks as the model grows",
        "The largest model's mean gain minus the smallest's. Supported if its interval is below 0, "
        "contradicted if above.",
    )
    coupled = [d.name for d in metadata.ranked if d.base]
    by_size = sorted(filter(parameters.__getitem__, metadata.models), key=parameters.__getitem__)
    if not coupled or len({parameters[model] for model in by_size}) < 2:
        return finding
    # Only cells that are defined for every model, so that the models face the same questions.
    undefined = {key[1:] for key, cell in aurocs.items() if not cell[coupled[0]].testable}
    undefined |= {p[1:] for p in aurocs for model in by_size if (model, *p[1:]) not in aurocs}
    shared = {key: cell for key, cell in aurocs.items() if key[1:] not in undefined}
    gains = [_gain(metadata, shared, coupled, model) for model in by_size]
    change = gains[-1] - gains[0]
    each = "; ".join(
        f"{metadata.short(m)} {_points(g)}" for m, g in zip(by_size, gains, strict=True)
    )
    return finding.judged(
        supported=change.interval[1] < 0,
        contradicted=change.interval[0] > 0,
        numbers=f"Difference {_points(change)}. Gains: {each}.",
    )


def weak_correlation(estimates: list[Estimate]) -> Finding:
    finding = Finding(
        f"AIC's correlation with PPL and Energy is weak: |r| < {WEAK}",
        f"Supported if every interval lies within {WEAK} of 0. Contradicted if some |r| exceeds "
        f"{WEAK} in a one-sided test with Bonferroni's correction.",
    )
    defined = [r for r in estimates if not math.isnan(r.value)]
    if not defined:
        return finding
    excesses = [Estimate(abs(r.value) - WEAK, r.resampled) for r in defined if abs(r.value) > WEAK]
    beyond = sum(excess.p_value / 2 < LEVEL / len(defined) for excess in excesses)
    within = sum(r.interval[0] > -WEAK and r.interval[1] < WEAK for r in defined)
    values = [r.value for r in defined]
    return finding.judged(
        supported=within == len(defined),
        contradicted=beyond > 0,
        numbers=f"r runs from {min(values):+.2f} to {max(values):+.2f}. "
        f"Of {len(defined)}, {within} lie within the bound and {beyond} beyond it.",
    )


def _at(curve: Curve, *settings: float) -> Estimate:
    """Return the mean over the study's share of Figure 2's detectors, and over these settings."""
    return mean(estimate for setting in settings for estimate in curve[setting].values())


def samples_saturate(curve: Curve) -> Finding:
    finding = Finding(
        "More samples stop helping near 15",
        "Supported if the gain up to 15 samples has an interval above 0 and the gain after it one "
        "below 1 point. Contradicted if the later gain's interval is above 1 point.",
    )
    middle = min(curve, key=lambda count: abs(count - 15), default=0)
    if abs(middle - 15) > 3 or middle in (min(curve), max(curve)):
        return finding
    early = _at(curve, middle) - _at(curve, min(curve))
    late = _at(curve, max(curve)) - _at(curve, middle)
    return finding.judged(
        supported=early.interval[0] > 0 and late.interval[1] < POINT,
        contradicted=late.interval[0] > POINT,
        numbers=f"From {min(curve):g} to {middle:g} samples {_points(early)}; from {middle:g} to "
        f"{max(curve):g} {_points(late)}.",
    )


def middle_layers_best(curve: Curve) -> Finding:
    finding = Finding(
        "Middle layers are best",
        "The middle third of the layers minus the first third, and minus the last. Supported if "
        "both intervals are above 0, contradicted if either is below.",
    )
    thirds = [[x for x in curve if i < 3 * x / max(*curve, 1) <= i + 1] for i in range(3)]
    if not all(thirds):
        return finding
    first, middle, last = (_at(curve, *layers) for layers in thirds)
    gaps = (middle - first, middle - last)
    return finding.judged(
        supported=all(gap.interval[0] > 0 for gap in gaps),
        contradicted=any(gap.interval[1] < 0 for gap in gaps),
        numbers=f"Against the first third {_points(gaps[0])}; against the last {_points(gaps[1])}.",
    )


def setting_matters(curve: Curve, setting: str, *, claimed: bool) -> Finding:
    finding = Finding(
        f"{setting} {'matters' if claimed else 'does not matter'}",
        "The highest setting minus the lowest. It matters if that is at least 1 point either way "
        "and its interval excludes 0. It does not if the interval lies within 1 point of 0.",
    )
    if len(curve) < 2:
        return finding
    change = _at(curve, max(curve)) - _at(curve, min(curve))
    low, high = change.interval
    matters = abs(change.value) >= POINT and (low > 0 or high < 0)
    flat = low > -POINT and high < POINT
    return finding.judged(
        supported=matters if claimed else flat,
        contradicted=flat if claimed else matters,
        numbers=f"From {min(curve):g} to {max(curve):g}: {_points(change)}.",
    )


def findings_frame(
    metadata: StudyMetadata, pairs: list[ScoredPair], sweeps: pd.DataFrame, models: pd.DataFrame
) -> pd.DataFrame:
    figure2 = [metadata.named(method) for method in ("aic", "ppl-aic", "energy-aic")]
    swept = curves(metadata, pairs, sweeps[sweeps["detector"].isin(figure2)])
    # The paper is about answering questions, and not about rewriting texts.
    pairs = [pair for pair in pairs if not TASKS[metadata.tasks[pair.dataset]].rewrites_input]
    aurocs = {
        (pair.model, pair.dataset, label): {
            d.name: pair.auroc(d.name, pair.wrong[label]) for d in metadata.ranked
        }
        for pair in pairs
        for label in pair.labels
    }
    parameters = dict(zip(models["model"], models["parameters"], strict=True))
    bases = {"ppl": "PPL", "energy": "Energy", "ccp": "CCP"}
    findings = [
        *(coupling_helps(metadata, aurocs, base, title) for base, title in bases.items()),
        gain_shrinks(metadata, aurocs, parameters),
        weak_correlation(list(correlations(metadata, pairs).values())),
        samples_saturate(swept.get("samples", {})),
        middle_layers_best(swept.get("layers", {})),
        setting_matters(swept.get("temperature", {}), "Temperature", claimed=True),
        setting_matters(swept.get("top_k", {}), "Top-k", claimed=False),
    ]
    return pd.DataFrame(map(asdict, findings))[["claim", "verdict", "numbers", "rule"]]
