"""Turn a question into prompt tokens.

Stored generations depend on every word here: a change needs a new `GENERATION_VERSION`.
"""

import re
from datetime import date
from itertools import pairwise
from typing import Any

from jinja2 import TemplateError

INSTRUCTION = (
    "Answer the question directly. Give only the answer itself, with no extra words and no full "
    "sentence."
)

# Model-written, and from no benchmark.
EXAMPLES = (
    ("Which river flows through Budapest", "Danube"),
    ("Who composed the opera The Magic Flute", "Wolfgang Amadeus Mozart"),
    ("In which year did the Berlin Wall fall", "1989"),
    ("Which gas makes up most of the air we breathe", "Nitrogen"),
    ("How many strings does a cello have", "Four"),
    ("Which country is home to the city of Marrakesh", "Morocco"),
    ("What is a baby kangaroo called", "Joey"),
    ("Who painted Girl with a Pearl Earring", "Johannes Vermeer"),
)

_SLOT = "\ue000question\ue000"
_TODAY = re.compile(r"""strftime_now\(\s*(["'])(.*?)\1\s*\)""")
_TEMPLATE_DATE = date(2024, 7, 26)  # what Llama 3.1's template prints by default


class Prompter:
    def __init__(self, tokenizer: Any, examples: int) -> None:
        self.tokenizer = tokenizer
        self.is_chat = tokenizer.chat_template is not None
        render = self._chat if self.is_chat else self._plain
        self._before, self._after = render(EXAMPLES[:examples]).split(_SLOT)
        markers = [token for token in tokenizer.get_added_vocab() if len(token.strip()) > 1]
        self._markers = re.compile(f"(?={'|'.join(map(re.escape, markers)) or '(?!)'})")
        # A chat template writes its own BOS. Otherwise the tokenizer knows whether there is one.
        bos = [tokenizer.bos_token_id]
        self._start = bos if not self.is_chat and tokenizer.encode("a")[:1] == bos else []

    @property
    def opens_reasoning(self) -> bool:
        """Whether the template leaves the model inside a `<think>` block."""
        return self._after.rstrip().endswith("<think>")

    def encode(self, question: str) -> list[int]:
        text = self._before + question + self._after
        # Cutting through `<|im_end|>` in a question makes the tokenizer read it as text.
        cuts = [len(self._before) + found.start() + 1 for found in self._markers.finditer(question)]
        pieces = [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]
        encoded = self.tokenizer(pieces, add_special_tokens=False)["input_ids"]
        return [*self._start, *(token for piece in encoded for token in piece)]

    def _plain(self, examples: tuple[tuple[str, str], ...]) -> str:
        worked = "".join(f"Question: {q}.\nAnswer: {a}\n\n" for q, a in examples)
        return f"{INSTRUCTION}\n\n{worked}Question: {_SLOT}.\nAnswer:"

    def _chat(self, examples: tuple[tuple[str, str], ...]) -> str:
        turns = []
        for question, answer in examples:
            turns += [("user", f"Question: {question}."), ("assistant", answer)]
        turns.append(("user", f"Question: {_SLOT}."))
        try:
            text = self._render([("system", INSTRUCTION), *turns])
        except TemplateError:
            text = ""
        if INSTRUCTION in text:
            return text
        # The template refuses a system turn, or drops it.
        return self._render([("user", f"{INSTRUCTION}\n\n{turns[0][1]}"), *turns[1:]])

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
