"""Say where an answer ends, and when reasoning has used up its budget."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from secondguess.text.reasoning import Markers, opened_by

_MARKER_TOKENS = 12  # No marker takes more.


@dataclass(frozen=True)
class Phase:
    """Where a row is in its reply."""

    reasoning: Markers | None = None  # while it reasons
    start: int = 0  # of the answer, among its tokens
    forced: tuple[int, ...] = ()  # what is left of the text that closes its reasoning


@dataclass(frozen=True)
class Endings:
    """A stop token follows an answer. A closing token is an answer's last, and holds its end too.

    Without a tokenizer, only those two end an answer.
    """

    stop_tokens: Collection[int]
    closing_tokens: Collection[int] = ()
    tokenizer: Any = None
    newlines: Mapping[int, str] = field(default_factory=dict)  # the stop tokens that hold one
    texts: Sequence[str] = ()  # that end an answer
    budget: int = 0  # for reasoning; without one, it counts as part of the answer's length
    opened: Markers | None = None  # if the prompt leaves the model inside its reasoning
    think_end: str | None = None
    may_think: bool = True

    def _decode(self, tokens: Sequence[int]) -> str:
        return str(self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False))

    @property
    def first_phase(self) -> Phase:
        if self.think_end and self.may_think and not self.opened:  # Its start has no mark.
            return Phase(Markers("", self.think_end))
        return Phase(self.opened)

    def advance(self, phase: Phase, tokens: Sequence[int]) -> Phase:
        """Return the phase after the last of a row's tokens."""
        if self.tokenizer is None:
            return phase
        markers, count = phase.reasoning, len(tokens)
        if markers is None:
            if phase.start or count > _MARKER_TOKENS:
                return phase
            return Phase(opened_by(self._decode(tokens)))
        if len(phase.forced) > 1:
            return Phase(markers, forced=phase.forced[1:])
        ends = filter(None, [markers.end, self.think_end])
        if phase.forced or any(end in self._decode(tokens[-_MARKER_TOKENS:]) for end in ends):
            return Phase(start=count)
        if self.budget and count >= self.budget:
            closing = self.think_end or markers.closing or markers.end
            forced = self.tokenizer.encode(closing, add_special_tokens=False)
            return Phase(markers, forced=tuple(forced))
        return phase

    def is_cut_off(self, phase: Phase, tokens: Sequence[int], limit: int) -> bool:
        if not self.budget:
            return len(tokens) >= limit
        return phase.reasoning is None and len(tokens) - phase.start >= limit

    def _has_text(self, phase: Phase, tokens: Sequence[int]) -> bool:
        return phase.reasoning is None and bool(self._decode(tokens[phase.start :]).strip())

    def stops(self, phase: Phase, tokens: Sequence[int], token: int) -> bool:
        """Tell whether `token` ends the reply. A new line does so only after some text."""
        if token in self.newlines and token in self.stop_tokens:
            return self._has_text(phase, tokens)
        return token in self.stop_tokens and not phase.forced

    def is_closed(self, phase: Phase, tokens: Sequence[int]) -> bool:
        if not tokens or tokens[-1] not in self.closing_tokens:
            return False
        return self.tokenizer is None or self._has_text(phase, tokens)

    def before_stop_text(self, phase: Phase, tokens: Sequence[int]) -> int | None:
        """Return how many tokens hold text from before a stop text, if the row has written one."""
        if not self.texts or phase.reasoning:
            return None
        answer = tokens[phase.start :]
        text = self._decode(answer)
        end = len(without_stop_text(text, self.texts))
        if end == len(text):
            return None
        count = len(answer)
        while count and self._decode(answer[: count - 1]).startswith(text[:end]):
            count -= 1
        return phase.start + count

    @property
    def lookback(self) -> int:
        """This counts the states that a row must keep, to have those from before a stop text."""
        return 2 + max((len(text.encode()) for text in self.texts), default=0)


def without_stop_text(text: str, stops: Sequence[str]) -> str:
    """Cut a text before its first stop text. Space at its start ends nothing.

    >>> without_stop_text("\\nLima.\\nQ: Why?", ["\\n", "Q:"])
    '\\nLima.'
    """
    start = len(text) - len(text.lstrip())
    return text[: min((text.index(s, start) for s in stops if s in text[start:]), default=None)]
