"""A user's scikit-learn estimator is cross-fitted as the built-in ones are."""

import numpy as np
import pytest
import yaml
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import LinearSVC

from secondguess import UserError
from secondguess.backends.texts import Reply, Token, assemble
from secondguess.config.specs import DetectorSpec
from secondguess.detectors import detector
from secondguess.detectors.plugins import remember
from secondguess.detectors.supervised import fitting
from secondguess.detectors.supervised.training_set import TrainingSet
from secondguess.records import Question

COUNT = 40
FEATURES = np.random.default_rng(0).normal(size=(COUNT, 3))
WRONG, NUMBERS = FEATURES[:, 0] + FEATURES[:, 1] ** 2 > 0.5, np.arange(COUNT)
FOUND = [assemble(Question(str(i), "What?", []), [Reply([Token("A")])]) for i in NUMBERS]


def cross_fitted(estimator, features=lambda row: FEATURES[row], name="mine", **options):
    def mine(id):
        return features(int(id))

    mine.__name__ = name
    path = remember(detector(estimator=estimator)(mine))["path"]
    spec = DetectorSpec(method=name, path=path, options=options)
    own = fitting.Estimator(spec, seed=3)
    examples = [example for found in FOUND for example in own.examples(found, {})]
    training = TrainingSet(examples, WRONG, 1.0 - WRONG, NUMBERS)
    return own.cross_fit(training, examples, NUMBERS), own, training


@pytest.mark.parametrize(
    ("given", "same", "method"),
    [
        (lambda c=1.0: LogisticRegression(C=c), LogisticRegression(C=0.1), "predict_proba"),
        (RandomForestClassifier(5), RandomForestClassifier(5, random_state=3), "predict_proba"),
        (LinearSVC(), LinearSVC(), "decision_function"),
        (Ridge(), Ridge(), "predict"),
    ],
)
def test_its_scores_are_scikit_learns_on_the_same_folds(given, same, method):
    folds = PredefinedSplit(NUMBERS % 5)
    expected = cross_val_predict(same, FEATURES, WRONG.astype(int), cv=folds, method=method)
    expected = expected[:, 1] if expected.ndim == 2 else expected
    np.testing.assert_allclose(cross_fitted(given, c=0.1)[0], expected, atol=1e-6)


def test_an_option_that_yaml_read_as_a_text_is_the_number():
    def scores(c):
        return cross_fitted(lambda c=1.0: LogisticRegression(C=c), c=c)[0]

    np.testing.assert_array_equal(scores(yaml.safe_load("1e-3")), scores(0.001))


@pytest.mark.parametrize("name", ["mine", "stack"])  # The second is a built-in one's too.
def test_its_file_gives_the_same_scores_again(tmp_path, name):
    _, own, training = cross_fitted(RandomForestClassifier(5), name=name)
    weights, file = own.fit(training), tmp_path / "mine.parquet"
    own.save(file, weights, model="m", revision="r", dataset="d", label="l")
    loaded, stored = fitting.load(file, own.spec, "m", "r")
    expected = own.predict(weights, training.examples)
    np.testing.assert_array_equal(loaded.predict(stored, training.examples), expected)


class Broken:
    def __init__(self, score):
        self.score = score

    def fit(self, features, wrong):
        pass

    def predict(self, features):
        return self.score(features)


@pytest.mark.parametrize(
    ("estimator", "features", "message"),
    [
        (Ridge(), lambda row: np.ones((2, 2)), r"question '0'.*shape \(2, 2\). Return one flat"),
        (Ridge(), lambda row: np.ones(2 + (row == 7)), "question '7'.* 3 features, and 2 for"),
        (Ridge(alpha=-1), FEATURES.__getitem__, "training set of 32 answers.*InvalidParameter"),
        (Broken(lambda x: x), FEATURES.__getitem__, r"question '0'.*shape \(1, 3\)"),
        (Broken(lambda x: np.where(x[:, 0] == 5, np.nan, 0)), np.atleast_1d, "question '5'.*NaN"),
    ],
)
def test_a_fault_names_the_file_and_the_question(estimator, features, message):
    with pytest.raises(UserError, match=message) as caught:
        cross_fitted(estimator, features)
    assert "test_estimators.py, line" in str(caught.value)
