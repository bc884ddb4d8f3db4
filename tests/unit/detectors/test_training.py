"""Trained detectors learn what is there, nothing else, and nothing of the questions they score."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from builders import answer, generation
from scipy.optimize import minimize
from scipy.special import expit

from secondguess.config.specs import DetectorSpec
from secondguess.detectors.registry import CLAIM_METHODS, TRAINED
from secondguess.detectors.supervised import linear, stacking, tad
from secondguess.detectors.supervised.fitting import Estimator, load
from secondguess.detectors.supervised.stage import Rows
from secondguess.detectors.supervised.training_set import TrainingSet
from secondguess.detectors.trained import Example
from secondguess.errors import UserError
from secondguess.evaluation import auroc
from secondguess.evaluation.folds import FOLDS
from secondguess.records import Claim, Features
from secondguess.signals.rereading import Rereading
from secondguess.storage import store

EACH = [(name, False) for name, method in TRAINED.items() if not method.question_part]
EACH += [(name, True) for name, m in CLAIM_METHODS.items() if m.learner and not m.question_part]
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
    for of_answer in wrong:
        said = answer("a", random.uniform(0.4, 0.6, TOKENS))
        found = generation([said], [0, 0], top=[0.4, 0.2, 0.1, 0.1])
        claims = [Claim("", [], tokens=half) for half in ([0, 1], [2, 3])] if of_claims else []
        shifts = 2.0 * np.repeat(of_answer, TOKENS // len(of_answer))
        seen = features(random, shifts)
        again = Rereading(np.log(np.full(TOKENS, 0.5)), np.ones(TOKENS), seen.last)
        items.append((replace(found, claims=claims), {"model_features": seen, "rereading": again}))
    names = [str(row) for row in range(count) for _ in range(1 + of_claims)]
    labels = random.permutation(wrong.ravel()) if shuffled else wrong.ravel()
    return Rows(items, names, names, [""] * len(names), 1.0 - labels, 0.5)


def estimator_of(name, of_claims):
    return Estimator(
        DetectorSpec(
            method=name, options=SMALL.get(name, {}), level="claim" if of_claims else "answer"
        )
    )


def held_out(estimator, given):
    examples = given.examples(estimator)
    return estimator.cross_fit(given.training_set(examples), examples, given.questions)


@pytest.mark.parametrize(("name", "of_claims"), EACH)
def test_it_learns_a_planted_signal_and_nothing_from_shuffled_labels(name, of_claims, monkeypatch):
    monkeypatch.setattr(linear, "_C_GRID", [0.01, 1])  # Weak penalties take long to converge.
    planted, shuffled = (rows(of_claims, shuffled=flag) for flag in (False, True))
    estimator = estimator_of(name, of_claims)
    assert auroc(planted.quality == 0, held_out(estimator, planted)) > 0.9
    # Three standard errors of an AUROC at chance, for 150 answers.
    assert auroc(shuffled.quality == 0, held_out(estimator, shuffled)) == pytest.approx(
        0.5, abs=0.14
    )


@pytest.mark.parametrize(("name", "of_claims"), EACH)
def test_too_little_data_is_refused_and_a_stored_one_scores_alike(name, of_claims, tmp_path):
    estimator, given = estimator_of(name, of_claims), rows(of_claims, 24)
    training = given.training_set(examples := given.examples(estimator))
    for lacking in (training.wrong, ~training.wrong, training.questions < 4):
        with pytest.raises(UserError, match="needs 5 of each.*Add questions"):
            estimator.fit(training.take(lacking))

    weights, path = estimator.fit(training), tmp_path / "detector.parquet"
    estimator.save(path, weights, model="a/b", revision="r1", dataset="d", label="l")
    plain = DetectorSpec(method=name, options={}, level="claim" if of_claims else "answer")
    loaded, stored = load(path, plain, "a/b", "r1")
    scores = loaded.predict(stored, [None, *examples])
    assert np.isnan(scores[0])
    assert scores[1:] == pytest.approx(estimator.predict(weights, examples))
    assert loaded.predict(stored, examples[:1]) == pytest.approx(scores[1:2], abs=1e-5)
    with pytest.raises(UserError, match="trained on the states of a/b.*nothing for c/d"):
        load(path, plain, "c/d", "r2")


def test_another_file_is_refused(tmp_path):
    estimator, path = estimator_of("probe", False), tmp_path / "x.parquet"
    estimator.save(path, {"w": np.ones(1)}, model="a/b", revision="r", dataset="d", label="l")
    with pytest.raises(UserError, match="holds `probe` for whole answers"):
        load(path, estimator_of("probe", True).spec, "a/b", "r")
    store.write_records(path, [Claim("", [])])
    with pytest.raises(UserError, match="no trained detector"):
        load(path, estimator.spec, "a/b", "r")


@pytest.mark.parametrize(
    ("name", "of_claims"), [("sheeps", False), ("stack", False), ("saplma", True)]
)
def test_neither_the_labels_nor_the_features_of_its_fold_reach_a_score(name, of_claims):
    estimator, given = estimator_of(name, of_claims), rows(of_claims, 40)
    held = given.questions % FOLDS == 0
    kept = given.ids[np.flatnonzero(held)[0]]
    watched = np.array(given.ids) == kept
    spoilt = {int(id_) for id_ in np.array(given.ids)[held & ~watched]}
    loud = {"model_features": features(np.random.default_rng(1), np.full(TOKENS, 99.0))}
    loud["rereading"] = Rereading(
        np.full(TOKENS, -99.0), np.ones(TOKENS), loud["model_features"].last
    )
    items = [(g, loud if row in spoilt else s) for row, (g, s) in enumerate(given.items)]
    changed = replace(given, items=items, quality=np.where(held, 1 - given.quality, given.quality))
    before, after = held_out(estimator, given), held_out(estimator, changed)
    assert after[watched] == pytest.approx(before[watched], abs=1e-6)
    assert after[~held] != pytest.approx(before[~held], abs=1e-3)


def regression_data():
    random = np.random.default_rng(0)
    inputs = random.normal(3, 2, size=(80, 12))
    return inputs, inputs[:, 0] + random.normal(size=80) > 4


def loss_gradients(weights, inputs, wrong):
    """Return the summed log loss's gradients for the coefficients and for the intercept."""
    standard = (inputs - inputs.mean(0)) / inputs.std(0)
    errors = 1 / (1 + np.exp(-standard @ weights["slopes"] - weights["intercept"])) - wrong
    assert linear.probabilities(weights, inputs) == pytest.approx(errors + wrong)
    return errors @ standard, errors.sum()


def test_l2_logistic_regression_is_stationary():
    inputs, wrong = regression_data()
    weights = linear.fit_logistic(inputs, wrong, C=0.3)
    gradient, of_intercept = loss_gradients(weights, inputs, wrong)
    assert -0.3 * gradient == pytest.approx(weights["slopes"], abs=1e-3)
    assert of_intercept == pytest.approx(0, abs=1e-3)


def test_l1_logistic_regression_meets_the_subgradient_conditions():
    inputs, wrong = regression_data()
    weights = linear.fit_logistic(inputs, wrong, C=0.3, l1=True)
    gradient, of_intercept = loss_gradients(weights, inputs, wrong)
    signs = np.sign(weights["slopes"])
    assert 0 < np.count_nonzero(signs) < len(signs)
    assert -0.3 * gradient[signs != 0] == pytest.approx(signs[signs != 0], abs=0.02)
    assert (0.3 * abs(gradient[signs == 0]) <= 1).all()
    assert of_intercept == pytest.approx(0, abs=0.02)  # a penalised intercept would leave 1 / C


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("l1", [False, True])
def test_a_fit_that_uses_up_its_iterations_says_so_and_is_repeatable(l1, caplog):
    first, second = (linear.fit_logistic(*regression_data(), 1e3, l1, max_iter=2) for _ in "ab")
    assert np.array_equal(first["slopes"], second["slopes"])
    assert "has not converged in 2 steps" in caplog.text


def correlated_data(count, width):
    """As in a model's states, a few directions hold nearly all of the variance."""
    random = np.random.default_rng(0)
    factors = random.normal(size=(count, width))
    inputs = factors / np.arange(1, width + 1) ** 1.5 @ random.normal(size=(width, width))
    return inputs, factors[:, -6:].sum(1) + random.normal(size=count) > 0


def optimum(inputs, wrong, C, l1):
    """Return the least objective, and the function. Each coefficient is a difference of two."""
    standard = (inputs - inputs.mean(0)) / inputs.std(0)

    def objective(slopes, intercept):
        logits = standard @ slopes + intercept
        penalty = abs(slopes).sum() if l1 else slopes @ slopes / 2
        return C * np.logaddexp(0, np.where(wrong, -logits, logits)).sum() + penalty

    def smooth(point):
        up, down = np.split(point[1:], 2)
        errors = C * (expit(standard @ (up - down) + point[0]) - wrong)
        gradient = errors @ standard + (0 if l1 else up - down)
        value = objective(up - down, point[0]) + (2 * np.minimum(up, down).sum() if l1 else 0)
        return value / C, np.r_[errors.sum(), l1 + gradient, l1 - gradient] / C

    bounds = [(None, None), *[(0, None)] * 2 * inputs.shape[1]]
    start, limits = np.zeros(len(bounds)), {"ftol": 1e-14, "maxiter": 1000}
    found = minimize(smooth, start, method="SLSQP", jac=True, bounds=bounds, options=limits)
    return C * found.fun, objective


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("l1", [False, True])
def test_a_weak_penalty_on_correlated_states_reaches_the_optimum(l1, caplog):
    inputs, wrong = correlated_data(120, 12)
    least, objective = optimum(inputs, wrong, 1e3, l1)
    weights = linear.fit_logistic(inputs, wrong, 1e3, l1)
    assert objective(weights["slopes"], weights["intercept"]) == pytest.approx(least, rel=1e-5)
    assert not caplog.text


def test_slobodkin_is_the_converged_fit_of_the_choice_that_a_full_search_makes(monkeypatch):
    monkeypatch.setattr(linear, "_C_GRID", grid := [0.01, 100, 0.1])
    inputs, wrong = correlated_data(120, 10)
    training = TrainingSet([*map(Example, inputs)], wrong, 1.0 - wrong, np.arange(120))

    def loss(choice):
        fits = ((linear.fit_logistic(inputs[~h], wrong[~h], *choice), h) for h in training.folds())
        return sum(linear.log_loss(linear.predict(w, inputs[h]), wrong[h]) for w, h in fits)

    least, objective = optimum(inputs, wrong, *min(product(grid, (False, True)), key=loss))
    weights = estimator_of("slobodkin", False).fit(training)
    assert objective(weights["slopes"], weights["intercept"]) == pytest.approx(least, rel=1e-6)


def test_a_nearly_constant_column_is_not_scaled():
    scaler = linear.fit_scaler(np.array([[1, 5, 0], [5, 5, 1e-7]]))
    assert scaler["spread"].tolist() == [2, 1, 1]


@pytest.mark.parametrize("alphas", [[0.1], [10, 0.1]])
@pytest.mark.parametrize("count", [5, 40])
def test_ridge_regression_solves_the_normal_equations_with_few_rows_or_many(count, alphas):
    random = np.random.default_rng(0)
    inputs, targets = random.normal(1, size=(count, 9)), random.random(count)
    design = np.column_stack([inputs, np.ones(count)])
    for alpha, fit in zip(alphas, linear.fit_ridges(inputs, targets, alphas), strict=True):
        expected = np.linalg.solve(design.T @ design + np.diag([*[alpha] * 9, 0]), targets @ design)
        assert [*fit["slopes"], *fit["intercept"]] == pytest.approx(expected)


def test_coefficients_stay_at_the_prior_unless_the_labels_move_them():
    random = np.random.default_rng(0)
    inputs, prior = random.normal(size=(300, 2)), np.array([2.0, -1.0])
    wrong = random.random(300) < 0.5
    held, drawn, free = (stacking.fit_around(prior, inputs, wrong, C) for C in (1e-6, 0.01, 1e6))
    assert held["slopes"] == pytest.approx(prior, abs=1e-2)
    gradient, _ = loss_gradients(drawn, inputs, wrong)
    assert -0.01 * gradient == pytest.approx(drawn["slopes"] - prior, abs=1e-3)
    plain = linear.fit_logistic(inputs, wrong, 1e6)
    assert free["slopes"] == pytest.approx(plain["slopes"], abs=1e-3)


def test_stack_beats_each_of_its_signals_and_learns_that_one_misleads():
    random, count = np.random.default_rng(0), 3000
    wrong = random.random(count) < 0.5
    signals = random.normal(size=(count, 4)) + np.outer(wrong, [1, 1, -1, 1])
    examples = [Example(row[3:], scores=(*row[:3],)) for row in signals]
    training = TrainingSet(examples, wrong, 1.0 - wrong, np.arange(count))
    scores = estimator_of("stack", False).cross_fit(training, examples, training.questions)
    # One signal allows Φ(1 / √2) = 0.76, and the four Φ(2 / √2) = 0.92.
    assert auroc(wrong, scores) == pytest.approx(0.92, abs=0.02)


def test_tads_recursion_by_hand():
    coefficients = np.zeros(2 + 30)
    # p, one attention weight, p two back, c one back, and p times c one back.
    coefficients[[0, 1, 3, 12, 22]] = 0.1, 0.2, 0.3, 0.4, 0.5
    weights = {"slopes": coefficients, "intercept": np.array([0.05])}
    found = tad.confidences(weights, Example(np.array([[0.8, 0], [0.5, 0.1], [0.2, 0], [1, 9]])))
    second = 0.05 + 0.05 + 0.02 + 0.4 * 0.8 + 0.5 * 0.5 * 0.8
    assert found == pytest.approx([0.8, second, 0.05 + 0.02 + 0.24 + 0.5 * second, 1])
