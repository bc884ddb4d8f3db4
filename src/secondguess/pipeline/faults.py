"""Recognise, from a model's files, the stored answers that the first release got wrong.

A rule may take in a few right answers, which only costs their computing again.
"""

import json
import math
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from secondguess.backends.texts import ends_text_with_newline
from secondguess.records import Answer, Generation
from secondguess.text.reasoning import answer_start

# These have their window only in their mask, which that release's attention never saw.
_UNSEEN_WINDOW = {"phimoe"}


def settings_in(file: Path) -> dict[str, Any]:
    return dict(json.loads(file.read_bytes())) if file.exists() else {}


@dataclass(frozen=True)
class Faults:
    """The default serves a model without files, whose answers may still hold reasoning."""

    closing: frozenset[int] = frozenset()  # a base model's tokens of text and a new line
    newlines: frozenset[int] = frozenset()  # a base model's, which ended even an empty answer
    of_template: frozenset[int] = frozenset()  # special tokens, which may be an end of turn
    # SentencePiece put a space before a given answer: these tokens have one, and those are one.
    spaced: frozenset[int] = frozenset()
    blank: frozenset[int] = frozenset()
    exact_up_to: float = math.inf  # tokens

    def spoil(self, found: Generation, is_given: bool = False) -> bool:
        return any(self._spoil(found, answer, is_given) for answer in found.answers)

    def _spoil(self, found: Generation, answer: Answer, is_given: bool) -> bool:
        tokens, last = answer.tokens.tolist(), found.prompt[-1:].tolist()
        first = tokens[0] if tokens else None
        return (
            answer_start(answer.text) != 0
            or answer.stop_token in (self.closing if answer.text else self.newlines)
            or not self.of_template.isdisjoint(tokens)
            or (is_given and first in self.spaced and not self.blank.isdisjoint([*last, first]))
            or len(found.prompt) + len(answer.reasoning) + len(tokens) > self.exact_up_to
        )


def _exact_up_to(config: dict[str, Any]) -> float:
    rope = config.get("rope_parameters") or config.get("rope_scaling") or {}
    limits = [config.get("sliding_window") if config.get("model_type") in _UNSEEN_WINDOW else None]
    if {rope.get("rope_type"), rope.get("type")} & {"longrope", "su"}:
        limits += [settings.get("original_max_position_embeddings") for settings in (rope, config)]
    return float(min(filter(None, limits), default=math.inf))


@cache
def faults_of(folder: Path) -> Faults:
    from tokenizers import Tokenizer, decoders, models

    length = _exact_up_to(settings_in(folder / "config.json"))
    if (folder / "tokenizer.json").exists():
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    elif (folder / "vocab.json").exists():
        tokenizer = Tokenizer(models.BPE(settings_in(folder / "vocab.json"), []))
        tokenizer.decoder = decoders.ByteLevel()
    else:
        return Faults(exact_up_to=length)
    vocabulary = tokenizer.get_vocab()
    spaced = frozenset(token for piece, token in vocabulary.items() if piece.startswith("▁"))
    blank = frozenset(vocabulary[piece] for piece in ("▁", "\n", "<0x0A>") if piece in vocabulary)
    template = str(settings_in(folder / "tokenizer_config.json").get("chat_template") or "")
    template += "".join(file.read_text("utf-8") for file in folder.glob("chat_template.*"))
    if template:
        added = tokenizer.get_added_tokens_decoder().items()
        named = frozenset(i for i, t in added if t.content.strip() and t.content in template)
        return Faults(of_template=named, spaced=spaced, blank=blank, exact_up_to=length)
    pieces = tokenizer.decode_batch([[token] for token in range(tokenizer.get_vocab_size())])
    closing = frozenset(i for i, piece in enumerate(pieces) if ends_text_with_newline(piece))
    newlines = frozenset(i for i, piece in enumerate(pieces) if "\n" in piece)
    return Faults(closing, newlines, frozenset(), spaced, blank, length)
