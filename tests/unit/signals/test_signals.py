"""The helper signals, with stand-in helpers whose answers are known."""

import numpy as np
from builders import answer, generation

from secondguess.records import CONTRADICTION, ENTAILMENT, NEUTRAL
from secondguess.signals import comparisons as signals


def nli_from(label_of, asked=None):
    def nli(pairs):
        if asked is not None:
            asked.extend(pair for pair in pairs if pair[0] != pair[1])
        labels = [ENTAILMENT if a == b else label_of(a, b) for a, b in pairs]
        return np.eye(3)[np.array(labels, dtype=int)]

    return nli


def test_clusters_equal_the_sequential_rule_and_ask_for_fewer_pairs():
    random = np.random.default_rng(0)
    entails = random.random((7, 7)) < 0.6  # neither symmetric nor transitive
    np.fill_diagonal(entails, True)
    answers = [answer(str(i), [0.5]) for i in range(7)]
    found = [generation(answers, random.integers(7, size=9)) for _ in range(30)]
    asked = []
    nli = nli_from(lambda a, b: ENTAILMENT if entails[int(a[-1]), int(b[-1])] else NEUTRAL, asked)

    for one, clusters in zip(found, signals.clusters(found, nli), strict=True):
        founders, expected = [], []
        for sample in one.samples:
            fits = [c for c, f in enumerate(founders) if entails[f, sample] and entails[sample, f]]
            founders += [] if fits else [sample]
            expected.append(fits[0] if fits else len(founders) - 1)
        assert clusters.of_answer[one.samples].tolist() == expected
    assert all(a.startswith("Q? ") and b.startswith("Q? ") for a, b in asked)
    assert len(asked) < 0.6 * sum(len(set(g.samples)) * (len(set(g.samples)) - 1) for g in found)


def test_alternatives_strip_tokens_and_merge_both_directions():
    pieces = [" Paris", "paris.", "Lyon", " the", "Rome", "...", "Paris,"]
    forward = {"paris": ENTAILMENT, "Lyon": CONTRADICTION, "Rome": ENTAILMENT}
    backward = {"Rome": CONTRADICTION, "...": CONTRADICTION}
    nli = nli_from(
        lambda a, b: forward.get(b, NEUTRAL) if a == "Paris" else backward.get(a, NEUTRAL)
    )
    found = [
        generation([answer(text, p)], [0], top=[0.1] * 7)
        for text, p in (("Paris", [0.5]), ("", []))
    ]
    first, empty = signals.alternatives(found, nli, lambda tokens: pieces[tokens[0]])
    assert first.labels.tolist() == [
        [ENTAILMENT, ENTAILMENT, CONTRADICTION, NEUTRAL, NEUTRAL, CONTRADICTION, ENTAILMENT]
    ]
    assert empty.labels.shape == (0, 7)


def length_ratio(pairs):
    return np.array([len(b) / len(a) for a, b in pairs])


def test_similarity_is_ordered_and_leaves_out_what_was_not_sampled():
    answers = [answer("greedy", [0.5]), answer("a", [0.5]), answer("bbbbb", [0.5]), answer("", [])]
    [found] = signals.similarity([generation(answers, [1, 2, 3, 1])], length_ratio)
    assert found.matrix[1:3, 1:3].tolist() == [[1, 2], [0.5, 1]]
    assert np.isnan(found.matrix[[0, 3]]).all()


def test_relevance_removes_each_token_by_position():
    answers = [answer("aabbbaa", [0.5] * 3, [0, 1, 0]), answer("aa", [0.5], [0]), answer("", [])]
    pieces = ["aa", "bbb"]
    [found] = signals.relevance(
        [generation(answers, [0, 1, 2])], length_ratio, lambda ts: "".join(pieces[t] for t in ts)
    )
    np.testing.assert_allclose(found.of_answer[0], [0.2, 0.3, 0.2], atol=1e-6)
    assert [len(values) for values in found.of_answer] == [3, 1, 0]


def test_embeddings_keep_each_questions_inner_products():
    found = [generation([answer(t, [0.5]) for t in texts], [0]) for texts in (["a", "bb"], ["ccc"])]
    first, second = signals.embeddings(
        found, lambda texts: np.array([[len(t), 1.0] for t in texts])
    )
    assert first.gram.products.tolist() == [[2, 3], [3, 5]]
    assert second.gram.products.tolist() == [[10]]
