import warnings

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

from labelm import limits
from labelm.studies.estimator import CombTransformer

RANGE = np.array([[0.0] * 4, [1.0] * 4])
ROW = np.array([[0, 0.25, 0.5, 1]])


@estimator_checks.parametrize_with_checks([CombTransformer()])
def test_scikit_learns_checks_pass(estimator, check):
    check(estimator)


def test_feature_names_pass_scikit_learns_checks():
    estimator_checks.check_transformer_get_feature_names_out_pandas("CombTransformer", CombTransformer())


def test_the_hidden_layer_is_that_of_light_modulated_in_time():
    time = np.linspace(0, 2 * np.pi, 256, endpoint=False)
    comb = np.fft.ifft(np.exp(7.87j * (np.cos(time) + 0.0471 * np.cos(2 * time + 1.31))))
    comb[np.arange(-4, 4)] *= np.sqrt(0.001 + 0.999 * ROW[0, [3, 3, 0, 0, 1, 1, 2, 2]])
    expected = np.abs(np.fft.ifft(np.fft.fft(comb) * np.exp(2.18j * np.cos(time + 0.4)))) ** 2
    hidden = CombTransformer(repeat=2, order=[3, 0, 1, 2], theta_rad=0.4).fit(RANGE).transform(ROW)
    assert hidden[0] == pytest.approx(expected[np.arange(-15, 16)], abs=1e-12)


def test_values_beyond_the_fitted_range_are_clipped():
    optics = CombTransformer().fit(RANGE)
    assert optics.transform([[-3, 0.25, 0.5, 7]]) == pytest.approx(optics.transform(ROW))


def test_a_grid_search_finds_that_mixing_helps():
    pipeline = make_pipeline(CombTransformer(), RidgeClassifier(alpha=1e-6))
    grid = {"combtransformer__m2": np.array([0, 2]), "combtransformer__repeat": np.arange(1, 3)}
    search = GridSearchCV(pipeline, grid, error_score="raise").fit(*load_iris(return_X_y=True))
    assert search.best_params_["combtransformer__m2"] == 2
    assert search.best_score_ > 0.93


@pytest.mark.parametrize(
    ("parameters", "complaint"),
    [
        ({"m1": -1}, "m1"),
        ({"scale": "log"}, "scale"),
        ({"order": [1, 2, 3, 4]}, "from 0 to 3"),
        ({"m1": 0}, "too many"),
        ({"method": "mine.py:encode"}, "paper, random or trained"),
        ({"method": "trained"}, "requires y"),
    ],
)
def test_bad_parameters_are_refused_at_fit(parameters, complaint):
    with pytest.raises(ValueError, match=complaint):
        CombTransformer(**parameters).fit(RANGE)


def test_whole_numbers_are_classes_for_trained_masks_unless_the_user_says_otherwise(monkeypatch):
    monkeypatch.setattr("labelm.learning.descent._FEWEST_STEPS", 20)
    features = np.random.default_rng(0).random((limits.CLASSES + 1, 2))
    counts = np.arange(len(features))
    with pytest.raises(ValueError, match='kind="regression"'), warnings.catch_warnings(action="ignore"):
        CombTransformer(method="trained").fit(features, counts)
    comb = CombTransformer(method="trained", kind="regression").fit(features, counts)
    assert comb.encoder_.readout.weights.shape == (31, 1)
