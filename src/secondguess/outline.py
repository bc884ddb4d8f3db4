"""A study as evaluation and rendering see it: its names, and what each one stands for."""

from typing import Any

from secondguess.jobspec import Spec

PAPER_ENCODER = "sentence-transformers/nli-roberta-large"


class DetectorOutline(Spec):
    name: str
    title: str
    method: str
    options: dict[str, Any] = {}
    base: str | None = None  # for a coupled detector, the study's same detector without AIC


class LabelOutline(Spec):
    name: str
    method: str
    threshold: float
    encoder: str | None = None


class Outline(Spec):
    name: str
    seed: int = 0
    models: dict[str, str]  # name: Hub id or folder
    datasets: dict[str, str | None]  # name: which of the paper's benchmarks it is, if any
    detectors: list[DetectorOutline]
    labels: list[LabelOutline]
    swept: tuple[str, str, str]  # model, dataset and label
    axes: list[str] = []  # of Figure 2
    thresholds: dict[str, list[float]] = {}  # of Table 4, by label
    departures: list[str] = []  # from the paper's protocol

    def named(self, method: str) -> str | None:
        """The study's first detector with this method."""
        return next((d.name for d in self.detectors if d.method == method), None)

    def title(self, detector: str) -> str:
        return next(d.title for d in self.detectors if d.name == detector)

    def label(self, name: str) -> LabelOutline:
        return next(label for label in self.labels if label.name == name)

    def short(self, model: str) -> str:
        """A model's name without its owner or folder, if that still tells it from the others."""
        last = {name: name.rstrip("/").rpartition("/")[2] for name in self.models}
        return last[model] if len(set(last.values())) == len(last) else model

    @property
    def correlated(self) -> list[str]:
        """The detectors that Figure 3 sets against AIC."""
        found = [name for method in ("ppl", "energy") if (name := self.named(method))]
        return found if self.named("aic") else []

    @property
    def featured(self) -> str:
        """The detector whose label-free threshold is drawn."""
        return self.named("ppl-aic") or self.named("msp") or self.detectors[-1].name

    @property
    def tables(self) -> list[str]:
        coupled = any(detector.base for detector in self.detectors)
        wanted = {
            "table3": True,
            "ranking": True,
            "gains": coupled,
            "table4": bool(self.thresholds),
            "thresholds": True,
            "claims": coupled or bool(self.correlated or self.axes),
            "published": any(self.datasets.values()),
        }
        return [name for name, present in wanted.items() if present]

    @property
    def figures(self) -> list[str]:
        wanted = {
            "auroc": True,
            "figure2": bool(self.axes),
            "figure3": bool(self.correlated),
            "threshold": True,
            "plane": bool(self.correlated),
        }
        return [name for name, present in wanted.items() if present]
