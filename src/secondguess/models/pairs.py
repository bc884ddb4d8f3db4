"""Score pairs of texts with NLI and similarity cross-encoders, the slow part of a study."""

from collections.abc import Iterable, Sequence
from itertools import compress, islice
from math import inf
from typing import Any

import numpy as np
import torch

from secondguess.errors import UserError
from secondguess.models.hardware import in_token_batches
from secondguess.models.shortcuts import take_shortcuts
from secondguess.records import Floats, Pair, PairScorer
from secondguess.runtime.progress import progress_bar

SPECIAL_TOKENS = 10  # room for those around a pair, and for a prefix
_REMEMBERED = 2**15  # pairs, which are enough for the signals of one shard to share theirs


def longest_input(model: Any, tokenizer: Any) -> int:
    positions = getattr(model.config, "max_position_embeddings", inf)
    if "roberta" in model.config.model_type:
        positions -= model.config.pad_token_id + 1  # Its positions start after the padding's.
    return int(min(tokenizer.model_max_length, positions))


def token_count(tokenizer: Any, text: str) -> int:
    """Return the most tokens that a text takes, whether or not a space stands before it."""
    options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
    return max(map(len, tokenizer([text, f" {text}"], **options)["input_ids"]))


class CrossEncoder:
    """A cross-encoder gives a classifier's logits, and runs it once for each distinct pair."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self._known: dict[Pair, Floats] = {}  # the most recently asked last
        self._asked: set[Pair] = set()
        # Texts are a question and then an answer, so cutting from the left spares the answer.
        tokenizer.truncation_side = "left"
        self._longest = longest_input(model, tokenizer)
        self.room = self._longest - SPECIAL_TOKENS  # for both texts
        self.shortcuts = take_shortcuts(model)

    def size(self, text: str) -> int:
        return token_count(self.tokenizer, text)

    def take_count(self) -> int:
        """Return how many distinct pairs were asked since the last call, and forget old results.

        Remembered pairs count too, so that a signal's cost does not depend on what ran before it.
        """
        count, self._asked = len(self._asked), set()
        for pair in [*islice(self._known, max(0, len(self._known) - _REMEMBERED))]:
            del self._known[pair]
        return count

    def logits(self, pairs: Sequence[Pair]) -> Floats:
        distinct = dict.fromkeys(pairs)
        self._score([pair for pair in distinct if pair not in self._known])
        self._asked.update(distinct)
        for pair in distinct:
            self._known[pair] = self._known.pop(pair)
        rows = [self._known[pair] for pair in pairs]
        return np.array(rows, dtype=np.float64).reshape(len(pairs), self.model.config.num_labels)

    def _score(self, pairs: list[Pair]) -> None:
        if not pairs:
            return
        firsts, seconds = map(list, zip(*pairs, strict=True))
        encoded = self.tokenizer(
            firsts, seconds, truncation=True, max_length=self._longest, split_special_tokens=True
        )
        lengths = [len(ids) for ids in encoded["input_ids"]]
        tokens = 16384 if self.model.device.type == "cuda" else 1024

        def run(batch: Sequence[int]) -> list[Floats]:
            inputs = {name: [values[i] for i in batch] for name, values in encoded.items()}
            tensors = self.tokenizer.pad(inputs, return_tensors="pt").to(self.model.device)
            with torch.inference_mode():
                return list(self.model(**tensors).logits.float().cpu().numpy())

        with progress_bar(f"Comparing {len(pairs)} pairs", len(pairs), delay=5) as progress:
            for index, logits in in_token_batches(lengths, tokens, run):
                self._known[pairs[index]] = logits
                progress.update(1)


def nli_scorer(encoder: CrossEncoder, place: str = "`helpers.nli`") -> PairScorer:
    """Return a scorer of (premise, hypothesis) by NLI probabilities. A text entails itself."""
    columns = nli_columns(encoder.model.config.id2label.items(), place)

    def score(pairs: Sequence[Pair]) -> Floats:
        differ = np.array([a != b for a, b in pairs], dtype=bool)
        logits = encoder.logits([(a, b) for a, b in pairs if a != b])[:, columns]
        probabilities = np.tile([1.0, 0.0, 0.0], (len(pairs), 1))
        probabilities[differ] = torch.from_numpy(logits).softmax(1).numpy()
        return probabilities

    return score


def nli_columns(labels: Iterable[tuple[int, str]], place: str) -> list[int]:
    by_name = {name.lower(): int(column) for column, name in labels}
    try:
        return [by_name[name] for name in ("entailment", "neutral", "contradiction")]
    except KeyError:
        raise UserError(
            f"The model in {place} has the labels {sorted(by_name)}, not entailment, neutral "
            "and contradiction. Name an NLI model, such as cross-encoder/nli-deberta-v3-small."
        ) from None


def check_one_output(config: Any) -> None:
    if config.num_labels != 1:
        raise UserError(
            f"The model in `helpers.similarity` has {config.num_labels} outputs, not "
            "one. Name a similarity cross-encoder, such as cross-encoder/stsb-distilroberta-base."
        )


def similarity_scorer(encoder: CrossEncoder, *, ask_equal: bool = False) -> PairScorer:
    """Return a scorer of similarity in [0, 1]. Equal texts get 1, unless `ask_equal` is set."""
    check_one_output(encoder.model.config)

    def score(pairs: Sequence[Pair]) -> Floats:
        asked = np.array([ask_equal or a != b for a, b in pairs], dtype=bool)
        logits = encoder.logits([*compress(pairs, asked)])[:, 0]
        similarities = np.ones(len(pairs))
        similarities[asked] = torch.from_numpy(logits).sigmoid().numpy()
        return similarities

    return score
