"""ROUGE-L in any script."""

import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import regex
from nltk.stem.porter import PorterStemmer
from rouge_score.rouge_scorer import RougeScorer

# Scripts written without spaces count by character, the others by word.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}"
_WORD = regex.compile(rf"[{_UNSPACED}]|[[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+", regex.V1)
_stem = lru_cache(maxsize=2**16)(PorterStemmer().stem)


class _Tokenizer:
    """rouge-score's own on ASCII. Its own drops every other letter, and cuts `Röntgen` in two."""

    def tokenize(self, text: str) -> list[str]:
        words = _WORD.findall(unicodedata.normalize("NFKC", text).casefold())
        return [_stem(word) if word.isascii() and len(word) > 3 else word for word in words]


_SCORER = RougeScorer(["rougeL"], tokenizer=_Tokenizer())


def rouge_l(answer: str, references: Sequence[str]) -> float:
    """The best stemmed F-measure. An answer without a word, such as `+`, must match exactly."""
    if answer and answer in references:
        return 1.0
    best = max(_SCORER.score(reference, answer)["rougeL"].fmeasure for reference in references)
    return round(float(best), 12)  # an exact 0.5 must not fall just under the threshold
