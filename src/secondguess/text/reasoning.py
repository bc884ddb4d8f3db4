"""Find where a model's reasoning ends and its answer starts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Markers:
    start: str
    end: str
    closing: str = ""  # what the model would write to end its reasoning, if more than `end`


KNOWN = (
    Markers("<think>", "</think>", "\n</think>\n\n"),  # DeepSeek, Qwen, SmolLM3, and most others
    Markers("[THINK]", "[/THINK]"),  # Mistral
    Markers(  # gpt-oss
        "<|channel|>",
        "<|channel|>final<|message|>",
        "<|end|><|start|>assistant<|channel|>final<|message|>",
    ),
    Markers("<|channel>", "<channel|>"),  # Gemma 4
    Markers("<|START_THINKING|>", "<|END_THINKING|>"),  # Command A
    Markers("<seed:think>", "</seed:think>"),
    Markers("◁think▷", "◁/think▷"),  # Kimi
    Markers("<thinking>", "</thinking>"),
    Markers("<thought>", "</thought>"),
    Markers("<reasoning>", "</reasoning>"),
)


def markers_of(own_end: str | None = None) -> tuple[Markers, ...]:
    """`own_end` is a model's `think_end_token`. Its reasoning needs no mark at its start."""
    return (Markers("", own_end), *KNOWN) if own_end else KNOWN


def opened_by(text: str, own_end: str | None = None) -> Markers | None:
    """Return the markers of the reasoning that a reply starts with, if it starts with any."""
    return next(
        (m for m in markers_of(own_end) if m.start and text.lstrip().startswith(m.start)), None
    )


def answer_start(text: str, opened: bool = False, own_end: str | None = None) -> int | None:
    """Return where the answer starts in a reply, or None if the reasoning never ends.

    With `opened`, the prompt left the model inside its reasoning. A server does not say so, which
    is why an end counts even without a start.

    >>> answer_start("Lima"), answer_start("Cusco? No.</think> Lima"), answer_start("[THINK]Cusco")
    (0, 19, None)
    >>> answer_start("Lima <reasoning>It is the capital.</reasoning>")
    0
    """
    started = opened_by(text, own_end)
    ends = [m.end for m in markers_of(own_end) if started in (m, None) or not m.start]
    found = [text.index(end) + len(end) for end in ends if end in text]
    if not found:
        return None if opened or started else 0
    answer = text[min(found) :].lstrip()
    has_start = any(m.start and m.start in text[: min(found)] for m in KNOWN)
    if has_start and not (answer or opened or started):
        return 0  # A tagged explanation follows the answer.
    return len(text) - len(answer)
