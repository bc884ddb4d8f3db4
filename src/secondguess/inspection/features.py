"""One teacher-forced pass that keeps what trained detectors read."""

from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor

from secondguess.generation.attention import Pass
from secondguess.inspection import lens
from secondguess.inspection.reading import answer_reader
from secondguess.records import Features, Generation, Ints

LAYERS_KEPT = 8  # for each token; all layers would take megabytes a token
_LAGS = {"near": 3, "lags": 10}


def _bits(states: Tensor) -> Ints:
    return states.bfloat16().cpu().view(torch.int16).numpy().view(np.uint16).copy()


class _Collector:
    """Reduces the passes over one batch. `contexts` says where each row's answer cue starts."""

    def __init__(self, answers: list[range], contexts: list[int], parts: Collection[str]) -> None:
        self.answers, self.contexts, self.parts = answers, torch.tensor(contexts), parts
        self.lags = max([0, *(lags for name, lags in _LAGS.items() if name in parts)])
        self.activations: list[Tensor] = []  # by layer: (tokens, d_ff)
        self._looks: dict[str, list[Tensor]] = defaultdict(list)  # by layer: (B, R, ..., heads)
        self._positions = torch.empty(0)
        # By row, with an entry for each pass: the positions from the one before the answer on.
        self._kept: list[dict[str, list[Tensor]]] = [defaultdict(list) for _ in answers]

    def __call__(self, layer: int, positions: Tensor, weights: Tensor) -> None:
        self._positions = positions
        at = positions.to(weights.device)[None, :, :, None, None]
        if self.lags:
            keys = at - torch.arange(self.lags, device=at.device)
            back = weights.gather(-1, keys.clamp(min=0).expand(*weights.shape[:-1], -1))
            self._looks["lags"].append((back * (keys >= 0)).permute(1, 2, 4, 0, 3).flatten(3).cpu())
        if "lookback" in self.parts:
            size = self.contexts.to(at.device)[None, :, None, None, None]
            is_context = torch.arange(weights.shape[-1], device=at.device) < size
            context = (weights * is_context).sum(-1, keepdim=True) / size.clamp(min=1)
            new = (weights * ~is_context).sum(-1, keepdim=True) / (at + 1 - size).clamp(min=1)
            ratios = (context / (context + new))[..., 0]
            self._looks["lookback"].append(ratios.permute(1, 2, 0, 3).flatten(2).cpu())

    def note(self, done: Pass) -> None:
        looks = {name: torch.cat(layers, -1) for name, layers in self._looks.items()}
        ends = (done.last + 1).tolist()
        firsts = self._positions[:, 0].tolist()
        for row, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
            kept, early = self._kept[row], self.answers[row].start - 1 - firsts[row]
            skip = max(early, 0)
            kept["states"].append(
                torch.stack([s[start + skip : end].cpu() for s in done.states], 1)
            )
            for name, values in looks.items():
                kept[name].append(values[row, skip : end - start])
            if self.activations and 0 <= early < end - start:
                kept["activations"] = [layer[start + early].cpu() for layer in self.activations]
        self._looks.clear()
        self.activations.clear()

    def features(self, row: int, model: Any, tokens: Ints) -> Features:
        kept = self._kept[row]
        states = torch.cat(kept["states"])  # (T + 1, L + 1, d)
        count = states.shape[1] - 1
        spaced = np.unique(np.linspace(0, count, LAYERS_KEPT + 1).round().astype(int).clip(min=1))

        def looks(name: str) -> Any:
            return torch.cat(kept[name])[:-1].half().numpy()

        makers = {
            "last": lambda: _bits(states[-1]),
            "first": lambda: _bits(states[0, -1]),
            "mean": lambda: _bits(states[1:, -1].float().mean(0)),
            "middle": lambda: _bits(states[1:, count // 2]),
            "layers": lambda: _bits(states[:-1, spaced.tolist()]),
            "lookback": lambda: looks("lookback"),
            "near": lambda: looks("lags")[:, : _LAGS["near"]].copy(),
            "lags": lambda: looks("lags"),
            "activations": lambda: _bits(torch.stack(kept["activations"])),
            "lens": lambda: lens.read(model, states[0, 1:], int(tokens[0]) if len(tokens) else 0),
        }
        return Features(**{name: makers[name]() for name in self.parts})  # type: ignore[no-untyped-call]


def capture(
    model: Any, generations: Sequence[Generation], parts: Collection[str], cue: int = 1
) -> list[Features]:
    """`cue` counts the prompt's last tokens, which Lookback Lens takes as new."""
    reader, answers = answer_reader(model, generations)
    deque(reader.read_prefix(), maxlen=0)
    projections = lens.down_projections(model) if "activations" in parts else []

    def run(batch: Sequence[int]) -> list[Features]:
        contexts = [len(generations[index].prompt) - cue for index in batch]
        collector = _Collector([answers[index] for index in batch], contexts, parts)
        with ExitStack() as hooks, torch.inference_mode():
            for module in projections:
                hooks.enter_context(
                    module.register_forward_pre_hook(
                        lambda _, inputs: collector.activations.append(inputs[0][0])
                    )
                )
            for done in reader.read(batch, collector):
                collector.note(done)
            tokens = (generations[index].greedy.tokens for index in batch)
            return [collector.features(row, model, own) for row, own in enumerate(tokens)]

    return reader.each(run)
