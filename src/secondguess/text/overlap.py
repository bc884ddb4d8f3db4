"""Measure how far two texts overlap, in any script, for both labels and detectors."""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from types import SimpleNamespace

import regex

# Scripts written without spaces count by character, the others by word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)


@cache
def _libraries() -> SimpleNamespace:
    """They take a second to import, and planning imports this module without using them."""
    from rouge_score import rouge_scorer, tokenizers
    from sacrebleu.metrics import bleu, chrf

    ours = SimpleNamespace(tokenize=stems)
    return SimpleNamespace(
        stems=lru_cache(maxsize=2**16)(tokenizers.DefaultTokenizer(use_stemmer=True).tokenize),
        rouge=cache(lambda kind: rouge_scorer.RougeScorer([kind], tokenizer=ours)),
        chrf=chrf.CHRF(),
        bleu=bleu.BLEU(effective_order=True),
    )


def words(text: str) -> list[str]:
    found: list[str] = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return found


@lru_cache(maxsize=2**10)
def stems(text: str) -> list[str]:
    """Return rouge-score's stems, but keep non-ASCII words, since it cuts `Röntgen` in two."""
    return [stem for w in words(text) for stem in (_libraries().stems(w) if w.isascii() else [w])]


def rouge(answer: str, references: Sequence[str], kind: str = "rougeL") -> float:
    """Return the best stemmed F-measure. A wordless answer, such as `+`, must match exactly."""
    if answer and answer in references:
        return 1.0
    best = max(
        _libraries().rouge(kind).score(reference, answer)[kind].fmeasure for reference in references
    )
    return round(float(best), 12)  # an exact 0.5 must not fall just under the threshold


def chrf(answer: str, references: Sequence[str]) -> float:
    return round(float(_libraries().chrf.sentence_score(answer, references).score) / 100, 12)


def bleu(answer: str, references: Sequence[str]) -> float:
    return round(float(_libraries().bleu.sentence_score(answer, references).score) / 100, 12)
