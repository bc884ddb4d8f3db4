"""Tell a server's fault with one question, which is counted, from one that stops the study."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

# What OpenAI, Azure, OpenRouter, DeepSeek, Alibaba, vLLM, llama.cpp and TGI say of a prompt.
_OF_THE_QUESTION = re.compile(
    r"content[ _-]?(?:filter|polic|management|exists risk)|flagged|moderation|data_inspection"
    r"|context[ _](?:length|size|window|limit)|model len|(?:prompt|input) is too long"
    r"|too many tokens|maximum number of tokens|tokens \+ .max_new_tokens|least 1, got -"
    r"|(?:invalid|unsupported) image\b|image (?:is too large|exceeds)"
)
# Some servers give HTTP 400 for a wrong key or model, and for an empty account.
_OF_EVERY_REQUEST = re.compile(
    r"api[ _-]?key|credit|balance|quota|billing|valid model|unsupported|not supported"
    r"|unrecogni[sz]ed|unknown (?:field|param|name|model)|extra inputs|\brole"
)
# Gateways send these with HTTP 200 or 400, so the client does not retry them.
_OF_THE_MOMENT = re.compile(r"time[ -]?out|timed out|overload|rate.?limit|temporar|unavailable")
_TRIES = 4  # questions that may fail before any request has succeeded
_IN_A_ROW = 10  # likewise afterwards, if the server gives no reason that we know
_FEWEST = 3  # so that one new question, which fails, does not count as most of them


@dataclass(frozen=True)
class Failure:
    cause: str  # the server's words
    code: int  # HTTP's
    is_explained: bool = False  # whether the words show that the question is at fault
    is_passing: bool = False  # whether they show that a later request may succeed


def fields_named(cause: str, fields: Iterable[str]) -> set[str]:
    """Return the request's settings that an error names. `n` is too short to tell."""
    words = re.findall(r"\w+", cause.casefold().replace("\\n", " "))
    return {*words} & {*fields} - {"model", "messages", "n"}


def failure_of(code: int, cause: str, fields: Iterable[str]) -> Failure | None:
    """Return None if the fault stops the study at once. `fields` are those of the request."""
    said = cause.casefold()
    if code == 413 or (code in {200, 400, 403, 422} and _OF_THE_QUESTION.search(said)):
        return Failure(cause, code, is_explained=True)
    if code not in {200, 400, 422} or fields_named(cause, fields) or _OF_EVERY_REQUEST.search(said):
        return None
    return Failure(cause, code, is_passing=bool(_OF_THE_MOMENT.search(said)))


@dataclass
class Tally:
    """It follows one batch of questions, and says when their failures are the study's fault."""

    total: int
    has_succeeded: bool = False  # in any request
    answered: int = 0
    failures: dict[str, Failure] = field(default_factory=dict)  # by the question's id
    in_a_row: int = 0

    def add(self, id_: str, failure: Failure | None) -> None:
        if failure:
            self.failures[id_] = failure
            self.in_a_row += not failure.is_explained
        else:
            self.answered, self.in_a_row = self.answered + 1, 0

    @property
    def is_hopeless(self) -> bool:
        failed = len(self.failures)
        if not self.has_succeeded and (failed >= _TRIES or 0 < self.in_a_row == self.total):
            return True
        return self.in_a_row >= _IN_A_ROW or (failed >= _FEWEST and failed > self.total / 2)
