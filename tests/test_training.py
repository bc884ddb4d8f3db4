"""Trained detectors learn what is there, nothing else, and nothing of the questions they score."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from builders import answer, generation
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import scale

from secondguess import store
from secondguess.detectors.registry import CLAIM_METHODS, TRAINED
from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.evaluation import auroc
from secondguess.folds import FOLDS
from secondguess.jobspec import DetectorSpec
from secondguess.records import Claim, Features
from secondguess.training import linear, tad
from secondguess.training.fitting import Pupil, load
from secondguess.training.lessons import Lesson
from secondguess.training.stage import Rows

EACH = [(name, False) for name in TRAINED]
EACH += [(name, True) for name, method in CLAIM_METHODS.items() if method.learner]
SMALL = {"uhead": {"width": 16, "epochs": 4}, "factoscope": {"epochs": 4}, "mind": {"epochs": 5}}
TOKENS = 4


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """These networks are too small for more."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


def features(random, shifts):
    """Every feature of token t is moved by `shifts[t]`."""

    def noise(*shape, by_token=False):
        moved = shifts.reshape(-1, *[1] * (len(shape) - 1)) if by_token else shifts.mean()
        return (random.normal(size=shape) + moved).astype(np.float32)

    def bits(*shape, **options):
        return (noise(*shape, **options).view(np.uint32) >> 16).astype(np.uint16)

    return Features(
        last=bits(3, 6),
        first=bits(6),
        mean=bits(6),
        middle=bits(TOKENS, 6, by_token=True),
        layers=bits(TOKENS, 2, 6, by_token=True),
        lookback=noise(TOKENS, 6, by_token=True),
        near=noise(TOKENS, 3, 2, by_token=True),
        lags=noise(TOKENS, 10, 2, by_token=True),
        activations=bits(2, 8),
        lens=noise(2, 21),
    )


def rows(of_claims, count=150, shuffled=False):
    """The token probabilities say nothing. With claims, an answer's two halves differ."""
    random, items = np.random.default_rng(0), []
    wrong = random.random((count, 1 + of_claims)) < 0.45
    for own in wrong:
        said = answer("a", random.uniform(0.4, 0.6, TOKENS))
        found = generation([said], [0, 0], top=[0.4, 0.2, 0.1, 0.1])
        claims = [Claim("", [], tokens=[0, 1]), Claim("", [], tokens=[2, 3])] * of_claims
        shifts = 2.0 * np.repeat(own, TOKENS // len(own))
        items.append((replace(found, claims=claims), {"model_features": features(random, shifts)}))
    names = [str(row) for row in range(count) for _ in range(1 + of_claims)]
    labels = random.permutation(wrong.ravel()) if shuffled else wrong.ravel()
    return Rows(items, names, names, 1.0 - labels, 0.5)


def pupil_of(name, of_claims):
    return Pupil(DetectorSpec(method=name, options=SMALL.get(name, {}), of_claims=of_claims))


def held_out(pupil, given):
    examples = given.examples(pupil)
    return pupil.cross_fit(given.lesson(examples), examples, given.questions)


@pytest.mark.parametrize(("name", "of_claims"), EACH)
def test_it_learns_a_planted_signal_and_nothing_from_shuffled_labels(name, of_claims):
    planted, shuffled = (rows(of_claims, shuffled=flag) for flag in (False, True))
    pupil = pupil_of(name, of_claims)
    assert auroc(planted.quality == 0, held_out(pupil, planted)) > 0.9
    # Three standard errors of an AUROC at chance, for 150 answers.
    assert auroc(shuffled.quality == 0, held_out(pupil, shuffled)) == pytest.approx(0.5, abs=0.14)


@pytest.mark.parametrize(("name", "of_claims"), EACH)
def test_too_little_data_is_refused_and_a_stored_one_scores_alike(name, of_claims, tmp_path):
    pupil, given = pupil_of(name, of_claims), rows(of_claims, 24)
    lesson = given.lesson(examples := given.examples(pupil))
    for lacking in (lesson.wrong, ~lesson.wrong, lesson.questions < 4):
        with pytest.raises(UserError, match="needs 5 of each.*Add questions"):
            pupil.fit(lesson.take(lacking))

    weights, path = pupil.fit(lesson), tmp_path / "detector.parquet"
    pupil.save(path, weights, model="a/b", revision="r1", dataset="d", label="l")
    plain = DetectorSpec(method=name, options={}, of_claims=of_claims)
    loaded, stored = load(path, plain, "a/b", "r1")
    scores = loaded.predict(stored, [None, *examples])
    assert np.isnan(scores[0])
    assert scores[1:] == pytest.approx(pupil.predict(weights, examples))
    assert loaded.predict(stored, examples[:1]) == pytest.approx(scores[1:2], abs=1e-5)
    with pytest.raises(UserError, match="trained on the states of a/b.*nothing for c/d"):
        load(path, plain, "c/d", "r2")


def test_another_file_is_refused(tmp_path):
    pupil, path = pupil_of("probe", False), tmp_path / "x.parquet"
    pupil.save(path, {"w": np.ones(1)}, model="a/b", revision="r", dataset="d", label="l")
    with pytest.raises(UserError, match="holds `probe` for whole answers"):
        load(path, pupil_of("probe", True).spec, "a/b", "r")
    store.write_records(path, [Claim("", [])])
    with pytest.raises(UserError, match="no trained detector"):
        load(path, pupil.spec, "a/b", "r")


@pytest.mark.parametrize(
    ("name", "of_claims"), [("sheeps", False), ("stack", False), ("saplma", True)]
)
def test_neither_the_labels_nor_the_features_of_its_fold_reach_a_score(name, of_claims):
    pupil, given = pupil_of(name, of_claims), rows(of_claims, 40)
    held = given.questions % FOLDS == 0
    kept = given.ids[np.flatnonzero(held)[0]]
    own = np.array(given.ids) == kept
    spoilt = {int(id_) for id_ in np.array(given.ids)[held & ~own]}
    loud = {"model_features": features(np.random.default_rng(1), np.full(TOKENS, 99.0))}
    items = [(g, loud if row in spoilt else s) for row, (g, s) in enumerate(given.items)]
    changed = replace(given, items=items, quality=np.where(held, 1 - given.quality, given.quality))
    before, after = held_out(pupil, given), held_out(pupil, changed)
    assert after[own] == pytest.approx(before[own], abs=1e-6)
    assert after[~held] != pytest.approx(before[~held], abs=1e-3)


@pytest.mark.parametrize("sparse", [False, True])
def test_logistic_regression_is_scikit_learns(sparse):
    random = np.random.default_rng(0)
    inputs = random.normal(3, 2, size=(80, 12))
    wrong = inputs[:, 0] + random.normal(size=80) > 3
    theirs = LogisticRegression(
        C=0.3, l1_ratio=float(sparse), solver="saga", tol=1e-9, max_iter=10**5
    )
    expected = theirs.fit(scale(inputs), wrong).predict_proba(scale(inputs))[:, 1]
    ours = linear.fit_logistic(inputs, wrong, 0.3, sparse=sparse)
    assert linear.probabilities(ours, inputs) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("count", [5, 40])
def test_ridge_regression_is_scikit_learns_with_few_rows_or_many(count):
    random = np.random.default_rng(0)
    inputs, targets = random.normal(1, size=(count, 9)), random.random(count)
    [ours], theirs = linear.fit_ridges(inputs, targets, [0.1]), Ridge(0.1).fit(inputs, targets)
    assert [*ours["slopes"], *ours["intercept"]] == pytest.approx(
        [*theirs.coef_, theirs.intercept_]
    )


def test_a_prior_is_where_the_slopes_stay_unless_the_labels_move_them():
    random = np.random.default_rng(0)
    inputs, prior = random.normal(size=(300, 2)), np.array([2.0, -1.0])
    wrong = random.random(300) < 0.5
    held, free = (linear.fit_logistic(inputs, wrong, c, prior=prior)["slopes"] for c in (1e-6, 1e6))
    assert held == pytest.approx(prior, abs=1e-2)
    assert free == pytest.approx(linear.fit_logistic(inputs, wrong, 1e6)["slopes"], abs=1e-3)


def test_stack_beats_each_of_its_signals_and_learns_that_one_misleads():
    random, count = np.random.default_rng(0), 3000
    wrong = random.random(count) < 0.5
    signals = random.normal(size=(count, 4)) + np.outer(wrong, [1, 1, -1, 1])
    examples = [Example(row[3:], scores=(*row[:3],)) for row in signals]
    lesson = Lesson(examples, wrong, 1.0 - wrong, np.arange(count))
    scores = pupil_of("stack", False).cross_fit(lesson, examples, lesson.questions)
    # One signal allows Φ(1 / √2) = 0.76, and the four Φ(2 / √2) = 0.92.
    assert auroc(wrong, scores) == pytest.approx(0.92, abs=0.02)


def test_tads_recursion_by_hand():
    slopes = np.zeros(2 + 30)
    # p, one attention weight, p two back, c one back, and p times c one back.
    slopes[[0, 1, 3, 12, 22]] = 0.1, 0.2, 0.3, 0.4, 0.5
    weights = {"slopes": slopes, "intercept": np.array([0.05])}
    found = tad.confidences(weights, Example(np.array([[0.8, 0], [0.5, 0.1], [0.2, 0], [1, 9]])))
    second = 0.05 + 0.05 + 0.02 + 0.4 * 0.8 + 0.5 * 0.5 * 0.8
    assert found == pytest.approx([0.8, second, 0.05 + 0.02 + 0.24 + 0.5 * second, 1])
