"""Helper models compute these signals. Each takes many generations, so that batches are large."""

import string
from collections.abc import Callable, Sequence
from itertools import permutations, product

import numpy as np

from secondguess.config.specs import SignalSpec
from secondguess.records import (
    CONTRADICTION,
    ENTAILMENT,
    NEUTRAL,
    Agreement,
    Alternatives,
    Clusters,
    Embeddings,
    Entailment,
    Floats,
    Generation,
    Gram,
    Pair,
    PairScorer,
    Relevance,
    Similarity,
    Support,
)
from secondguess.signals.registry import signal
from secondguess.tasks.registry import TASKS
from secondguess.text.segments import sentences

Decode = Callable[[list[int]], str]  # with the generating model's tokenizer, special tokens skipped

LEAVE_ONE_OUT = {"pairs": 1, "longest_text": 60}  # the cost of relevance, for each token

# The label of a pair, by its labels in the two directions.
_MERGED = np.array(
    [
        [ENTAILMENT, ENTAILMENT, NEUTRAL],
        [ENTAILMENT, NEUTRAL, CONTRADICTION],
        [NEUTRAL, CONTRADICTION, CONTRADICTION],
    ],
    dtype=np.int8,
)


def _with_question(generation: Generation, answer: str) -> str:
    """Put the question before the answer. It is empty if the study compares answers alone."""
    return f"{generation.question} {answer}" if generation.question else answer


def _sampled_texts(generation: Generation) -> dict[int, str]:
    """Return question + answer for each distinct sample that is not empty, in sample order."""
    return {
        index: _with_question(generation, generation.answers[index].gist)
        for index in generation.scored_samples.tolist()
    }


def _split(values: Floats, groups: Sequence[Sequence[object]]) -> list[Floats]:
    return np.split(values, np.cumsum([len(group) for group in groups]))[:-1]


def _score_groups(scorer: PairScorer, groups: Sequence[Sequence[Pair]]) -> list[Floats]:
    return _split(scorer([pair for group in groups for pair in group]), groups)


@signal("embeddings", Embeddings, "embedding", reads_finals=True)
def embeddings(
    generations: Sequence[Generation], embed: Callable[[list[str]], Floats]
) -> list[Embeddings]:
    texts = [[answer.gist for answer in generation.answers] for generation in generations]
    vectors = embed([text for group in texts for text in group])
    return [Embeddings(Gram.of(group)) for group in _split(vectors, texts)]


@signal("clusters", Clusters, "nli", reads_finals=True, reads_question=True, pairs=1.5)
def clusters(generations: Sequence[Generation], nli: PairScorer) -> list[Clusters]:
    """A sample joins the first cluster whose first member entails it and is entailed by it.

    Round r founds every question's r-th cluster. Only samples still without a cluster are compared
    with its founder, and the second direction is asked only where the first entails.
    """
    found = [np.full(len(g.answers), -1, dtype=np.int32) for g in generations]
    waiting = [_sampled_texts(generation) for generation in generations]
    cluster = 0
    while any(waiting):
        joining = [
            (question, index, (next(iter(texts.values())), text))
            for question, texts in enumerate(waiting)
            for index, text in texts.items()
        ]
        for is_mirrored in (False, True):
            labels = nli([(b, a) if is_mirrored else (a, b) for _, _, (a, b) in joining])
            entailed = labels.argmax(1) == ENTAILMENT
            joining = [entry for entry, keep in zip(joining, entailed, strict=True) if keep]
        for question, index, _ in joining:
            found[question][index] = cluster
            del waiting[question][index]
        cluster += 1
    return [Clusters(of_answer) for of_answer in found]


@signal(
    "alternatives",
    Alternatives,
    "nli",
    depends_on_seed=False,
    pairs=13,
    per="token",
    longest_text=3,
)
def alternatives(
    generations: Sequence[Generation], nli: PairScorer, decode: Decode
) -> list[Alternatives]:
    """Compare each greedy token with the likeliest tokens in its place, as CCP does."""

    def word(token: int) -> str:
        piece = decode([token])
        return piece.strip(string.whitespace + string.punctuation) or piece

    tables = [generation.steps.top_tokens[:-1] for generation in generations]
    words = {token: word(token) for token in {int(t) for table in tables for t in table.flat}}
    groups = [[(words[row[0]], words[v]) for row in t.tolist() for v in row] for t in tables]
    mirrored = [[(b, a) for a, b in group] for group in groups]
    labels = [scores.argmax(1) for scores in _score_groups(nli, groups + mirrored)]
    return [
        Alternatives(_MERGED[labels[i], labels[len(tables) + i]].reshape(table.shape))
        for i, table in enumerate(tables)
    ]


def _matrices(
    generations: Sequence[Generation], texts: Sequence[dict[int, str]], scorer: PairScorer
) -> list[Floats]:
    """Score every ordered pair of each question's texts, by their indices among its answers."""
    groups = [list(product(t.values(), t.values())) for t in texts]
    matrices: list[Floats] = []
    for found, t, scores in zip(generations, texts, _score_groups(scorer, groups), strict=True):
        count, width = len(found.answers), scores.shape[1:]
        matrices.append(np.full((count, count, *width), np.nan, dtype=np.float32))
        matrices[-1][np.ix_([*t], [*t])] = scores.reshape(len(t), len(t), *width)
    return matrices


@signal("similarity", Similarity, "similarity", reads_finals=True, reads_question=True, pairs=3)
def similarity(generations: Sequence[Generation], scorer: PairScorer) -> list[Similarity]:
    texts = [_sampled_texts(generation) for generation in generations]
    return [*map(Similarity, _matrices(generations, texts, scorer))]


@signal("entailment", Entailment, "nli", reads_finals=True, reads_question=True, pairs=3.7)
def entailment(generations: Sequence[Generation], nli: PairScorer) -> list[Entailment]:
    texts = [
        {i: _with_question(g, answer.gist) for i, answer in enumerate(g.answers) if answer.text}
        for g in generations
    ]
    return [*map(Entailment, _matrices(generations, texts, nli))]


def support(
    generations: Sequence[Generation], nli: PairScorer, split: Callable[[Generation], list[str]]
) -> list[Support]:
    """Score SelfCheckGPT's pairs. `split` gives the greedy answer's sentences or claims."""
    texts = [_sampled_texts(generation) for generation in generations]
    parts = [[_with_question(g, part) for part in split(g)] for g in generations]
    groups = [list(product(s, t.values())) for s, t in zip(parts, texts, strict=True)]
    results = []
    for g, s, t, scores in zip(generations, parts, texts, _score_groups(nli, groups), strict=True):
        matrix = np.full((len(s), len(g.answers), 3), np.nan, dtype=np.float32)
        matrix[:, [*t]] = scores.reshape(len(s), len(t), 3)
        results.append(Support(matrix))
    return results


@signal("support", Support, "nli", reads_finals=True, reads_question=True, pairs=0.6)
def sentence_support(
    generations: Sequence[Generation], nli: PairScorer, spec: SignalSpec
) -> list[Support]:
    def split(generation: Generation) -> list[str]:
        text = generation.greedy.gist
        spans = sentences(text) if TASKS[spec.wording.task].rewrites_input else []
        return [text[start:end] for start, end in spans] or [text]

    return support(generations, nli, split)


@signal("agreement", Agreement, "similarity", reads_finals=True, pairs=1.1)
def agreement(generations: Sequence[Generation], raw_scorer: PairScorer) -> list[Agreement]:
    sampled = [np.unique(generation.scored_samples) for generation in generations]
    groups = [
        [pair for i in indices for pair in permutations([g.greedy.gist, g.answers[i].gist], 2)]
        for g, indices in zip(generations, sampled, strict=True)
    ]
    results = []
    for g, indices, scores in zip(
        generations, sampled, _score_groups(raw_scorer, groups), strict=True
    ):
        of_answer = np.full(len(g.answers), np.nan, dtype=np.float32)
        of_answer[indices] = scores.reshape(-1, 2).mean(1)
        results.append(Agreement(of_answer))
    return results


@signal(
    "relevance", Relevance, "similarity", reads_question=True, per="tree token", **LEAVE_ONE_OUT
)
def relevance(
    generations: Sequence[Generation], scorer: PairScorer, decode: Decode
) -> list[Relevance]:
    """A token's relevance in SAR is one minus the answer's similarity to itself without it."""

    def pairs(generation: Generation, tokens: list[int]) -> list[Pair]:
        whole = _with_question(generation, decode(tokens).strip())
        if len(tokens) == 1:  # its weight is 1 whatever its relevance, so spare the helper
            return [(whole, whole)]
        shorter = (decode(tokens[:t] + tokens[t + 1 :]).strip() for t in range(len(tokens)))
        return [(whole, _with_question(generation, text)) for text in shorter]

    groups = [pairs(g, answer.tokens.tolist()) for g in generations for answer in g.answers]
    scores = iter(_score_groups(scorer, groups))
    return [
        Relevance([(1 - next(scores)).astype(np.float32) for _ in generation.answers])
        for generation in generations
    ]


@signal(
    "own_relevance",
    Relevance,
    "similarity",
    depends_on_seed=False,
    reads_question=True,
    per="token",
    **LEAVE_ONE_OUT,
)
def greedy_relevance(
    generations: Sequence[Generation], scorer: PairScorer, decode: Decode
) -> list[Relevance]:
    return relevance([generation.first_samples(0) for generation in generations], scorer, decode)
