"""Cross-encoders over pairs of texts: NLI and similarity. They are the slow part of a study."""

from collections.abc import Callable, Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
import torch
from torch import nn

from secondguess.errors import UserError
from secondguess.models.hardware import in_batches
from secondguess.progress import progress_bar
from secondguess.records import Floats

Pair = tuple[str, str]
# Maps pairs to their NLI probabilities (pairs, 3) or to their similarities (pairs,).
PairScorer = Callable[[Sequence[Pair]], Floats]

_READ_FIRST_TOKEN = {"bert", "roberta", "xlm-roberta", "deberta", "deberta-v2"}


def both_ways(first: str, second: str) -> list[Pair]:
    return [(first, second), (second, first)]


class CrossEncoder:
    """Gives a classifier's logits, running it once for each distinct pair."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self.model = model
        self.tokenizer = tokenizer
        self._known: dict[Pair, Floats] = {}
        # Texts are a question and then an answer, so cutting from the left spares the answer.
        tokenizer.truncation_side = "left"
        self._longest = min(tokenizer.model_max_length, model.config.max_position_embeddings)
        for module in model.modules():
            if type(module).__name__ == "DisentangledSelfAttention":
                _skip_unreachable_distances(module)
        if model.config.model_type in _READ_FIRST_TOKEN:
            # After the last attention, only the first token's state reaches the classifier.
            model.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(
                lambda _, states: tuple(state[:, :1] for state in states)
            )

    @property
    def pairs_scored(self) -> int:
        return len(self._known)

    def forget(self) -> None:
        self._known.clear()

    def logits(self, pairs: Sequence[Pair]) -> Floats:
        self._score([pair for pair in dict.fromkeys(pairs) if pair not in self._known])
        rows = [self._known[pair] for pair in pairs]
        return np.array(rows, dtype=np.float64).reshape(len(pairs), self.model.config.num_labels)

    def _score(self, pairs: list[Pair]) -> None:
        if not pairs:
            return
        firsts, seconds = map(list, zip(*pairs, strict=True))
        encoded = self.tokenizer(firsts, seconds, truncation=True, max_length=self._longest)
        lengths = [len(ids) for ids in encoded["input_ids"]]
        order = sorted(range(len(pairs)), key=lambda i: -lengths[i])
        tokens = 16384 if self.model.device.type == "cuda" else 1024

        def run(batch: Sequence[int]) -> list[Floats]:
            inputs = {name: [values[i] for i in batch] for name, values in encoded.items()}
            tensors = self.tokenizer.pad(inputs, return_tensors="pt").to(self.model.device)
            with torch.inference_mode():
                return list(self.model(**tensors).logits.float().cpu().numpy())

        with progress_bar(f"Comparing {len(pairs)} pairs", len(pairs), delay=5) as progress:
            start = 0
            while start < len(order):
                batch = order[start : start + max(1, tokens // lengths[order[start]])]
                for index, logits in zip(batch, in_batches(batch, len(batch), run), strict=True):
                    self._known[pairs[index]] = logits
                start += len(batch)
                progress.update(len(batch))


def _skip_unreachable_distances(attention: Any) -> None:
    """Hand a DeBERTa v2 or v3 layer only the relative positions that its input can have.

    It projects and multiplies all 512 for every pair, which is most of the work on short texts.
    The results are the same.
    """
    if not hasattr(attention, "pos_ebd_size"):
        return
    full = attention.pos_ebd_size

    def narrow(_: nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, Any]:
        span = attention.pos_ebd_size = min(args[0].shape[1], full)
        table = kwargs["rel_embeddings"][full - span : full + span]
        return args, {**kwargs, "rel_embeddings": table}

    attention.register_forward_pre_hook(narrow, with_kwargs=True)


def nli_scorer(encoder: CrossEncoder, place: str = "`helpers.nli`") -> PairScorer:
    """Entailment, neutral and contradiction for (premise, hypothesis). A text entails itself."""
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
    """Similarity in [0, 1]. Equal texts get 1, unless the model is to be asked about them too."""
    check_one_output(encoder.model.config)

    def score(pairs: Sequence[Pair]) -> Floats:
        asked = np.array([ask_equal or a != b for a, b in pairs], dtype=bool)
        logits = encoder.logits([*compress(pairs, asked)])[:, 0]
        similarities = np.ones(len(pairs))
        similarities[asked] = torch.from_numpy(logits).sigmoid().numpy()
        return similarities

    return score
