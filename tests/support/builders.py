"""Small records with chosen numbers."""

import numpy as np

from secondguess import records
from secondguess.detectors.catalog import EVERY, find
from secondguess.detectors.registry import CLAIM_METHODS, METHODS, TRAINED
from secondguess.pipeline.resolve import resolve
from secondguess.records import Answer, Generation, Gram, Steps
from secondguess.signals.rereading import Rereading

# The detectors and signals that need neither passages nor options. The others have their own tests.
OF_ANY_TASK = [name for name in EVERY if not find(name).method.question_part]
_GENERAL = [
    m for kind in (METHODS, TRAINED, CLAIM_METHODS) for m in kind.values() if not m.question_part
]
GENERAL_SIGNALS = sorted({signal for method in _GENERAL for signal in method.signals})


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
        logits=20 + np.log(np.array(probabilities, dtype=np.float64)),
    )


def generation(answers, samples, states=None, logsumexp=None, top=None, top_tokens=None):
    """`states` (M, d) are the middle of three layers. The predicting states are twice those."""
    random = np.random.default_rng(0)
    states = random.normal(size=(len(answers), 4)) if states is None else np.array(states, float)
    layers = np.stack([random.normal(size=states.shape), states, random.normal(size=states.shape)])
    count = len(answers[0].tokens) + 1
    top = np.array(top or [0.5, 0.3])
    whole = np.append(top, np.full(48 - len(top), max(1 - top.sum(), 1e-9) / (48 - len(top))))
    steps = Steps(
        entropy=np.full(count, -(whole @ np.log(whole))),
        logsumexp=np.array(logsumexp or [20.0] * count),
        mean_logprob=np.full(count, np.log(whole).mean()),
        root_mass=np.full(count, np.sqrt(whole**0.5 / (whole**0.5).sum()).sum()),
        boosted_mass=np.full(count, top.sum()),
        top_tokens=np.tile(top_tokens or np.arange(len(top)), (count, 1)),
        top_logprobs=np.log(np.tile(top, (count, 1))),
        likely_counts=np.full(count, len(top)),
        likely_tokens=np.tile(np.arange(len(top)), count),
        likely_logprobs=np.tile(np.log(top), count),
    )
    prompt, samples = np.array([1, 2]), np.array(samples)
    return Generation(
        "q", "Q?", prompt, answers, samples, steps, Gram.of(layers), Gram.of(2 * layers), 48
    )


def inspection(count, look=0.3, layers=3, heads=2, **fields):
    """Of an answer with `count` tokens, in which every attention weight is `look`."""
    defaults = {
        "diagonal": np.full((count + 1, layers, heads), look),
        "prompt_diagonal": np.full(layers, 2 * np.log(look)),
        "strongest": np.tril(np.full((count, count), look), -1),
        "spectrum": np.full(count + 2, 1 / look),
        "answer_spectrum": np.full(count, 1 / look),
        "mean_state": np.array([1 - look, 0, 0]),
    }
    return records.Inspection(**defaults | fields)


def signals(found):
    """Distinct answers contradict each other, and the model's mood follows its probability."""
    count, tokens = len(found.answers), len(found.greedy.tokens)
    sure, same = float(np.exp(found.greedy.logprobs.sum())), np.eye(count)
    nli = np.where(same[..., None], [1, 0, 0], [0.05, 0.15, 0.8])
    relevance = records.Relevance([np.ones(len(a.tokens)) for a in found.answers])
    vectors = np.random.default_rng(1).normal(size=(count, 8))
    return {
        "embeddings": records.Embeddings(Gram.of(vectors)),
        "clusters": records.Clusters(np.arange(count)),
        "alternatives": records.Alternatives(np.tile([0, 2], (tokens, 1))),
        "similarity": records.Similarity(np.where(same, 1, 0.3)),
        "relevance": relevance,
        "own_relevance": relevance,
        "entailment": records.Entailment(nli),
        "support": records.Support(nli[:1]),
        "agreement": records.Agreement(np.where(same[0], 0.97, 0.3)),
        "keywords": records.Keywords(np.ones(tokens, bool)),
        "inspection": inspection(tokens, sure),
        "verdict": records.Verdict(4 * sure - 2),
        "statement": records.Statement(f"{sure:.2f}"),
        "rereading": Rereading(np.log([sure, 0.9]), np.ones(2), np.zeros((3, 2), np.uint16)),
    }


def learnt(name):
    """What a detector learns from sure answers, and from a wider background."""
    fit = METHODS[find(name).base].fit
    if fit is None:
        return {}
    if name.startswith("focus"):
        return {"fitted": fit.train([[(np.array([9]), np.array([9]))] * 8]), "background": None}
    states = np.random.default_rng(0).normal(size=(20, 3))
    return {"fitted": fit.train([0.1 * states]), "background": fit.train([states])}


def score(name, found, options=None, **given):
    return find(name).bind(options or {})(found, signals(found) | learnt(name) | given)


def resolved(config):
    return resolve(config, read_datasets=False)
