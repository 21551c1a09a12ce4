"""The smoother and the varying-coefficient model, against the appendix's dense formulas."""

import datetime
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from imp_nb.matching.svc import VaryingCoefficientRegressor
from imp_nb.matching.svc.axis import Axis
from imp_nb.matching.svc.smoother import Smoother
from tests.matching import continuous_reference as dense


def drifting(n, seed=0, ties=None):
    rng = np.random.default_rng(seed)
    u = rng.uniform(size=n) if ties is None else rng.integers(ties, size=n)
    u = np.sort(u - u.min()) / np.ptp(u)
    X = rng.normal(size=(n, 4)) + np.outer(np.sin(5 * u), [1, 0, 2, 0])
    y = u + np.sin(6 * u) * X[:, 0] + u**2 * X[:, 1] + X[:, 2:] @ [2, -1] + 0.5 * rng.normal(size=n)
    return u, X, y


@pytest.mark.parametrize("ties", [None, 60])
@pytest.mark.parametrize(("varying", "bandwidth"), [([], 0.04), ([0], 0.1), ([0, 1], 0.15), ([0, 1, 2, 3], 1.0)])
def test_equals_the_dense_formulas(varying, bandwidth, ties):
    u, X, y = drifting(400, seed=len(varying), ties=ties)
    model = VaryingCoefficientRegressor(varying, bandwidth).fit(X, y, environment=u)
    W, Z = dense.with_constant(X[:, varying]), np.delete(X, varying, axis=1)
    beta, M = dense.profile(dense.smoother_matrix(u, W, bandwidth), Z, y)
    assert_allclose(model.coef_, beta, rtol=0, atol=1e-8)
    assert_allclose(model.predict(X, environment=u), M + Z @ beta, rtol=0, atol=1e-8)


def test_standard_errors_equal_the_dense_sandwich():
    u, X, y = drifting(300)
    model = VaryingCoefficientRegressor([0, 1], 0.2).fit(X, y, environment=u)
    W, Z = dense.with_constant(X[:, :2]), X[:, 2:]
    A = dense.smoother_matrix(u, W, 0.2)
    influence = np.linalg.pinv(Z - A @ Z)
    noise = (y - model.predict(X, environment=u)) ** 2 / (1 - np.diag(A) - np.diag((Z - A @ Z) @ influence))
    covariance = influence * noise @ influence.T
    assert_allclose(model.covariance_, covariance, rtol=1e-8)
    for at in u[[0, 100, 299]]:
        local, curves = dense.local_weights(u, W, 0.2, at), model.curves([at])
        assert_allclose(curves["estimate"], local @ (y - Z @ model.coef_), atol=1e-8)
        assert_allclose(curves["std_error"] ** 2, local**2 @ noise + np.diag(local @ Z @ covariance @ Z.T @ local.T))


@pytest.mark.parametrize("bandwidth", [0.01, 0.1, 0.3])
def test_interpolation_keeps_its_stated_bound(bandwidth):
    u, X, y = drifting(10_000)
    table = np.column_stack([X[:, :2], y - X[:, 2:] @ [2, -1]])
    exact, fast = (Smoother(u, table, bandwidth, 2, knots_per_bandwidth=k).smooth([0, 1], [2]) for k in (np.inf, None))
    assert 0 < np.sqrt(np.mean((exact - fast) ** 2)) < 0.01 * 0.5


@pytest.mark.parametrize("seed", range(5))
def test_gaps_stragglers_and_stuck_sensors_give_tame_curves(seed):
    u, X, y = drifting(1000, seed)
    X[(u > 0.1) & (u < 0.25), 0] = 0.7
    y = np.sin(6 * u) * X[:, 0] + 0.5 * np.random.default_rng(seed).normal(size=1000)
    kept = (u < 0.4) | ((u > 0.6) & (u < 0.8)) | (np.arange(1000) % 60 == 39)
    model = VaryingCoefficientRegressor([0, 1], 0.03).fit(X[kept], y[kept], environment=u[kept])
    assert np.abs(model.curves(np.linspace(-1, 2, 900))[["estimate", "std_error"]].to_numpy()).max() < 5
    assert np.mean((model.predict(X, environment=u) - y) ** 2) < np.var(y)


def test_a_window_with_one_position_is_that_positions_own_regression():
    u, X, y = drifting(600, ties=4)
    predicted = VaryingCoefficientRegressor("all", 0.01).fit(X, y, environment=u).predict(X, environment=u)
    own = dense.with_constant(X[u == 0])
    assert_allclose(predicted[u == 0], own @ np.linalg.lstsq(own, y[u == 0])[0], atol=1e-8)


def test_cross_validation_follows_the_speed_of_the_drift():
    u, X, _ = drifting(2000)
    slow, fast = (
        VaryingCoefficientRegressor([0]).fit(X[:, :2], np.sin(speed * u) * X[:, 0] + X[:, 3], environment=u).bandwidth_
        for speed in (2, 40)
    )
    assert fast < 0.05 < 0.15 < slow


def test_units_order_and_pickling_change_nothing():
    u, X, y = drifting(300, ties=101)
    expected = VaryingCoefficientRegressor([0], 0.2).fit(X, y, environment=u).predict(X, environment=u)
    frame = pd.DataFrame(X * [1e6, 1, 1e-6, 1] + [1.7e9, 0, 0, 0], columns=list("abcd"))
    frame["when"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(100 * u), "D")
    frame = frame.sample(frac=1, random_state=0)
    model = clone(VaryingCoefficientRegressor("a", pd.Timedelta("20D"), "when")).fit(frame, y[frame.index])
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(frame), expected[frame.index], atol=1e-8)


@pytest.mark.parametrize("unit", [1.0, pd.Timedelta("30D")])
def test_plot_draws_each_term_and_leaves_names_as_text(unit):
    u, X, y = drifting(300)
    frame = pd.DataFrame(X, columns=[r"$\cost$", "b", "c", "d"])
    figure = VaryingCoefficientRegressor([r"$\cost$"], 0.2).fit(frame, y, environment=pd.Series(u) * unit).plot()
    figure.canvas.draw()
    assert [ax.get_ylabel() for ax in figure.axes] == ["intercept", r"$\cost$"]


def test_models_that_cannot_be_fitted_are_refused():
    u, X, y = drifting(200)
    for columns, varying, message in [
        (X, ["size"], "'size', which is not among"),
        (np.column_stack([X, 2 * X[:, 0]]), [], r"\['x4'\] are constant, or combinations"),
        (np.column_stack([X, u]), [], r"\['x4'\] cannot be told apart"),
        (X[:8], [0, 1], "needs 11 rows"),
    ]:
        with pytest.raises(ValueError, match=message):
            VaryingCoefficientRegressor(varying, 0.2).fit(columns, y[: len(columns)], environment=u[: len(columns)])


DAYS = pd.to_datetime(["2021-03-30", "2021-03-26", "2021-04-03"])


@pytest.mark.parametrize(
    "environment",
    [
        DAYS,
        DAYS.to_numpy("datetime64[D]"),
        DAYS.to_period("D"),
        list(DAYS.date),
        list(DAYS.strftime("%Y-%m-%d")),
        pd.Categorical(DAYS),
        DAYS - DAYS[0],
        DAYS.tz_localize("UTC").tz_convert("Europe/Paris"),
        [day.isoformat() for day in DAYS.tz_localize("UTC").tz_convert("Europe/Paris")],
        DAYS.as_unit("ns").astype("int64"),
        np.array([[4], [0], [8]], dtype=np.uint8),
        pd.array([4, 0, 8], dtype="Int64"),
    ],
)
def test_every_kind_of_environment_gives_the_same_positions(environment):
    axis, u = Axis.of(environment, 3)
    assert_allclose(u, [0.5, 0, 1])
    assert_allclose(axis.positions(environment, 3), u)


@pytest.mark.parametrize(
    ("environment", "message"),
    [
        (None, "environment_column"),
        ([1, np.nan, 2], "position 1"),
        ([1, 2, np.inf], "position 2"),
        ([DAYS[0], pd.NaT, DAYS[1]], "position 1"),
        (["2021-01-01", "", "2021-01-03"], "position 1"),
        (["north", "south", "east"], "IMPRegressor"),
        (["01/02/2021", "02/02/2021", "03/02/2021"], "ISO dates"),
        ([1, 1, 1], "every training row"),
        ([1, 2], "2 values"),
    ],
)
def test_bad_environments_are_named(environment, message):
    with pytest.raises(ValueError, match=message):
        Axis.of(environment, 3)


@pytest.mark.parametrize("bandwidth", [0, -0.1, np.nan, 30, "wide", datetime.timedelta(days=1)])
def test_bad_bandwidths_are_named(bandwidth):
    with pytest.raises(ValueError, match="bandwidth"):
        Axis.of([0, 100], 2)[0].fraction(bandwidth)
