"""Reduce attention and states during one teacher-forced pass.

No attention matrix is ever whole: a pass sees a few hundred rows of one layer's at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from secondguess.backends.transformers.attention import Pass
from secondguess.backends.transformers.prompts import Prompter
from secondguess.records import ATTENTION_FLOOR, Floats, Generation, Inspection
from secondguess.signals.passes.teacher_forcing import force_answers


@dataclass
class _Notes:
    """The notes keep what is needed of the positions read, with a list entry for each pass."""

    diagonal: list[Tensor] = field(default_factory=list)  # (tokens, L, heads)
    middle: list[Tensor] = field(default_factory=list)  # (tokens, d)
    last_sum: list[Tensor] = field(default_factory=list)  # (d,)
    strongest: list[Tensor] = field(default_factory=list)  # (tokens, T)


class _Observer:
    """An observer reduces a batch's passes. `answers` are the positions of each row's answer."""

    def __init__(self, answers: Sequence[range]) -> None:
        self.answers = answers
        self._first = min(answer.start for answer in answers)
        self.notes = [_Notes() for _ in answers]
        self._diagonals: list[Tensor] = []
        self._strongest = torch.empty(0)

    def __call__(self, layer: int, positions: Tensor, weights: Tensor) -> None:
        own = positions.to(weights.device)[None, :, :, None, None].expand(*weights.shape[:-1], 1)
        diagonal = weights.gather(-1, own)[..., 0].permute(1, 2, 0, 3).flatten(2)  # (B, R, heads)
        self._diagonals.append(diagonal.to(positions.device))
        strongest = weights[..., self._first :].amax((0, 3)).to(positions.device)  # (B, R, keys)
        self._strongest = strongest.maximum(self._strongest) if layer else strongest

    def note(self, done: Pass) -> None:
        layers = self._diagonals
        if len(layers) == len(done.states) - 1 and len({layer.shape for layer in layers}) == 1:
            diagonals, strongest = torch.stack(layers, 2).cpu(), self._strongest.cpu()
        else:  # Without attention weights in every layer, only the states are kept.
            shape = len(done.spans), len(done.states[0])
            diagonals, strongest = torch.empty(*shape, 0, 0), torch.empty(*shape, 0)
        self._diagonals = []
        middle, last = (done.states[i].cpu() for i in ((len(done.states) - 1) // 2, -1))
        for row, (start, end) in enumerate(done.spans):
            notes, answer, count = self.notes[row], self.answers[row], end - start
            notes.diagonal.append(diagonals[row, :count])
            notes.middle.append(middle[start:end])
            notes.last_sum.append(last[start:end].double().sum(0))
            seen = strongest[row, :count, answer.start - self._first : answer.stop - self._first]
            notes.strongest.append(torch.nn.functional.pad(seen, (0, len(answer) - seen.shape[1])))


def _spectrum(states: Tensor) -> Floats:
    """Return the ascending eigenvalues. The smaller Gram matrix has all but the zeros."""
    rows = states.double()
    rows = rows - rows.mean(1, keepdim=True)
    if not rows.isfinite().all():  # a state overflowed float16
        return torch.full((len(rows),), torch.nan).numpy()
    products = rows @ rows.T if len(rows) <= rows.shape[1] else rows.T @ rows
    values = torch.linalg.eigvalsh(products).clamp(min=0)
    return torch.nn.functional.pad(values, (len(rows) - len(values), 0)).float().numpy()


def _inspection(shared: _Notes, own: _Notes, answer: range) -> Inspection:
    diagonal = torch.cat(shared.diagonal + own.diagonal)
    middle = torch.cat(shared.middle + own.middle)
    logs = (diagonal[: answer.start] + ATTENTION_FLOOR).log()
    mean_state = torch.stack(shared.last_sum + own.last_sum).sum(0) / answer.stop
    return Inspection(
        diagonal=diagonal[answer.start - 1 :].numpy().copy(),
        prompt_diagonal=logs.mean(2).double().sum(0).numpy(),
        strongest=torch.cat(own.strongest)[-len(answer) - 1 : -1].numpy().copy(),
        spectrum=_spectrum(middle),
        answer_spectrum=_spectrum(middle[answer.start :]),
        mean_state=mean_state.float().numpy(),
    )


def inspect(
    model: Any, generations: Sequence[Generation], prompter: Prompter | None = None
) -> list[Inspection]:
    forcer, answers = force_answers(model, generations, prompter)
    shared = _Observer([range(len(forcer.prefix), len(forcer.prefix))])
    for done in forcer.read_prefix(shared):
        shared.note(done)

    def run(batch: Sequence[int]) -> list[Inspection]:
        observer = _Observer([answers[index] for index in batch])
        for done in forcer.read(batch, observer):
            observer.note(done)
        pairs = zip(observer.notes, observer.answers, strict=True)
        return [_inspection(shared.notes[0], notes, answer) for notes, answer in pairs]

    return forcer.each(run)
