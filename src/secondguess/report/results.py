"""This module reads a study's result files on demand, and formats their names and numbers."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from secondguess.config.metadata import PAPER_ENCODER, StudyMetadata, short_name
from secondguess.config.tables import PaperTable
from secondguess.labels.registry import LABELLERS
from secondguess.storage import store

BENCHMARKS = {
    "nq": "NQ",
    "triviaqa": "TriviaQA",
    "halueval": "HaluEval-QA",
    "sciq": "SciQ",
    "wmt14": "WMT14",
    "wmt19": "WMT19",
    "samsum": "SAMSum",
    "xsum": "XSum",
    "cnn_dailymail": "CNN/DailyMail",
    "mushroom_en": "Mu-SHROOM en",
    "mushroom_de": "Mu-SHROOM de",
    "mushroom_zh": "Mu-SHROOM zh",
    "wikibio": "WikiBio",
    "factbench_felm": "FELM",
    "factbench_factcheck": "Factcheck",
    "factbench_factool": "FacTool",
}
_TITLES = BENCHMARKS | {  # which neither paper has
    "wikibio_samples": "WikiBio with samples",
    "squad": "SQuAD",
    "ragtruth_qa": "RAGTruth QA",
    "ragtruth_summary": "RAGTruth summaries",
    "ragtruth_data2txt": "RAGTruth data to text",
    "mmlu": "MMLU",
    "arc": "ARC",
    "arc_easy": "ARC-Easy",
    "arc_challenge": "ARC-Challenge",
    "gsm8k": "GSM8K",
    "svamp": "SVAMP",
}
METRICS = {
    "auroc": "AUROC",
    "prr": "PRR",
    "prr_full": "PRR (no cap)",
    "pr_auc": "PR-AUC",
    "risk_area": "Risk area",
    "ece": "ECE",
}
NORMALISERS = {name: name.capitalize() for name in ("min-max", "quantile", "binned", "isotonic")}
NO_REFERENCES = (
    "There is no AUROC, since these questions have no references to tell right answers from wrong "
    "ones. For that, add a column called answer, or name yours in the dataset's columns."
)
ROW_TITLE = "Dataset, label and detector"


class Results:
    def __init__(
        self, metadata: StudyMetadata, files: Mapping[str, Any], declared: Sequence[PaperTable] = ()
    ) -> None:
        self.metadata = metadata
        self.files = files
        self.declared = (
            declared  # The metadata lacks them, so that a new caption evaluates nothing.
        )
        self._frames: dict[object, pd.DataFrame] = {}

    def rows(self, name: str, **wanted: object) -> pd.DataFrame:
        """Return the rows of a file whose columns have the wanted values."""
        key = (name, *wanted.items())
        if key not in self._frames:
            if wanted:  # tables ask for the same first columns again and again
                column, value = wanted.popitem()
                frame = self.rows(name, **wanted)
                self._frames[key] = frame[frame[column] == value]
            else:
                self._frames[key] = store.read_frame(self.files[name])
        return self._frames[key]

    def row(self, name: str, **wanted: object) -> pd.Series:
        return self.rows(name, **wanted).iloc[0]

    def costs(self, **wanted: object) -> pd.DataFrame:
        """Return the costs by detector. Older files lack `model_passes`, which then counts as 0."""
        rows = self.rows("costs", **wanted).set_index("detector")
        columns = ["helper_inputs", "model_passes", "decoded_tokens"]
        return rows.reindex(columns=columns, fill_value=0)

    def counted(self, **wanted: object) -> pd.DataFrame:
        """Return the labels that the metrics use, as they use them."""
        from secondguess.evaluation.pairs import counted

        return counted(self.metadata, self.rows("labels", **wanted))

    def chosen(self, model: str) -> str:
        """Return the detector that the model's verdict names, whose thresholds are shown."""
        if model not in self.metadata.models:
            return self.metadata.featured
        row = self.row("recommendations", model=model)
        return str(next(iter(row[["detector", "best"]].dropna()), self.metadata.featured))

    def highlighted(self, model: str) -> list[str]:
        """Return the model's chosen detector, and `msp`."""
        names = [self.chosen(model), self.metadata.named("msp")]
        return [*dict.fromkeys(filter(None, names))]

    def pair_title(self, model: str, dataset: str) -> str:
        return f"{self.metadata.short(model)} on {dataset_title(dataset)}"

    def row_title(self, dataset: str, label: str, detector: str) -> str:
        return f"{dataset_title(dataset)}, {label_title(label)}: {self.metadata.title(detector)}"

    def swept_title(self) -> str:
        """Name the model, dataset and label of the sweeps, for a caption."""
        model, dataset, label = self.metadata.swept
        return f"{self.pair_title(model, dataset)}. {self.label_rule(label)}."

    def label_rule(self, name: str, *, threshold: bool = True) -> str:
        """Say what the label measures, and with which model unless that is the paper's encoder."""
        label = self.metadata.label(name)
        measure = LABELLERS[label.method].measure
        if label.encoder not in (None, PAPER_ENCODER):
            measure += f" under {short_name(str(label.encoder))}"
            if label.method == "semantic" and any(self.metadata.datasets.values()):
                measure += " (not the paper's encoder)"
        rule = f"right if the {measure} is at least {label.threshold:g}" if threshold else measure
        return f"{label_title(name)} labels: {rule}"


def guessing(metric: str) -> float:
    """Return a metric's value for a detector that knows nothing."""
    from secondguess.evaluation.chance import CHANCE  # It needs scipy, which planning lacks.

    return CHANCE[metric]


def dataset_title(name: str) -> str:
    return _TITLES.get(name, name)


def label_title(name: str) -> str:
    return LABELLERS[name].title if name in LABELLERS else name


def number(value: float, spec: str) -> str:
    return "n/a" if pd.isna(value) else format(value, spec)


def percent(value: float, sign: str = "") -> str:
    return number(100 * value, f"{sign}.1f")


def interval(row: pd.Series) -> str:
    return "" if pd.isna(row["low"]) else f"[{percent(row['low'])}, {percent(row['high'])}]"
