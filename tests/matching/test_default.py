"""What the default method promises, on seeded data."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from imp_nb import IMPRegressor
from imp_nb.simulate import simulate
from tests.matching.support import mse, pooled_prediction

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def fitted(data):
    return IMPRegressor().fit(data.X, data.y, data.environment)


@pytest.mark.parametrize(
    ("design", "options", "share"),
    [
        ("7-A1", {}, 0.03),
        ("7-A2", {}, 0.03),
        ("7-A3", {}, 0.03),
        ("7-C", {}, 0.03),
        ("wide", {}, 0.03),
        ("7-A3", {"n_predictors": 16}, 0.1),
        ("7-A3", {"n_environments": 2}, 0.2),
        ("7-A3", {"n_environments": 1000, "n_rows": 4}, 0.1),
        ("7-A3", {"n_rows": [3000, 300, 30, 10, 5]}, 0.03),
        ("7-A3", {"n_new_rows": 3, "n_new_environments": 20}, 0.2),
    ],
    ids=str,
)
def test_little_of_pooled_least_squares_excess_is_left(design, options, share):
    left = []
    for seed in range(5):
        data = simulate(design, seed, **options)
        ours = data.excess(fitted(data).predict(data.X_new, data.environment_new))
        left.append(ours / data.excess(pooled_prediction(data.X, data.y, data.X_new)))
    assert np.median(left) < share


def test_intervals_cover():
    covered = []
    for data in (simulate("7-A3", seed) for seed in range(25)):
        lower, upper = fitted(data).predict_interval(data.X_new, data.environment_new, level=0.9).T
        covered.append(np.mean((lower < data.y_new) & (data.y_new < upper)))
    assert 0.87 < np.mean(covered) < 0.94


def test_only_the_moments_matter():
    data, rng = simulate("7-A3", 0), np.random.default_rng(0)
    rows = np.column_stack([data.X, data.y])
    for here in (data.environment == e for e in range(5)):
        skewed = np.column_stack([np.ones(300), rng.exponential(size=(300, 9))])
        mean = rows[here].mean(axis=0)
        rows[here] = mean + np.linalg.qr(skewed)[0][:, 1:] @ np.linalg.qr(rows[here] - mean)[1]
    other = IMPRegressor().fit(rows[:, :-1], rows[:, -1], data.environment)
    new = data.X_new, data.environment_new
    assert_allclose(other.predict(*new), fitted(data).predict(*new), atol=1e-7)


def site_covariate(rng, site):
    X = np.column_stack([rng.normal(size=(len(site), 3)), rng.normal(size=10)[site]])
    return X, X @ [1, 1, 1, 3]


def dummy_that_is_constant_in_some_sites(rng, site):
    share = np.array([0, 0.1, 0.5, 0.3, 0.5, 0, 1, 0.2, 1, 0.5])
    X = np.column_stack([rng.normal(size=len(site)), rng.random(len(site)) < share[site]])
    return X, X @ [1, 4]


def every_one_of_many_columns_matters(rng, site):
    X = rng.normal(size=(len(site), 50)) + rng.normal(size=(10, 50))[site]
    return X, X @ rng.normal(size=50)


@pytest.mark.parametrize(
    "make", [site_covariate, dummy_that_is_constant_in_some_sites, every_one_of_many_columns_matters]
)
def test_no_harm_where_pooled_least_squares_is_right(make):
    rng, site = np.random.default_rng(0), np.repeat(np.arange(10), 200)
    X, signal = make(rng, site)
    y, old = signal + rng.normal(size=len(site)), site < 5
    ours = IMPRegressor().fit(X[old], y[old], site[old]).predict(X[~old], site[~old])
    assert mse(ours, y[~old]) < 1.1 * mse(pooled_prediction(X[old], y[old], X[~old]), y[~old])
