"""Factoscope, with small encoders, reads a row for each layer: the lens, then the MLP."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy.spatial.distance import cdist
from torch import Tensor, nn

from secondguess.detectors.supervised.descent import Batch, Network, outputs, train
from secondguess.detectors.supervised.training_set import Learner, Options, TrainingSet
from secondguess.detectors.supervised.weights import Weights
from secondguess.detectors.trained import Example
from secondguess.records import TOP_TOKENS, Floats

_EDGES = [1, 1 + TOP_TOKENS, 1 + 2 * TOP_TOKENS]
_CODE = 24  # numbers from each input


def _encoder(stride: int) -> nn.Module:
    return nn.Sequential(
        *(nn.Conv2d(1, 8, (1, stride), (1, stride)), nn.ReLU()),
        *(nn.Conv2d(8, 8, 3, 2, 1), nn.ReLU()),
        *(nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(8 * 16, _CODE)),
    )


class Factoscope(Network):
    def __init__(self, shape: Sequence[int], options: Options) -> None:
        super().__init__(shape, options)
        self.recurrent = nn.ModuleList(
            [nn.GRU(1, 128, batch_first=True), nn.GRU(128, 64, batch_first=True)]
        )
        self.of_ranks = nn.Linear(64, _CODE)
        stride = max(1, (shape[0] - _EDGES[-1]) // 64)
        self.of_maps = nn.ModuleList([_encoder(1), _encoder(1), _encoder(stride)])
        self.joined = nn.Linear(4 * _CODE, 64)

    def forward(self, batch: Batch) -> Tensor:
        ranks, *maps, _ = batch.values.tensor_split(_EDGES, -1)
        maps.append(self.standardised(batch.values)[..., _EDGES[-1] :])
        for layer in self.recurrent:
            ranks = layer(ranks)[0]
        codes = [encode(one[:, None]) for encode, one in zip(self.of_maps, maps, strict=True)]
        joined = self.joined(torch.cat([self.of_ranks(ranks[:, -1]), *codes], 1))
        return nn.functional.normalize(joined.relu())

    def loss(self, outputs: Tensor, wrong: Tensor, share_wrong: float) -> Tensor:
        """Return the triplet loss with margin 1, over all triplets of the batch."""
        distances = ((outputs[:, None] - outputs).square().sum(-1) + 1e-12).sqrt()
        same = wrong[:, None] == wrong
        alike = same & ~torch.eye(len(same), dtype=torch.bool, device=same.device)
        valid = alike[:, :, None] & ~same[:, None]
        losses = (distances[:, :, None] - distances[:, None] + 1).relu()
        return (losses * valid).sum() / valid.sum().clamp(min=1)


def _fit(training: TrainingSet, options: Options) -> Weights:
    held = next(training.folds(4))
    weights, support = train(Factoscope, training.take(~held), options), training.take(held)
    codes = outputs(Factoscope, weights, support.examples, options)
    return weights | {"right": codes[~support.wrong], "wrong": codes[support.wrong]}


def _predict(weights: Weights, examples: Sequence[Example], options: Options) -> Floats:
    codes = outputs(Factoscope, weights, examples, options)
    right, wrong = (cdist(codes, weights[kind]).min(1) for kind in ("right", "wrong"))
    return np.asarray(right - wrong)


FACTOSCOPE = Learner(_fit, _predict)
