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
    trended: str | None = None  # likewise, without LINE
    limit: int | None = None
    trained: bool = False  # by the study itself


class ClaimPlace(Spec):
    model: str
    dataset: str
    unit: str
    note: str  # who wrote the texts and the labels


class TransferOutline(Spec):
    model: str
    train: str
    tests: list[str]
    of_claims: bool

    @property
    def level(self) -> str:
        return "claim" if self.of_claims else "answer"


class LabelOutline(Spec):
    name: str
    method: str
    threshold: float
    datasets: list[str]  # that it labels
    encoder: str | None = None  # or whichever model it uses


class Outline(Spec):
    """Its models, datasets and places are those that have labels. `unlabelled` has the others."""

    name: str
    seed: int = 0
    models: dict[str, str]  # name: Hub id or folder
    datasets: dict[str, str | None]  # name: which of the paper's benchmarks it is, if any
    tasks: dict[str, str]  # by dataset
    places: list[tuple[str, str]]  # each model, with the datasets that it answered
    unlabelled: list[tuple[str, str]] = []
    notes: list[str] = []  # on where the answers came from
    metric: str  # of the ranking
    errors: list[float]  # the targets of selective generation
    confidence: float
    left_out: dict[str, str]  # why `all` passed over a detector
    detectors: list[DetectorOutline]
    labels: list[LabelOutline]
    swept: tuple[str, str, str]  # model, dataset and label, which is empty if there is none
    axes: list[str] = []  # of Figure 2
    thresholds: dict[str, list[float]] = {}  # of Table 4, by label
    departures: list[str] = []  # from the paper's protocol
    claim_places: list[ClaimPlace] = []
    claim_detectors: list[DetectorOutline] = []
    transfers: list[TransferOutline] = []

    def transferred(self, transfer: TransferOutline) -> list[DetectorOutline]:
        """`msp`, and the trained detectors."""
        listed = self.claim_detectors if transfer.of_claims else self.detectors
        msp = next(d for d in listed if d.method == "msp" and not d.limit)
        return [msp, *(detector for detector in listed if detector.trained)]

    @property
    def ranked(self) -> list[DetectorOutline]:
        """Those that scored every question."""
        return [detector for detector in self.detectors if not detector.limit]

    def named(self, method: str) -> str | None:
        """The study's first ranked detector with this method."""
        return next((d.name for d in self.ranked if d.method == method), None)

    def labels_of(self, dataset: str) -> list[LabelOutline]:
        return [label for label in self.labels if dataset in label.datasets]

    def title(self, detector: str) -> str:
        return next(d.title for d in self.detectors if d.name == detector)

    def label(self, name: str) -> LabelOutline:
        return next(label for label in self.labels if label.name == name)

    def short(self, model: str) -> str:
        """A model's name without its owner or folder, if that still tells it from the others."""
        names = [*self.models, *dict(self.unlabelled), *(p.model for p in self.claim_places)]
        last = {name: name.rstrip("/").rpartition("/")[2] for name in names}
        return last[model] if len(set(last.values())) == len(last) else model

    @property
    def correlated(self) -> list[str]:
        """The detectors that Figure 3 sets against AIC."""
        found = [name for method in ("ppl", "energy") if (name := self.named(method))]
        return found if self.named("aic") else []

    @property
    def featured(self) -> str:
        """The detector whose label-free threshold is drawn."""
        return self.named("ppl-aic") or self.named("msp") or self.ranked[-1].name

    @property
    def main_table(self) -> str:
        return "table3" if self.metric == "auroc" else "prr"

    @property
    def tables(self) -> list[str]:
        claims = ["claim_metrics"] * bool(self.claim_places)
        claims += ["transfer", "transfer_published"] * bool(self.transfers)
        if not self.places:
            return ["unlabelled"] * bool(self.unlabelled) + claims
        coupled = any(detector.base for detector in self.detectors)
        tutorial = self.metric == "prr" or bool(self.named("cocoa") or self.named("rauq"))
        wanted = {
            "tutorial": tutorial,
            "table3": True,
            "prr": True,
            "ranking": True,
            **dict.fromkeys(claims, True),
            "other_metrics": True,
            "labellers": any(len(self.labels_of(dataset)) > 1 for dataset in self.datasets),
            "lengths": True,
            "calibration": True,
            "selective": True,
            "gains": coupled,
            "table4": bool(self.thresholds),
            "thresholds": True,
            "unlabelled": bool(self.unlabelled),
            "claims": "qa" in self.tasks.values() and bool(coupled or self.correlated or self.axes),
            "published": any(self.datasets.values()),
            "tutorial_published": tutorial,
        }
        return [name for name, present in wanted.items() if present]

    @property
    def figures(self) -> list[str]:
        if not self.places:
            return ["threshold"] * bool(self.unlabelled)
        wanted = {
            "auroc": True,
            "prr": True,
            "cost": True,
            "risk": True,
            "reliability": True,
            "figure2": bool(self.axes),
            "figure3": bool(self.correlated),
            "threshold": True,
            "plane": bool(self.correlated),
        }
        return [name for name, present in wanted.items() if present]
