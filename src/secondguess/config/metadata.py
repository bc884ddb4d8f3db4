"""Evaluation and rendering know a study only through this summary of it."""

from collections.abc import Sequence
from typing import Any

from secondguess.config.specs import Spec
from secondguess.records import Level

PAPER_ENCODER = "sentence-transformers/nli-roberta-large"


def short_name(source: str) -> str:
    """Drop the owner of a Hub id, or the parents of a folder."""
    return source.rstrip("/").rpartition("/")[2]


class DetectorMetadata(Spec):
    name: str
    title: str
    method: str
    summary: str = ""  # one line that says what it measures
    options: dict[str, Any] = {}
    base: str | None = None  # for a coupled detector, the study's same detector without AIC
    trended: str | None = None  # likewise, without LINE
    limit: int | None = None
    trained: bool = False  # by the study itself
    reads_samples: bool = True
    own: bool = False  # whether a user's file defines it
    variant_of: str | None = None  # the name of its grid
    varied: dict[str, str] = {}  # its values of the options in which that grid's variants differ


class GridMetadata(Spec):
    name: str
    title: str
    variants: list[str]
    # The variant that is chosen on other questions. Only the files `mean_*.csv` have rows for it.
    chosen: DetectorMetadata


def baseline_among(detectors: Sequence[DetectorMetadata]) -> DetectorMetadata | None:
    """Return what claims and transfers are measured against: `msp`, or else word overlap."""
    whole = {d.method: d for d in reversed(detectors) if not d.limit}
    return whole.get("msp") or whole.get("new-word-share")


class ClaimPair(Spec):
    model: str
    dataset: str
    unit: str
    note: str  # who wrote the texts and the labels
    labelled: bool = True


class TransferMetadata(Spec):
    model: str
    train: str
    tests: list[str]
    level: Level


class LabelMetadata(Spec):
    name: str
    method: str
    threshold: float
    datasets: list[str]  # that it labels
    encoder: str | None = None  # or whichever model it uses


class StudyMetadata(Spec):
    """`models`, `datasets` and `places` list what has labels, and `unlabelled` lists the rest."""

    name: str
    seed: int = 0
    seeds: list[int] = []  # only if the study lists them, and has labelled answers
    baselines: list[str] = []  # as the study names them, but a grid by its chosen variant
    grids: list[GridMetadata] = []
    models: dict[str, str]  # name: Hub id or folder
    own_names: list[str] = []  # the models' names that are neither
    datasets: dict[str, str | None]  # name: which of the paper's benchmarks it is, if any
    tasks: dict[str, str]  # by dataset
    places: list[tuple[str, str]]  # each model, with the datasets that it answered
    unlabelled: list[tuple[str, str]] = []
    notes: list[str] = []  # on where the answers came from
    metric: str  # of the ranking
    unanswered: str = "skip"  # or "wrong"
    errors: list[float]  # the targets of selective generation
    confidence: float
    goal: tuple[str, float] | None = None  # a precision, recall or coverage to deploy instead
    left_out: dict[str, str]  # why `all` passed over a detector
    detectors: list[DetectorMetadata]
    labels: list[LabelMetadata]
    swept: tuple[str, str, str]  # model, dataset and label, which is empty if there is none
    axes: list[str] = []  # of Figure 2
    thresholds: dict[str, list[float]] = {}  # of Table 4, by label
    departures: list[str] = []  # from the paper's protocol
    claim_pairs: list[ClaimPair] = []
    claim_detectors: list[DetectorMetadata] = []
    picking: list[tuple[str, str]] = []  # the places where picks among samples are compared
    transfers: list[TransferMetadata] = []

    def transferred(self, transfer: TransferMetadata) -> list[DetectorMetadata]:
        """Return the baseline and the trained detectors of the transfer's level."""
        listed = self.claim_detectors if transfer.level == "claim" else self.detectors
        return [*filter(None, [baseline_among(listed)]), *(d for d in listed if d.trained)]

    @property
    def ranked(self) -> list[DetectorMetadata]:
        """Return the detectors that scored every question."""
        return [detector for detector in self.detectors if not detector.limit]

    def named(self, method: str) -> str | None:
        """Return the study's ranked detector of this name, or else its first with this method."""
        found = sorted(self.ranked, key=lambda d: (bool(d.variant_of), d.name != method))
        return next((d.name for d in found if d.method == method), None)

    @property
    def has_means(self) -> bool:
        """Tell whether the study gives the files `mean_*.csv` and `grid_choices.csv`."""
        return bool(self.places and (self.seeds or self.grids))

    @property
    def has_nested(self) -> bool:
        """Tell whether the study gives `nested_scores.parquet`."""
        return self.has_means and any(grid.chosen.trained for grid in self.grids)

    @property
    def with_chosen(self) -> list[DetectorMetadata]:
        """Return the detectors, with each grid's chosen variant after its last one."""
        after = {grid.variants[-1]: [grid.chosen] for grid in self.grids}
        return [one for d in self.detectors for one in (d, *after.get(d.name, []))]

    def labels_of(self, dataset: str) -> list[LabelMetadata]:
        return [label for label in self.labels if dataset in label.datasets]

    def title(self, detector: str) -> str:
        return next(d.title for d in self.with_chosen if d.name == detector)

    def label(self, name: str) -> LabelMetadata:
        return next(label for label in self.labels if label.name == name)

    def short(self, model: str) -> str:
        """Return a model's name without its owner or folder, unless that makes it ambiguous."""
        names = [*self.models, *dict(self.unlabelled), *(p.model for p in self.claim_pairs)]
        last = {name: name if name in self.own_names else short_name(name) for name in names}
        return last[model] if len(set(last.values())) == len(last) else model

    @property
    def correlated(self) -> list[str]:
        """Return the detectors whose correlation with AIC is measured."""
        found = [name for method in ("ppl", "energy") if (name := self.named(method))]
        return found if self.named("aic") else []

    @property
    def featured(self) -> str:
        """Return the detector whose label-free threshold is shown."""
        return self.named("ppl-aic") or self.named("msp") or self.ranked[-1].name

    @property
    def main_table(self) -> str:
        return "table3" if self.metric == "auroc" else "prr"
