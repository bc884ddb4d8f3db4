"""Keep what trained detectors read, from one teacher-forced pass."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor

from secondguess.backends.transformers.attention import Pass
from secondguess.backends.transformers.prompts import Prompter
from secondguess.errors import UserError
from secondguess.records import NO_ATTENTION, Features, Generation, Ints
from secondguess.signals.passes import lens
from secondguess.signals.passes.teacher_forcing import force_answers

LAYERS_KEPT = 8  # for each token; all layers would take megabytes a token
_LAGS = {"near": 3, "lags": 10}


def bits_of(states: Tensor) -> Ints:
    return states.bfloat16().cpu().view(torch.int16).numpy().view(np.uint16).copy()


class _Collector:
    """A collector reduces a batch's passes. `contexts` are where the answer prefixes start."""

    def __init__(self, answers: list[range], contexts: list[int], parts: Collection[str]) -> None:
        self.answers, self.contexts, self.parts = answers, torch.tensor(contexts), parts
        self.lags = max([0, *(lags for name, lags in _LAGS.items() if name in parts)])
        self.reads_attention = bool(self.lags) or "lookback" in parts
        self.activations: list[Tensor] = []  # by layer: (tokens, d_ff)
        self._attention: dict[str, list[Tensor]] = defaultdict(list)  # by layer: (B, R, ...)
        # By row, with an entry for each pass: the positions from the one before the answer on.
        self._kept: list[dict[str, list[Tensor]]] = [defaultdict(list) for _ in answers]

    def __call__(self, layer: int, positions: Tensor, weights: Tensor) -> None:
        at = positions.to(weights.device)[None, :, :, None, None]
        if self.lags:
            keys = at - torch.arange(self.lags, device=at.device)
            back = weights.gather(-1, keys.clamp(min=0).expand(*weights.shape[:-1], -1))
            lagged = (back * (keys >= 0)).permute(1, 2, 4, 0, 3).flatten(3)
            self._attention["lags"].append(lagged.cpu())
        if "lookback" in self.parts:
            size = self.contexts.to(at.device)[None, :, None, None, None]
            is_context = torch.arange(weights.shape[-1], device=at.device) < size
            context = (weights * is_context).sum(-1, keepdim=True) / size.clamp(min=1)
            new = (weights * ~is_context).sum(-1, keepdim=True) / (at + 1 - size).clamp(min=1)
            ratios = (context / (context + new))[..., 0]
            self._attention["lookback"].append(ratios.permute(1, 2, 0, 3).flatten(2).cpu())

    def note(self, done: Pass) -> None:
        seen = {*map(len, self._attention.values())}
        if self.reads_attention and seen != {len(done.states) - 1}:
            raise UserError(NO_ATTENTION)
        attention = {name: torch.cat(layers, -1) for name, layers in self._attention.items()}
        for row, (start, end) in enumerate(done.spans):
            kept, early = self._kept[row], self.answers[row].start - 1 - done.starts[row]
            skip = max(early, 0)
            states = [layer[start + skip : end].cpu() for layer in done.states]
            kept["states"].append(torch.stack(states, 1))
            for name, values in attention.items():
                kept[name].append(values[row, skip : end - start])
            if self.activations and 0 <= early < end - start:
                kept["activations"] = [layer[start + early].cpu() for layer in self.activations]
        self._attention.clear()
        self.activations.clear()

    def features(self, row: int, model: Any, tokens: Ints) -> Features:
        kept = self._kept[row]
        states = torch.cat(kept["states"])  # (T + 1, L + 1, d)
        count = states.shape[1] - 1
        spaced = np.unique(np.linspace(0, count, LAYERS_KEPT + 1).round().astype(int).clip(min=1))

        def attention(name: str) -> Any:
            return torch.cat(kept[name])[:-1].half().numpy()

        makers = {
            "last": lambda: bits_of(states[-1]),
            "first": lambda: bits_of(states[0, -1]),
            "mean": lambda: bits_of(states[1:, -1].float().mean(0)),
            "middle": lambda: bits_of(states[1:, count // 2]),
            "layers": lambda: bits_of(states[:-1, spaced.tolist()]),
            "lookback": lambda: attention("lookback"),
            "near": lambda: attention("lags")[:, : _LAGS["near"]].copy(),
            "lags": lambda: attention("lags"),
            "activations": lambda: bits_of(torch.stack(kept["activations"])),
            "lens": lambda: lens.read(model, states[0, 1:], int(tokens[0]) if len(tokens) else 0),
        }
        return Features(**{name: makers[name]() for name in self.parts})  # type: ignore[no-untyped-call]


def capture(
    model: Any,
    generations: Sequence[Generation],
    parts: Collection[str],
    cue: int = 1,
    prompter: Prompter | None = None,
) -> list[Features]:
    """Return the features. `cue` counts the answer prefix's tokens, new to Lookback Lens."""
    forcer, answers = force_answers(model, generations, prompter)
    deque(forcer.read_prefix(), maxlen=0)
    projections = lens.down_projections(model) if "activations" in parts else []

    def run(batch: Sequence[int]) -> list[Features]:
        contexts = [len(generations[index].prompt) - cue for index in batch]
        collector = _Collector([answers[index] for index in batch], contexts, parts)

        def keep_activations(_: Any, inputs: tuple[Tensor]) -> None:
            collector.activations.append(inputs[0][0])

        with ExitStack() as hooks, torch.inference_mode():
            for module in projections:
                hooks.enter_context(module.register_forward_pre_hook(keep_activations))
            for done in forcer.read(batch, collector if collector.reads_attention else None):
                collector.note(done)
            tokens = (generations[index].greedy.tokens for index in batch)
            return [collector.features(row, model, own) for row, own in enumerate(tokens)]

    return forcer.each(run)
