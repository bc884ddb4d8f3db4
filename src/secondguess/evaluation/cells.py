"""A study's scores and labels, lined up by question for each model and dataset."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from secondguess import store
from secondguess.evaluation.bootstrap import Bootstrap, Estimate
from secondguess.outline import Outline


@dataclass(frozen=True)
class Cell:
    model: str
    dataset: str
    scores: pd.DataFrame  # a row per id, a column per detector
    quality: pd.DataFrame  # the same rows, a column per label
    wrong: pd.DataFrame
    bootstrap: Bootstrap

    def auroc(self, detector: str, wrong: pd.Series) -> Estimate:
        return self.bootstrap.auroc(wrong.to_numpy(bool), self.scores[detector].to_numpy())


def read_cells(outline: Outline, scores: store.File, labels: store.File) -> list[Cell]:
    return list(line_up(outline, store.read_frame(scores), store.read_frame(labels)))


def line_up(outline: Outline, scores: pd.DataFrame, labels: pd.DataFrame) -> Iterator[Cell]:
    labels_of = dict(iter(labels.groupby(["model", "dataset"])))
    bootstraps: dict[str, Bootstrap] = {}
    for key, rows in scores.groupby(["model", "dataset"], sort=False):
        model, dataset = map(str, key)
        wide = rows.pivot(index="id", columns="detector", values="score")
        quality, wrong = (
            labels_of[key].pivot(index="id", columns="label", values=name).loc[wide.index]
            for name in ("quality", "wrong")
        )
        if dataset not in bootstraps:
            bootstraps[dataset] = Bootstrap(len(wide), outline.seed, dataset)
        yield Cell(model, dataset, wide, quality, wrong, bootstraps[dataset])


Aurocs = dict[tuple[str, str, str], dict[str, Estimate]]  # by model, dataset and label


def all_aurocs(outline: Outline, found: list[Cell]) -> Aurocs:
    return {
        (cell.model, cell.dataset, label.name): {
            d.name: cell.auroc(d.name, cell.wrong[label.name]) for d in outline.detectors
        }
        for cell in found
        for label in outline.labels
    }
