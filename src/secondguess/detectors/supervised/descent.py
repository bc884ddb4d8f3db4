"""The small networks train by gradient descent. Their examples have tokens or layers first."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn

from secondguess.detectors.supervised.training_set import Learner, Options, TrainingSet
from secondguess.detectors.supervised.weights import Weights
from secondguess.detectors.trained import Example
from secondguess.models.hardware import pick_training_device
from secondguess.records import Floats

BATCH = 32


@dataclass(frozen=True)
class Batch:
    values: Tensor  # (B, tokens, ...), padded
    real: Tensor  # (B, tokens)
    inside: Tensor  # (B, tokens): the claim's tokens, or else the real ones

    def mean(self, values: Tensor) -> Tensor:
        """Average (B, tokens, width) over the tokens inside."""
        return (values * self.inside[..., None]).sum(1) / self.inside.sum(1, keepdim=True)


def _batch(examples: Sequence[Example], device: torch.device) -> Batch:
    shape = len(examples), max(len(example.values) for example in examples)
    values = np.zeros((*shape, *examples[0].values.shape[1:]), dtype=np.float32)
    real, inside = np.zeros(shape, dtype=bool), np.zeros(shape, dtype=bool)
    for row, example in enumerate(examples):
        count = len(example.values)
        values[row, :count], real[row, :count] = example.values, True
        inside[row, example.inside or slice(count)] = True
    return Batch(*(torch.from_numpy(array).to(device) for array in (values, real, inside)))


class Network(nn.Module):
    """A subclass builds itself from the shape of one token's values and from its options."""

    learning_rate, weight_decay, warm_up = 1e-3, 0.0, 0.0
    optimiser: Callable[..., torch.optim.Optimizer] = torch.optim.Adam
    centre: Tensor
    spread: Tensor

    def __init__(self, shape: Sequence[int], options: Options) -> None:
        super().__init__()
        self.register_buffer("centre", torch.zeros(*shape))
        self.register_buffer("spread", torch.ones(*shape))

    def standardised(self, values: Tensor) -> Tensor:
        return (values - self.centre) / self.spread

    def loss(self, outputs: Tensor, wrong: Tensor, share_wrong: float) -> Tensor:
        return nn.functional.binary_cross_entropy_with_logits(outputs, wrong.float())


def _moments(examples: Sequence[Example]) -> tuple[Tensor, Tensor]:
    """Return the mean and the standard deviation over the tokens inside."""

    def tokens() -> Iterator[Floats]:
        return (e.values[e.inside or slice(None)].astype(np.float64) for e in examples)

    # The examples are summed in turn, since claims share their answer's array.
    count = sum(map(len, tokens()))
    mean = sum(rows.sum(0) for rows in tokens()) / count
    spread = np.sqrt(sum(((rows - mean) ** 2).sum(0) for rows in tokens()) / count)
    return torch.tensor(mean).float(), torch.tensor(np.where(spread > 1e-6, spread, 1)).float()


def train(kind: type[Network], training: TrainingSet, options: Options) -> Weights:
    """Train for a fixed number of epochs, so that nothing is chosen on held-out data."""
    device, count = pick_training_device(options["device"]), len(training.wrong)
    torch.manual_seed(options["seed"])
    network = kind(training.examples[0].values.shape[1:], options)
    network.centre, network.spread = _moments(training.examples)
    network.to(device).train()
    optimiser = kind.optimiser(
        network.parameters(), network.learning_rate, weight_decay=kind.weight_decay, fused=True
    )
    rising = kind.warm_up * options["epochs"] * math.ceil(count / BATCH)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda n: min(1, (n + 1) / (rising + 1))
    )
    wrong = torch.from_numpy(training.wrong).to(device)
    for _ in range(options["epochs"]):
        for rows in torch.randperm(count).split(BATCH):
            outputs = network(_batch([training.examples[row] for row in rows.tolist()], device))
            optimiser.zero_grad()
            network.loss(outputs, wrong[rows], float(training.wrong.mean())).backward()
            optimiser.step()
            schedule.step()
    return {name: values.cpu().numpy() for name, values in network.state_dict().items()}


def outputs(
    kind: type[Network], weights: Weights, examples: Sequence[Example], options: Options
) -> Floats:
    device = pick_training_device(options["device"])
    with torch.random.fork_rng([]):  # building draws numbers, and this may be a user's program
        network = kind(weights["centre"].shape, options)
    network.load_state_dict({name: torch.tensor(weights[name]) for name in network.state_dict()})
    network.to(device).eval()
    with torch.inference_mode():
        starts = range(0, len(examples), BATCH)
        found = [network(_batch(examples[start : start + BATCH], device)) for start in starts]
    return torch.cat(found).cpu().double().numpy()


def classifier(kind: type[Network]) -> Learner:
    """Return the learner for a network that gives the logit of being wrong."""
    return Learner(partial(train, kind), lambda *given: expit(outputs(kind, *given)))
