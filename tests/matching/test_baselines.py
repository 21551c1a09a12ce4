"""The baselines against other programs, against their objectives written out on rows, and on awkward tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.optimize import minimize
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_predict

from imp_nb.matching.baselines import PAPER_GAMMAS, AnchorRegressor, PooledRegressor
from imp_nb.matching.penalised import CIPRegressor, CIRMRegressor, DIPRegressor, IRMRegressor
from imp_nb.matching.stabilized import StabilizedRegressor, stability
from imp_nb.moments import moments_of
from imp_nb.simulate import simulate

MODELS = [
    PooledRegressor,
    AnchorRegressor,
    StabilizedRegressor,
    DIPRegressor,
    CIPRegressor,
    CIRMRegressor,
    IRMRegressor,
]
every_model = pytest.mark.parametrize("make", MODELS)


def uneven(seed):
    return simulate("7-A3", seed, n_predictors=4, n_rows=[60, 90, 150, 40, 120], n_new_environments=2, n_new_rows=50)


def predictions(model, data):
    return model.fit(data.X, data.y, environment=data.environment).predict(data.X_new, environment=data.environment_new)


@pytest.mark.parametrize("gamma", [0.05, 0.5, 1, 3, 100])
def test_anchor_regression_matches_ivmodels(gamma):
    ivmodels = pytest.importorskip("ivmodels.models.anchor_regression")
    for data in map(uneven, range(3)):
        theirs = ivmodels.AnchorRegression(gamma=gamma).fit(data.X, data.y, Z=np.eye(5)[data.environment, 1:])
        ours = AnchorRegressor(gamma).fit(data.X, data.y, environment=data.environment)
        np.testing.assert_allclose(
            [ours.intercept_, *ours.coef_], [theirs.intercept_, *theirs.coef_], rtol=0, atol=1e-8
        )


def test_anchor_cross_validation_is_a_loop_over_held_out_environments():
    for data in map(uneven, range(4)):
        X = np.column_stack([data.X, data.environment])
        held_out = [
            cross_val_predict(AnchorRegressor(gamma, -1), X, data.y, groups=data.environment, cv=GroupKFold(5))
            for gamma in PAPER_GAMMAS
        ]
        best = PAPER_GAMMAS[np.argmin(np.mean((held_out - data.y) ** 2, axis=1))]
        assert AnchorRegressor(PAPER_GAMMAS, -1).fit(X, data.y).gamma_ == best


def test_stability_is_the_test_of_prediction_errors_against_their_covariance():
    data = uneven(0)
    X = data.X
    design, p_values = np.column_stack([np.ones(len(X)), X]), []
    for e in range(5):
        new, old = design[data.environment == e], design[data.environment != e]
        coefficients, (rss,), *_ = np.linalg.lstsq(old, data.y[data.environment != e])
        error, spare = data.y[data.environment == e] - new @ coefficients, len(old) - old.shape[1]
        covariance = (np.eye(len(new)) + new @ np.linalg.solve(old.T @ old, new.T)) * rss / spare
        p_values.append(stats.f.sf(error @ np.linalg.solve(covariance, error) / len(new), len(new), spare))
    assert 5 * min(p_values) < 1
    assert stability(moments_of(X, data.y, data.environment, 5).grams()) == pytest.approx(
        5 * min(p_values), rel=1e-6, abs=0
    )


def test_stabilized_regression_errs_like_the_r_package(shared):
    rows = pd.read_csv(shared / "reference/imp/datasets.csv.gz")
    theirs = pd.read_csv(shared / "reference/imp/results.csv", index_col="dataset").mse_stabilized
    ratios = []
    for number, table in rows.groupby("dataset"):
        X, old = table.drop(columns=["y", "dataset"]), table.environment <= 5
        model = StabilizedRegressor(environment_column="environment").fit(X[old], table.y[old])
        ratios.append(np.mean((model.predict(X[~old]) - table.y[~old]) ** 2) / theirs[number])
    assert 0.8 <= np.median(ratios) <= 1.25


def optimum(data, penalty):
    """The (intercept, slopes) that a general optimiser finds for the pooled error plus 10 times `penalty`."""

    def objective(f):
        return np.mean((data.y - f[0] - data.X @ f[1:]) ** 2) + 10 * penalty(f[1:])

    return minimize(objective, np.zeros(data.X.shape[1] + 1), method="BFGS", jac="3-point", tol=1e-10).x


def cip_optimum(data):
    def penalty(slopes):
        at_mean = np.empty(len(data.y))
        for e in range(5):
            here = data.environment == e
            at_mean[here] = np.polyval(np.polyfit(data.y[here], data.X[here] @ slopes, 1), data.y.mean())
        return at_mean.var()

    return optimum(data, penalty)


@pytest.mark.parametrize("seed", range(3))
def test_cip_minimises_its_objective(seed):
    data = uneven(seed)
    model = CIPRegressor().fit(data.X, data.y, environment=data.environment)
    np.testing.assert_allclose([model.intercept_, *model.coef_], cip_optimum(data), atol=1e-5)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("make", [DIPRegressor, CIRMRegressor])
def test_dip_and_cirm_minimise_their_objectives(make, seed):
    data = uneven(seed)
    proxy = cip_optimum(data)[1:]
    explained = np.cov(data.X.T, data.y)[-1, :-1] / np.cov(data.X @ proxy, data.y)[0, 1]

    def matched_mean(X):
        return (X if make is DIPRegressor else X - np.outer(X @ proxy, explained)).mean(axis=0)

    ours = predictions(make(), data)
    for e in (5, 6):
        new = data.X_new[data.environment_new == e]
        gap = matched_mean(new) - matched_mean(data.X)
        best = optimum(data, lambda slopes, gap=gap: (gap @ slopes) ** 2)
        np.testing.assert_allclose(ours[data.environment_new == e], best[0] + new @ best[1:], atol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_irm_minimises_its_objective(seed):
    data = uneven(seed)
    X, y = stats.zscore(data.X), stats.zscore(data.y)

    def objective(prediction):
        def risks(multiplier):
            return np.bincount(data.environment, (y - multiplier * prediction) ** 2) / np.bincount(data.environment)

        return np.sum(risks(1) + 10 * (risks(1.5) - risks(0.5)) ** 2)  # exact for a quadratic

    starts = np.random.default_rng(seed).normal(size=(6, 5))
    lowest = min(minimize(lambda f: objective(f[0] + X @ f[1:]), start).fun for start in starts)
    fitted = IRMRegressor().fit(data.X, data.y, data.environment).predict(data.X, data.environment)
    assert objective((fitted - data.y.mean()) / data.y.std()) <= lowest + 1e-9


@every_model
def test_order_labels_units_and_redundant_columns_change_nothing(make):
    data = uneven(1)

    def table(X, environment):
        frame = pd.DataFrame(X * [1e6, 1, 1, 1] + [1.7e9, 0, 0, 0], columns=list("abcd"))
        return frame.assign(one=1, twin=1.8 * frame.b + 32, site=[f"site {9 - e}" for e in environment])

    order = np.random.default_rng(0).permutation(len(data.y))
    model = make(environment_column="site").fit(table(data.X, data.environment).iloc[order], 1e-3 * data.y[order])
    model = pickle.loads(pickle.dumps(model))
    changed = model.predict(table(data.X_new, data.environment_new).iloc[:, ::-1])
    np.testing.assert_allclose(1e3 * changed, predictions(clone(make()), data), atol=1e-4)


@every_model
def test_degenerate_tables_give_finite_predictions(make):
    data = simulate("7-A3", 0, n_predictors=4, n_rows=[1, 3, 50, 50, 50])
    by_site = np.column_stack([data.X, data.environment**2, data.environment == 0])
    for X, y in [(by_site, data.y), (data.X, np.ones(len(data.y))), (np.ones_like(data.X), data.y)]:
        assert np.isfinite(make().fit(X, y, data.environment).predict(X[:1], "new")).all()


@every_model
def test_bad_input_is_refused_and_leaves_the_fit(make):
    data, model = uneven(0), make()
    before = predictions(model, data)
    for arguments, message in [
        ((data.X, data.y), "No environment labels"),
        ((data.X, data.y, "one"), "Two or more"),
        ((data.X, data.y, np.arange(len(data.y))), "label of their own"),
        ((data.X * [1, np.nan, 1, 1], data.y, data.environment), "'x1' has NaN"),
        ((data.X, data.y * np.inf, data.environment), "'y' has NaN"),
    ]:
        with pytest.raises(ValueError, match=message):
            model.fit(*arguments)
    np.testing.assert_array_equal(model.predict(data.X_new, data.environment_new), before)


@pytest.mark.parametrize(
    "model", [AnchorRegressor(-1), AnchorRegressor([]), DIPRegressor(np.nan), IRMRegressor("1"), StabilizedRegressor(0)]
)
def test_bad_settings_are_refused(model):
    with pytest.raises(ValueError, match="must"):
        predictions(model, uneven(0))
