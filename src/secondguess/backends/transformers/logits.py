"""Reduce a step's logits to the few numbers that are kept, and to what samples draw from."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from secondguess.records import TOP_TOKENS, Floats, Ints, Steps

LIKELY = 0.01  # Focus's cut-off; at most 100 tokens reach it
_RUN = 32  # tokens; it divides most vocabularies


@dataclass(frozen=True)
class Decoding:
    """Only these settings apply: a checkpoint's own generation config is never read."""

    samples: int
    temperature: float
    top_k: int  # 0 keeps every token
    top_p: float
    repetition_penalty: float
    max_new_tokens: int
    seed: int
    adaptive: int | None = None  # the most answers beside the greedy one
    stop: Sequence[str] | None = None
    thinking_budget: int = 0  # tokens; without one, reasoning counts towards `max_new_tokens`

    @classmethod
    def greedy(cls, max_new_tokens: int, thinking_budget: int = 0) -> "Decoding":
        return cls(0, 1, 1, 1, 1, max_new_tokens, seed=0, thinking_budget=thinking_budget)

    @property
    def steps(self) -> int:
        """This bounds a reply's tokens: its reasoning, the text that closes it, and the answer."""
        return self.max_new_tokens + (self.thinking_budget + 16 if self.thinking_budget else 0)

    @property
    def candidates(self) -> int | None:
        """This many tokens nearly always hold the top k and all that tie with the last of them."""
        return 2 * self.top_k + 8 if self.top_k else None

    def uniforms(self, question_id: str) -> Floats:
        """Return (samples, steps) numbers that no batching, sharding or sample count changes."""
        rows = np.empty((self.samples, self.steps))
        for sample, row in enumerate(rows):
            key = hashlib.sha256(json.dumps([self.seed, question_id, sample]).encode()).digest()
            # NumPy promises a stable stream for bit generators, but not for `Generator`.
            bits = np.random.Philox(key=int.from_bytes(key[:16], "little")).random_raw(len(row))
            row[:] = (bits >> np.uint64(11)) * 2.0**-53
        return rows


def largest(values: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Return each row's `count` largest values and their indices, as `topk` does.

    They lie in the `count` runs with the largest maxima, which are several times quicker to find.
    """
    if values.shape[1] % _RUN or values.shape[1] < 4 * _RUN * count:
        top, indices = values.topk(min(count, values.shape[1]))
        return top, indices
    runs = values.unflatten(1, (-1, _RUN)).amax(2).topk(count).indices
    indices = (runs[:, :, None] * _RUN + torch.arange(_RUN, device=values.device)).flatten(1)
    top, best = values.gather(1, indices).topk(count)
    return top, indices.gather(1, best)


def sampling_distribution(
    logits: Tensor, seen: Tensor, decoding: Decoding, candidates: int | None = None
) -> tuple[Tensor, Tensor]:
    """Apply transformers' repetition penalty, temperature, top-k and top-p, in its order.

    `logits` is (B, V) and `seen` (B, any) holds each row's prompt and answer so far. Returns
    candidate tokens and their probabilities, both (B, C), in token order: an order by probability
    would change with rounding, and with it the token that a random number picks.

    Top-k keeps every token tied with the k-th, and 16-bit logits tie often. A row whose ties may
    go on beyond `candidates` gets the token -1 throughout. Without that bound, none does.
    """
    seen = seen.where(seen < logits.shape[1], seen[:, -1:])  # An image's token may have no logit.
    repeated = logits.gather(1, seen)
    penalty = decoding.repetition_penalty
    scores = logits.scatter(
        1, seen, torch.where(repeated < 0, repeated * penalty, repeated / penalty)
    )

    vocabulary = scores.shape[1]
    k = min(decoding.top_k or vocabulary, vocabulary)
    top, tokens = largest(scores, candidates or vocabulary)
    if top.shape[1] < vocabulary:
        tokens = tokens.masked_fill(top[:, -1:] == top[:, k - 1, None], -1)
    top = top.masked_fill(top < top[:, k - 1, None], -torch.inf).double() / decoding.temperature

    # `topk` leaves the order of ties open, and top-p may cut between them.
    tokens, by_token = tokens.sort()
    top = top.gather(1, by_token)
    ascending, order = top.softmax(1).sort(stable=True)
    dropped = ascending.cumsum(1) <= 1 - decoding.top_p
    dropped[:, -1] = False
    return tokens, top.masked_fill(dropped.scatter(1, order, dropped), -torch.inf).softmax(1)


def picking_bytes(vocabulary: int, candidates: int | None) -> int:
    """Return the most that one row's temporaries take, from its logits to its tokens.

    They are a few float32 copies of the logits, and a few int64 and float64 ones of the candidates.
    """
    return 32 * vocabulary + 80 * min(candidates or vocabulary, vocabulary)


def draw(tokens: Tensor, probabilities: Tensor, uniforms: Tensor) -> Tensor:
    """Return the token that each of a row's N uniform numbers picks, as (B, N)."""
    cumulative = probabilities.cumsum(1)
    places = torch.searchsorted(cumulative, uniforms * cumulative[:, -1:], right=True)
    # NaN lands past the end, where a card would fail without naming the question.
    return tokens.gather(1, places.clamp(max=tokens.shape[1] - 1))


@dataclass(frozen=True)
class Step:
    """A step is one row of `Steps`."""

    scalars: Floats  # entropy, logsumexp, mean_logprob, root_mass, boosted_mass
    tokens: Ints  # the likeliest, in descending order
    logprobs: Floats


def reduce_greedy(logits: Tensor, chosen: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Reduce the raw distributions (B, V) of the scored answers to the fields of their `Step`s."""
    logsumexp = logits.logsumexp(1)
    logprobs = logits - logsumexp[:, None]
    entropy = -(logprobs.exp() * logprobs).nansum(1)
    root_mass = (logprobs / 4).exp().sum(1) / (logprobs / 2).exp().sum(1).sqrt()

    # A drop above 0.005 cannot start below rank 200. The chosen token goes first.
    ranked = logprobs.scatter(1, chosen[:, None], 1.0)
    _, tokens = largest(ranked, 201)
    top = logprobs.gather(1, tokens)
    p = top.exp().sort(descending=True).values  # a given answer's token need not be the likeliest
    drop = p[:, :-1] - p[:, 1:]
    steep = (drop > 0.005) & (drop > 0.3 * p[:, :-1])
    last_steep = (steep * torch.arange(steep.shape[1], device=p.device)).amax(1, keepdim=True)
    boosted = p.cumsum(1).gather(1, last_steep)[:, 0]

    scalars = torch.stack([entropy, logsumexp, logprobs.mean(1), root_mass, boosted], 1)
    return scalars, tokens[:, :100], top[:, :100]


def steps_of(scalars: Floats, tokens: Floats, logprobs: Floats) -> list[Step]:
    """Return a step for each row of what `reduce_greedy` gave."""
    columns = scalars.astype(np.float32), tokens.astype(np.int32), logprobs.astype(np.float32)
    return [*map(Step, *columns)]


def stack_steps(steps: list[Step]) -> Steps:
    entropy, logsumexp, mean_logprob, root_mass, boosted = np.stack([s.scalars for s in steps], 1)
    tokens = np.stack([step.tokens for step in steps])
    logprobs = np.stack([step.logprobs for step in steps])
    likely = logprobs >= np.log(LIKELY)
    return Steps(
        entropy=entropy,
        logsumexp=logsumexp,
        mean_logprob=mean_logprob,
        root_mass=root_mass,
        boosted_mass=boosted,
        top_tokens=tokens[:, :TOP_TOKENS].copy(),
        top_logprobs=logprobs[:, :TOP_TOKENS].copy(),
        likely_counts=likely.sum(1, dtype=np.int32),
        likely_tokens=tokens[likely],
        likely_logprobs=logprobs[likely],
    )
