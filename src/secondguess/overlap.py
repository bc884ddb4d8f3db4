"""How far two texts overlap, in any script. Labels and detectors share these measures."""

import unicodedata
from collections.abc import Sequence
from functools import cache, lru_cache
from types import SimpleNamespace

import regex
from rouge_score.rouge_scorer import RougeScorer
from rouge_score.tokenizers import DefaultTokenizer
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

# Scripts written without spaces count by character, the others by word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)
_stems = lru_cache(maxsize=2**16)(DefaultTokenizer(use_stemmer=True).tokenize)
_CHRF, _BLEU = CHRF(), BLEU(effective_order=True)


def words(text: str) -> list[str]:
    found: list[str] = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
    return found


@lru_cache(maxsize=2**10)
def stems(text: str) -> list[str]:
    """rouge-score's own on ASCII. Its own drops every other letter, and cuts `Röntgen` in two."""
    return [stem for w in words(text) for stem in (_stems(w) if w.isascii() else [w])]


@cache
def _scorer(kind: str) -> RougeScorer:
    return RougeScorer([kind], tokenizer=SimpleNamespace(tokenize=stems))


def rouge(answer: str, references: Sequence[str], kind: str = "rougeL") -> float:
    """The best stemmed F-measure. An answer without a word, such as `+`, must match exactly."""
    if answer and answer in references:
        return 1.0
    best = max(_scorer(kind).score(reference, answer)[kind].fmeasure for reference in references)
    return round(float(best), 12)  # an exact 0.5 must not fall just under the threshold


def chrf(answer: str, references: Sequence[str]) -> float:
    return round(float(_CHRF.sentence_score(answer, references).score) / 100, 12)


def bleu(answer: str, references: Sequence[str]) -> float:
    return round(float(_BLEU.sentence_score(answer, references).score) / 100, 12)
