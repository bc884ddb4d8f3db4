"""Turn a question into prompt tokens."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cached_property
from itertools import cycle, pairwise
from typing import Any

from jinja2 import TemplateError

from secondguess.tasks.prompts import PromptTemplate
from secondguess.tasks.qa import QA

_SLOT = "\ue000"  # on both sides of a turn's number, while the chat template is rendered
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_TEMPLATE_DATE = date(2024, 7, 26)  # what Llama 3.1's template prints by default


class Prompter:
    """A prompter writes plain text if the model has no chat template, or if `plain` is set."""

    def __init__(
        self, tokenizer: Any, examples: int, wording: PromptTemplate = QA, *, plain: bool = False
    ) -> None:
        self.tokenizer = tokenizer
        self.wording = wording
        self.is_chat = tokenizer.chat_template is not None and not plain
        self._examples = examples
        self._frames: dict[int, list[str]] = {}
        markers = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._markers = re.compile(f"(?={'|'.join(map(re.escape, markers)) or '(?!)'})")
        # A chat template writes its own BOS. Otherwise the tokenizer knows whether there is one.
        bos = [tokenizer.bos_token_id]
        self._start = bos if not self.is_chat and tokenizer.encode("a")[:1] == bos else []

    @property
    def opens_reasoning(self) -> bool:
        """Tell whether the template leaves the model inside a `<think>` block."""
        return self._frame(1)[-1].rstrip().endswith("<think>")

    @cached_property
    def newline_tokens(self) -> dict[int, str]:
        """Return the tokens that end an answer by a new line. With a chat template none does."""
        if self.is_chat:
            return {}
        pieces = self.tokenizer.batch_decode([[token] for token in range(len(self.tokenizer))])
        return {token: piece for token, piece in enumerate(pieces) if "\n" in piece}

    @property
    def cue_length(self) -> int:
        """Return the length of the answer prefix, which follows the last turn. It is 1 or more."""
        return max(1, len(self._tokens(self._frame(1)[-1], [])))

    def encode(
        self, question: str, context: str = "", *, later: Sequence[str] = (), reply: str = ""
    ) -> list[int]:
        """Return a prompt's tokens.

        `later` holds an answer and the user's next turn. `reply` starts the model's own turn.
        """
        turns = [*self.wording.turns(self._examples, question, context), *later]
        contents = [self.wording.instruction, *turns]
        text, cuts = "", []
        for index, piece in enumerate(self._frame(len(turns))):
            if index % 2:
                piece = contents[int(piece)]
                cuts += self._cuts(piece, len(text))
            text += piece
        if reply:
            text += self._before_reply + reply
        return [*self._start, *self._tokens(text, cuts)]

    def encode_answer(self, answer: str) -> list[int]:
        """Return the tokens that follow a prompt if the model gives this answer."""
        before = self._before_reply if answer else ""
        return self._tokens(before + answer, self._cuts(answer, len(before)))

    @property
    def _before_reply(self) -> str:
        closing = "</think>\n\n" if self.opens_reasoning else ""
        return closing if self.is_chat else f"{closing} "

    def _cuts(self, turn: str, start: int) -> list[int]:
        """Return cuts through a turn's special tokens, so that the tokenizer reads them as text."""
        return [start + found.start() + 1 for found in self._markers.finditer(turn)]

    def _tokens(self, text: str, cuts: list[int]) -> list[int]:
        pieces = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
        encoded = self.tokenizer(pieces, add_special_tokens=False)["input_ids"]
        return [token for piece in encoded for token in piece]

    def _frame(self, turns: int) -> list[str]:
        """Return the texts around the turns, between their numbers. The instruction is turn 0."""
        if turns not in self._frames:
            system, *slots = (f"{_SLOT}{number}{_SLOT}" for number in range(turns + 1))
            render = self._chat if self.is_chat else self._plain
            text = render(system if self.wording.instruction else "", slots)
            self._frames[turns] = text.split(_SLOT)
        return self._frames[turns]

    def _plain(self, system: str, slots: list[str]) -> str:
        asked = [slot + self.wording.cue for slot in slots[::2]]
        worked = map(" ".join, zip(asked, slots[1::2], strict=False))
        return "\n\n".join(filter(None, [system, *worked, asked[-1]]))

    def _chat(self, system: str, slots: list[str]) -> str:
        turns = list(zip(cycle(["user", "assistant"]), slots))
        if not system:
            return self._render(turns)
        try:
            text = self._render([("system", system), *turns])
        except TemplateError:
            text = ""
        if system in text:
            return text
        # The template refuses a system turn, or drops it.
        return self._render([("user", f"{system}\n\n{slots[0]}"), *turns[1:]])

    def _render(self, turns: list[tuple[str, str]]) -> str:
        text: str = self.tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in turns],
            tokenize=False,
            add_generation_prompt=True,
            chat_template=_TODAY.sub(
                lambda call: repr(_TEMPLATE_DATE.strftime(call[2])),
                self.tokenizer.get_chat_template(),
            ),
        )
        return text
