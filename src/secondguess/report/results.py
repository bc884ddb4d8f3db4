"""A study's result files, each read when it is first needed."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from secondguess import store
from secondguess.outline import PAPER_ENCODER, LabelOutline, Outline

_DATASETS = {"nq": "NQ", "triviaqa": "TriviaQA", "halueval": "HaluEval-QA"}
_LABELS = {"rouge": "ROUGE-L", "semantic": "Cosine"}


class Results:
    def __init__(self, outline: Outline, files: Mapping[str, Any]) -> None:
        self.outline = outline
        self.files = files
        self._frames: dict[str, pd.DataFrame] = {}

    def rows(self, name: str, **wanted: object) -> pd.DataFrame:
        """The rows of a file whose columns have the wanted values."""
        if name not in self._frames:
            self._frames[name] = store.read_frame(self.files[name])
        frame = self._frames[name]
        for column, value in wanted.items():
            frame = frame[frame[column] == value]
        return frame

    def row(self, name: str, **wanted: object) -> pd.Series:
        return self.rows(name, **wanted).iloc[0]

    def place(self, model: str, dataset: str) -> str:
        return f"{self.outline.short(model)} on {dataset_title(dataset)}"


def dataset_title(name: str) -> str:
    return _DATASETS.get(name, name)


def label_title(name: str) -> str:
    return _LABELS.get(name, name)


def label_rule(label: LabelOutline, *, threshold: bool = True) -> str:
    """What the label measures. It names the encoder unless it is the paper's."""
    measure = "stemmed ROUGE-L F" if label.method == "rouge" else "cosine"
    if label.encoder not in (None, PAPER_ENCODER):
        measure += (
            f" under {str(label.encoder).rstrip('/').rpartition('/')[2]} (not the paper's encoder)"
        )
    rule = f"right if the {measure} is at least {label.threshold:g}" if threshold else measure
    return f"{label_title(label.name)} labels: {rule}"


def percent(value: float, sign: str = "") -> str:
    return "n/a" if pd.isna(value) else f"{100 * value:{sign}.1f}"


def interval(row: pd.Series) -> str:
    return "" if pd.isna(row["low"]) else f"[{percent(row['low'])}, {percent(row['high'])}]"
