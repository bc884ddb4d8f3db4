"""On the page, a detector's name opens a line that explains it."""

import re

from secondguess.config.metadata import StudyMetadata
from secondguess.report.results import dataset_title, label_title


class Glossary:
    def __init__(self, metadata: StudyMetadata) -> None:
        self.summaries: dict[str, str] = {}  # by each way in which a detector is named
        detectors = [*metadata.detectors, *metadata.claim_detectors]
        for detector in detectors:
            for title in (
                detector.title,
                detector.title.removesuffix(f" (first {detector.limit})"),
            ):
                self.summaries.setdefault(title, detector.summary)
        in_prose = [*self.summaries]
        # The published tables name methods by their keys, which in a sentence are mere words.
        for detector in detectors:
            self.summaries.setdefault(detector.method, detector.summary)

        places = [*metadata.places, *metadata.unlabelled]
        places += [(pair.model, pair.dataset) for pair in metadata.claim_pairs]
        # These are matched too, so that the model MSP 7B is not taken for the detector MSP.
        self._others = {"AIC paper", *(label_title(label.name) for label in metadata.labels)}
        self._others |= {name for m, d in places for name in (metadata.short(m), dataset_title(d))}
        self._others -= {*in_prose}
        names = sorted([*in_prose, *self._others], key=len, reverse=True)
        self._names = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, names))})(?![\w-])")

    def pieces(self, text: str) -> list[tuple[str, bool]]:
        """Cut one of the report's own texts into pieces, and tell which name a detector."""
        if text in self.summaries and text not in self._others:
            return [(text, True)]
        return [
            (piece, index % 2 == 1 and piece not in self._others)
            for index, piece in enumerate(self._names.split(text))
        ]
