"""SAPLMA, MIND, Sheeps and UHead are small networks over states or attention."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy

from secondguess.detectors.supervised.descent import Batch, Network, classifier, outputs, train
from secondguess.detectors.supervised.linear import fit_logistic, probabilities
from secondguess.detectors.supervised.training_set import Learner, Options, TrainingSet
from secondguess.detectors.supervised.weights import Weights, nested, unnested
from secondguess.detectors.trained import Example
from secondguess.records import Floats


class Saplma(Network):
    def __init__(self, shape: Sequence[int], options: Options) -> None:
        super().__init__(shape, options)
        sizes = pairwise([*shape, 256, 128, 64])
        self.hidden = nn.Sequential(*(m for a, b in sizes for m in (nn.Linear(a, b), nn.ReLU())))
        self.output = nn.Linear(64, 1)

    def forward(self, batch: Batch) -> Tensor:
        logits: Tensor = self.output(batch.mean(self.hidden(self.standardised(batch.values))))
        return logits[:, 0]


class Mind(Saplma):
    """One logit stands for the authors' two, of which only the difference counts."""

    learning_rate, weight_decay = 5e-4, 1e-5

    def __init__(self, shape: Sequence[int], options: Options) -> None:
        super().__init__(shape, options)
        self.hidden.insert(0, nn.Dropout(0.2))

    def loss(self, outputs: Tensor, wrong: Tensor, share_wrong: float) -> Tensor:
        logits = torch.stack([torch.zeros_like(outputs), outputs], 1)
        return cross_entropy(
            logits, wrong.long(), logits.new_tensor([share_wrong, 1 - share_wrong])
        )


class Pooling(Network):
    """Sheeps has a probe for each layer. They share no weight, so they train side by side."""

    learning_rate = 0.01

    def __init__(self, shape: Sequence[int], options: Options) -> None:
        super().__init__(shape, options)
        # Saved detectors hold the coefficients under the name `slopes`.
        self.query, self.slopes = (nn.Parameter(torch.zeros(*shape)) for _ in range(2))
        self.intercept = nn.Parameter(torch.zeros(shape[0]))

    def forward(self, batch: Batch) -> Tensor:
        states = self.standardised(batch.values)  # (B, tokens, layers, d)
        attention = (states * self.query).sum(-1).masked_fill(~batch.real[..., None], -torch.inf)
        return (attention.softmax(1) * (states * self.slopes).sum(-1)).sum(1) + self.intercept

    def loss(self, outputs: Tensor, wrong: Tensor, share_wrong: float) -> Tensor:
        return binary_cross_entropy_with_logits(outputs, wrong[:, None].expand_as(outputs).float())


def _fit_sheeps(training: TrainingSet, options: Options) -> Weights:
    first, second = map(training.take, training.folds(2))
    probes = train(Pooling, first, options)
    logits = outputs(Pooling, probes, second.examples, options)
    return probes | nested("over", fit_logistic(logits, second.wrong))


def _predict_sheeps(weights: Weights, examples: Sequence[Example], options: Options) -> Floats:
    return probabilities(unnested("over", weights), outputs(Pooling, weights, examples, options))


def _block(inputs: int, width: int) -> list[nn.Module]:
    return [nn.Linear(inputs, width), nn.LayerNorm(width), nn.GELU()]


class UHead(Network):
    weight_decay, warm_up, optimiser = 0.1, 0.05, torch.optim.AdamW

    def __init__(self, shape: Sequence[int], options: Options) -> None:
        super().__init__(shape, options)
        width = options["width"]
        self.learning_rate = 1e-4 * 768 / width  # the authors' at 768; narrower layers need more
        self.project = nn.Sequential(
            *_block(shape[0], 2 * width), nn.Dropout(0.1), *_block(2 * width, width)
        )
        self.marks = nn.Embedding(2, width)
        layer = nn.TransformerEncoderLayer(width, 8, width * 8 // 3, 0.1, "gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.output = nn.Sequential(*_block(width, width), nn.Dropout(0.1), nn.Linear(width, 1))

    def forward(self, batch: Batch) -> Tensor:
        tokens = self.project(batch.values) + self.marks(batch.inside.long())
        encoded = self.encoder(tokens, src_key_padding_mask=~batch.real)
        logits: Tensor = self.output(batch.mean(encoded))
        return logits[:, 0]

    def loss(self, outputs: Tensor, wrong: Tensor, share_wrong: float) -> Tensor:
        weight = outputs.new_tensor(3)
        return binary_cross_entropy_with_logits(outputs, wrong.float(), pos_weight=weight)


SAPLMA, MIND, UHEAD = classifier(Saplma), classifier(Mind), classifier(UHead)
SHEEPS = Learner(_fit_sheeps, _predict_sheeps)
