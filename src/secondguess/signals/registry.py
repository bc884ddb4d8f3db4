"""Register signals, so that detectors can ask for them by name."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, TypeVar

from secondguess.records import Level, OwnResult, Signal
from secondguess.registry import Registry

Role = Literal[
    "generator", "nli", "similarity", "embedding", "tagger", "reader", "judge", "classifier"
]
LANGUAGE_MODELS = {"generator", "reader", "judge"}  # the roles that are loaded as a generator is
OWN = "plugin:"  # starts the name of a user's signal
Function = TypeVar("Function", bound=Callable[..., Sequence[Signal]])


@dataclass(frozen=True)
class SignalType:
    """`compute` takes generations and returns a record for each.

    Its further parameters name what it needs: an attribute of the model's `Toolkit`, its `spec`,
    `decode`, which turns a generation's tokens into text, or the answering model's `prompter`.
    A language model that may be served comes as its `toolkit`, with a `journal` for its replies.
    """

    compute: Callable[..., Sequence[Signal]]
    record: type[Signal]
    role: Role  # the model that answered, or a key of the study's `helpers`
    level: Level = "answer"  # at "claim", the generations come with their claims
    version: int = 1  # Raise it when the output changes, so that stored records are not reused.
    reads_question: bool = False  # whether `helpers.with_question` applies
    reads_finals: bool = False  # whether its answers come with their final answers, if any
    depends_on_seed: bool = True  # False if it reads no sample and draws no random number
    has_parts: bool = False  # whether it holds only the parts that its detectors name
    cuts_sentences: bool = False  # whether the claims' `language` applies
    has_windows: bool = False  # whether `helpers.windows` applies
    # For estimates: the tokens that it reads, from its spec and those of a prompt and an answer.
    tokens: Callable[[Any, float, float], float] | None = None
    # Without that, a helper reads so many pairs of texts, of at most so many tokens each.
    pairs: float = 0.3
    per: Literal["sample", "token", "tree token"] = "sample"
    longest_text: float = float("inf")
    passes: float = 1  # of the answering model, over a prompt and its answer


def _in_users_file(*given: object) -> NoReturn:
    raise TypeError("A user's signal is found through its file: see `signals.plugins`.")


class _Signals(Registry[SignalType]):
    """It describes a user's signal too, without their file. Its passes are a guess."""

    def __getitem__(self, name: str) -> SignalType:
        if name.startswith(OWN):
            return SignalType(_in_users_file, OwnResult, "generator", passes=3)
        return super().__getitem__(name)


SIGNALS: Registry[SignalType] = _Signals("signal", "secondguess.signals")


def signal(name: str, record: type, role: Role, **traits: Any) -> Callable[[Function], Function]:
    """Register a function, which detectors then name. `traits` are fields of `SignalType`."""

    def add(function: Function) -> Function:
        SIGNALS.add(name, SignalType(function, record, role, **traits))
        return function

    return add
