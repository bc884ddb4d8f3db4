"""Small records with chosen numbers."""

import numpy as np

from secondguess.records import Answer, Generation, Gram, Steps


def answer(text, probabilities, tokens=None, stop=0.5):
    count = len(probabilities)
    return Answer(
        text=text,
        tokens=np.array(range(count) if tokens is None else tokens, dtype=np.int32),
        logprobs=np.log(np.array(probabilities, dtype=np.float64)),
        spans=np.zeros((count, 2), dtype=np.int32),
        largest_processed=np.log(np.full(count, 0.8)),
        stop_token=None if stop is None else 2,
        stop_logprob=None if stop is None else float(np.log(stop)),
        reasoning=np.zeros(0, dtype=np.int32),
        truncated=stop is None,
    )


def generation(answers, samples, states=None, logsumexp=None, top=None, top_tokens=None):
    """`states` (M, d) are the middle of three layers. The predicting states are twice those."""
    random = np.random.default_rng(0)
    states = random.normal(size=(len(answers), 4)) if states is None else np.array(states, float)
    layers = np.stack([random.normal(size=states.shape), states, random.normal(size=states.shape)])
    count = len(answers[0].tokens) + 1
    zeros, top = np.zeros(count), np.array(top or [0.5, 0.3])
    steps = Steps(
        entropy=zeros,
        logsumexp=np.array(logsumexp or [20.0] * count),
        mean_logprob=zeros,
        root_mass=zeros,
        boosted_mass=zeros,
        top_tokens=np.tile(top_tokens or np.arange(len(top)), (count, 1)),
        top_logprobs=np.log(np.tile(top, (count, 1))),
        likely_counts=zeros.astype(np.int32),
        likely_tokens=np.zeros(0, np.int32),
        likely_logprobs=np.zeros(0),
    )
    prompt, samples = np.array([1, 2]), np.array(samples)
    return Generation(
        "q", "Q?", prompt, answers, samples, steps, Gram.of(layers), Gram.of(2 * layers), 48
    )
