"""The tutorial's detectors against check values, SciPy, or values worked out here."""

from dataclasses import replace
from math import acos, exp, isnan, log, pi, sqrt

import numpy as np
import pytest
from builders import answer, generation, inspection, score
from pytest import approx
from scipy.linalg import expm
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import mahalanobis
from scipy.special import softmax
from scipy.stats import entropy

from secondguess import records
from secondguess.detectors.attention import Idf
from secondguess.detectors.line import fit_line
from secondguess.detectors.registry import METHODS
from secondguess.errors import UserError


def sampled(texts, greedy="g"):
    distinct = [*dict.fromkeys([greedy, *texts])]
    return generation([answer(text, [0.5]) for text in distinct], [*map(distinct.index, texts)])


def test_entropies_and_monte_carlo():
    found = generation([answer("a", [0.5, 0.25], stop=0.1), answer("b", [0.2])], [0, 1, 1])
    found = replace(found, steps=replace(found.steps, entropy=np.array([1.0, 2.0, 6.0])))
    assert [score(name, found) for name in ("mte", "max-entropy")] == [1.5, 2]
    assert [score(name, found, {"include_eos": True}) for name in ("mte", "max-entropy")] == [3, 6]
    assert score("mcse", found) == approx((log(8) + 2 * log(5)) / 3)


def test_distances_from_uniform_equal_their_definitions_on_the_samplers_reductions():
    import torch

    from secondguess.backends.transformers.logits import Step, reduce_greedy, stack_steps

    p = np.array([[0.45, 0.4, 0.1, 0.05], [0.26, 0.25, 0.25, 0.24], [0.7, 0.1, 0.1, 0.1]])
    reduced = reduce_greedy(torch.tensor(np.log(p) + 3), torch.zeros(3, dtype=int))
    steps = stack_steps([*map(Step, *(column.numpy() for column in reduced))])
    found = replace(generation([answer("a", p[:2, 0])], [0]), steps=steps, vocabulary=4)
    warm = softmax(np.log(p[:2]) / 2, axis=1)
    divergences = [log(sum(q**0.5 * 0.25**0.5 for q in row)) / (0.5 - 1) for row in warm]
    assert score("renyi", found) == approx(-np.mean(divergences))
    angles = [2 / pi * acos(sum(sqrt(q / 4) for q in row)) for row in warm]
    assert score("fisher-rao", found) == approx(-np.mean(angles))
    assert score("self-certainty", found) == approx(-np.mean([entropy([1] * 4, q) for q in p[:2]]))
    # The last steep drop is from 0.1 to 0.05. The second step has none, so its own token counts.
    assert score("boosted-prob", found) == approx(-(0.95 + 0.26) / 2)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("se-distinct", 0.843152),
        ("se-normalised", 0.271189),
        ("se-discrete", 0.562335),
        ("label-prob", 0.25),
    ],
)
def test_semantic_entropys_variants(name, expected):
    found = generation([answer("a", [0.5]), answer("b", [0.2]), answer("c", [0.1])], [0, 0, 1, 2])
    clusters = records.Clusters(np.array([0, 0, 1]))
    assert score(name, found, clusters=clusters) == approx(expected, abs=1e-6)


def test_sars_variants():
    found = generation([answer("a", [0.5, 1]), answer("b", [0.5, 0.5])], [0, 1])
    similarity = records.Similarity(np.array([[1, 0.8], [0.8, 1]]))
    assert score("sentence-sar", found, similarity=similarity) == approx(-5.646452, abs=1e-6)
    relevance = records.Relevance([np.array([0.3, 0.1])])
    assert score("token-sar", found, own_relevance=relevance) == approx(0.75 * log(2))


def test_lexical_scores():
    found = sampled(["red fox", "red fox", "red hens run"], greedy="the red fox")
    assert score("lexical-similarity", found) == approx(-(1 + 0.4 + 0.4) / 3)
    assert score("lexical-similarity", found, {"measure": "rouge-2"}) == approx(-1 / 3)
    assert score("consistency-lexical", found) == approx(1 - (0.8 + 0.8 + 1 / 3) / 3)
    swapped = sampled(["a b", "b a"])
    assert score("lexical-similarity", swapped, {"measure": "rouge-1"}) == -1
    # Both words match, and the one bigram's precision is smoothed to a half.
    assert score("lexical-similarity", swapped, {"measure": "bleu"}) == approx(-sqrt(0.5))
    assert score("lexical-similarity", sampled(["Москва", "москва."])) == -1


def test_consistency_and_cocoa_differ_on_equal_texts():
    found = generation([answer("a", [0.5, 0.25]), answer("b", [0.5])], [0, 0, 0, 1])
    found = replace(found, steps=replace(found.steps, entropy=np.array([1.0, 2.0, 6.0])))
    agreement = {"agreement": records.Agreement(np.array([0.9, 0.5]))}
    assert score("consistency", found, **agreement) == approx(0.125)
    assert score("cocoa", found, **agreement) == approx(0.2 * log(8))
    assert score("cocoa-ppl", found, **agreement) == approx(0.1 * log(8))
    assert score("cocoa-mte", found, **agreement) == approx(0.3)


def test_scores_against_the_answer_by_nli():
    found = generation([answer("a", [0.5]), answer("b", [0.5, 0.125])], [0, 1, 1])
    matrix = np.array([[[1, 0, 0], [0.2, 0.2, 0.6]], [[0.4, 0.6, 0], [1, 0, 0]]])
    given = {"entailment": records.Entailment(matrix)}
    assert score("consistency-nli", found, **given) == approx(1 - (1 + 0.3 + 0.3) / 3)
    # b has a kernel of 1 - 0.3 - 0.4 / 2 and a weight of 1/4, once.
    assert score("semantic-density", found, **given) == approx(-(0.5 + 0.5 * 0.25) / 0.75)
    assert score("luq", found, **given) == approx(2 * 0.75 / 6)
    support = records.Support(matrix)  # now two sentences
    assert score("selfcheck-nli", found, support=support) == approx(2 * 0.75 / 6)
    assert score("semantic-density", sampled(["g"] * 3)) == -1


@pytest.mark.parametrize(
    ("name", "blocks", "identical"),
    [("eigval", 2, 1), ("degmat", 0.375, 0), ("eccentricity", 1, 0)],
)
def test_graph_check_values(name, blocks, identical):
    found, same = sampled(["a", "a", "A", "b"]), np.array([0, 1, 1, 2])
    agree = (same[:, None] == same)[..., None]
    entailing = records.Entailment(np.where(agree, [1, 0, 0], [0, 1, 0]))
    compatible = records.Entailment(np.where(agree, [0, 1, 0], [0, 0, 1]))
    assert score(name, found, entailment=entailing) == approx(blocks)
    assert score(name, found, {"affinity": "contradiction"}, entailment=compatible) == approx(
        blocks
    )
    assert score(f"{name}-jaccard", found) == approx(blocks)
    assert score(name, sampled(["a"] * 7)) == identical  # exactly, so that such questions tie


def test_jaccard_edges():
    assert score("degmat-jaccard", sampled(["a b c", "B c d"])) == approx(1 - 3 / 4)


def test_components_and_the_heat_kernel_equal_scipys():
    random, found, counts = np.random.default_rng(0), sampled([*"abcdefghi"], "a"), set()
    for _ in range(30):
        matrix = random.dirichlet([1, 1, 1.3], size=(9, 9))
        matrix[range(9), range(9)] = 1, 0, 0
        given = {"entailment": records.Entailment(matrix)}
        joined = matrix[..., 0] > matrix[..., 2]
        counts.add(count := connected_components(joined & joined.T)[0])
        assert score("num-sem-sets", found, **given) == count
        e, n = matrix[..., 0], matrix[..., 1]
        graph = e + e.T + (n + n.T) / 2
        kernel = expm(-0.3 * (np.diag(graph.sum(1)) - graph))
        kernel /= np.sqrt(np.outer(np.diag(kernel), np.diag(kernel))) * 9
        assert score("kle", found, **given) == approx(entropy(np.linalg.eigvalsh(kernel), base=9))
    assert len(counts) > 3


def test_llm_checks_scores():
    found = generation([answer("a", [0.5, 0.5])], [0])  # two tokens of prompt
    diagonal = np.full((3, 3, 2), 0.9)
    diagonal[1:, 1] = [[0.5, 0.125], [0.5, 0.5]]
    seen = inspection(
        2,
        diagonal=diagonal,
        prompt_diagonal=np.array([0, -5 * log(2), 0]),
        spectrum=np.array([0, 0, 42.0]),
        answer_spectrum=np.array([0.999, exp(2) - 0.001]),
    )
    assert score("attention-score", found, inspection=seen) == approx(2 * log(2))
    own = {"positions": "answer"}
    assert score("attention-score", found, own, inspection=seen) == approx(1.5 * log(2))
    assert score("attention-score", found, {"layer": 2}, inspection=seen) == approx(-log(0.9) / 2)
    assert score("hidden-score", found, inspection=seen) == approx(-3.359272, abs=1e-6)
    assert score("hidden-score", found, own, inspection=seen) == approx(1)
    with pytest.raises(UserError, match="no layer 3.*0 to 2"):
        score("attention-score", found, {"layer": 3})


def test_rauq_check_value_with_its_head_and_its_layers():
    found = generation([answer("a", [0.8, 0.5, 0.9])], [0])
    diagonal = np.full((4, 32, 2), 0.001)  # the layers that must be left out would win
    diagonal[:, 10:23] = 0.9
    for layer in (10, 22):
        attention = diagonal.copy()
        attention[:, layer] = [[0, 1], [0.4, 0.7], [0.6, 0.2], [0, 1]]  # the end rows pick no head
        seen = inspection(3, diagonal=attention)
        assert score("rauq", found, inspection=seen) == approx(0.767760, abs=1e-6)
    assert score("rauq", found, {"alpha": 1}) == approx(score("ppl", found))
    assert score("rauq", generation([answer("a", [0.8])], [0])) == approx(-log(0.8))
    found = generation([answer("a", [0.8, 0.5])], [0])
    found = replace(found, steps=replace(found.steps, entropy=log(48) - np.array([2.0, 3, 0])))
    by_entropy = score("rauq", found, {"confidence": "entropy"}, inspection=inspection(2, 0.5))
    assert by_entropy == approx(-(log(2) + log(0.9 * 3 + 0.1 * 0.5 * 2)) / 2)


def test_focus_by_hand():
    # Tokens 0 and 1 have the probabilities 0.6 and 0.3, and the idfs log 2 and log 4: a half each.
    found = generation([answer("a", [0.6, 0.3, 0.6, 0.6], [0, 1, 0, 0])], [0], top=[0.6, 0.3])
    idf, h = Idf(8, {0: 3, 1: 1}), log(2) + 2
    strongest = np.array([[0] * 4, [0.9, 0, 0, 0], [0.5, 0.9, 0, 0], [0.1, 0.9, 0.3, 0]])
    given = {"inspection": inspection(4, strongest=strongest), "fitted": None, "background": idf}
    keywords = records.Keywords(np.array([True, False, True, True]))
    last = h + 0.9 * (0.25 * h + 0.75 * 1.9 * h)
    assert score("focus", found, keywords=keywords, **given) == approx((2.9 * h + last) / 3, 1e-5)
    none = records.Keywords(np.zeros(4, bool))
    assert score("focus", found, keywords=none, **given) == score("focus", found, **given)


def test_idf_counts_documents_without_the_prompts_frame():
    def document(own, said):
        return np.array([1, 2, *own, 3]), np.array(said)

    idf = METHODS["focus"].fit.train(
        [[document([5, 5], [2]), document([6], [5]), document([7], [])]]
    )
    assert idf.of([1, 3, 2, 5]) == approx([log(3), log(3), log(3 / 2), 1e-6])


@pytest.mark.parametrize("count", [4, 40])
def test_mahalanobis_equals_scipys_with_fewer_or_more_answers_than_features(count):
    random, train = np.random.default_rng(0), METHODS["mahalanobis"].fit.train
    own, other, state = random.normal(size=(count, 6)), random.normal(1, 3, (count, 6)), np.ones(6)

    def expected(rows):
        covariance = np.cov(rows.T)
        inverse = np.linalg.inv(covariance + 1e-3 * np.trace(covariance) / 6 * np.eye(6))
        return mahalanobis(state, rows.mean(0), inverse) ** 2

    found = sampled(["a"])
    given = {"inspection": inspection(1, mean_state=state), "fitted": train([own])}
    assert score("mahalanobis", found, **given) == approx(expected(own))
    relative = score(
        "relative-mahalanobis", found, background=train([other[:2], other[2:]]), **given
    )
    assert relative == approx(expected(own) - expected(other))
    assert isnan(score("mahalanobis", found, fitted=train([own[:1]])))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        *[("0.8", 0.2), ("About .25.", 0.75), ("90%", 0.1), ("**75 percent**", 0.25)],
        *[("1", 0), ("0", 1), ("1.0 (sure)", 0), ("0.9, I think", 0.1), ("Q1: 0.5", 0.5)],
        *[(text, np.nan) for text in ("", "High", "85", "120%", "-0.5", "1/2", "0,8", "1 in 3")],
    ],
)
def test_a_stated_probability(text, expected):
    found = score("verbalized", sampled(["a"]), statement=records.Statement(text))
    assert found == approx(expected, nan_ok=True)


def test_p_true():
    assert score("p-true", sampled(["a"]), verdict=records.Verdict(log(3))) == approx(-log(0.75))


def test_line_equals_the_scaled_fit_on_the_usual_lengths():
    random = np.random.default_rng(0)
    lengths = random.integers(1, 60, 200).astype(float)
    scores = lengths**1.5 + random.normal(0, 20, 200)
    usual = (lengths > np.percentile(lengths, 5)) & (lengths < np.percentile(lengths, 95))
    x, y = ((v - v[usual].min()) / np.ptp(v[usual]) for v in (lengths, scores))
    expected = y - np.polyval(np.polyfit(x[usual], y[usual], 1), x)
    line = fit_line(np.append(lengths, 3), np.append(scores, np.nan))
    np.testing.assert_allclose(line.residual(lengths, scores), expected, atol=1e-9)


def test_line_with_two_lengths_or_one():
    assert fit_line(np.array([1.0, 1, 2, 2]), np.array([1.0, 3, 4, 6])).slope == 3
    assert fit_line(np.ones(3), np.array([1.0, 2, 6])).residual(np.array(9), np.array(8)) == 1
