"""`what_changed` against reference tests, under the null, and on awkward tables."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from imp_nb.matching.estimators.changes import _fit_every_set, _Fits, _same_slope, _same_variance, what_changed
from imp_nb.simulate import simulate


def named(data):
    return set(np.flatnonzero(what_changed(data.X, data.y, data.environment).verdict == "varying parent"))


def test_regressions_agree_with_statsmodels():
    api = pytest.importorskip("statsmodels.api")
    data = simulate("7-C", 0, n_predictors=4, n_environments=1, n_rows=3000, tail_df=4)
    ours = _fit_every_set(np.column_stack([data.X, data.y]), np.array([[True, False, True, True]]))
    theirs = api.OLS(data.y, api.add_constant(data.X[:, [0, 2, 3]])).fit()
    np.testing.assert_allclose(ours.slopes[0, [0, 2, 3]], theirs.params[1:])
    np.testing.assert_allclose(ours.slope_variances[0, [0, 2, 3]], np.maximum(theirs.bse, theirs.HC1_se)[1:] ** 2)


def test_the_two_tests_are_welchs_and_bartletts():
    rng = np.random.default_rng(0)
    groups = [rng.normal(size=size) * scale for size, scale in [(12, 1), (30, 2), (20, 1.5)]]
    mean, variance, size = np.array([[group.mean(), group.var(ddof=1), len(group)] for group in groups]).T[..., None]
    fits = _Fits(mean[..., None], (variance / size)[..., None], variance, np.full((3, 1), 3.0), size - 1)
    assert _same_variance(fits)[0].item() == pytest.approx(stats.bartlett(*groups).pvalue)
    oneway = pytest.importorskip("statsmodels.stats.oneway")
    assert _same_slope(fits).item() == pytest.approx(oneway.anova_oneway(groups, use_var="unequal").pvalue)


@pytest.mark.parametrize("options", [{}, {"tail_df": 3}, {"n_environments": 40, "n_rows": 16}])
def test_false_alarms_are_rare_when_only_predictors_shift(options):
    assert sum(bool(named(simulate("7-A1", seed, n_predictors=4, **options))) for seed in range(40)) <= 2


def test_a_wide_table_is_screened_without_losing_the_varying_parents():
    datasets = [simulate("wide", seed, n_predictors=40, n_rows=600) for seed in range(8)]
    assert all(named(data) <= set(data.truth.varying_parents) for data in datasets)
    assert sum(len(named(data)) for data in datasets) >= 0.7 * sum(len(data.truth.varying_parents) for data in datasets)


def test_units_order_and_redundant_columns_change_nothing():
    data = simulate("7-A3", 1, n_predictors=4)
    plain = what_changed(data.X, data.y, data.environment)
    frame = pd.DataFrame(data.X * 1e6 + 1.7e9, columns=plain.index).assign(one=1, site=data.environment.astype(str))
    order = np.random.default_rng(0).permutation(len(frame))
    awkward = what_changed(frame.iloc[order], 1e-3 * data.y[order], environment_column="site")
    assert awkward.verdict.tolist() == [*plain.verdict, "not tested"]
    np.testing.assert_allclose(awkward.p_parent.iloc[:4], plain.p_parent, atol=1e-8)
    np.testing.assert_allclose(1e9 * awkward.highest_slope.iloc[:4], plain.highest_slope, rtol=1e-6)


def test_stuck_columns_and_exact_fits_raise_no_alarm():
    data = simulate("7-A1", 0, n_predictors=3)
    X = np.column_stack([data.X, data.environment**2, np.where(data.environment == 2, 0, data.oracle)])
    for y in (data.y, data.X.sum(axis=1)):
        assert set(what_changed(X, y, data.environment).verdict) == {"no change found"}


def test_without_a_steady_regression_no_parent_is_named():
    rng, site = np.random.default_rng(0), np.repeat([1, 2, 3], 300)
    x = rng.normal(size=900)
    found = what_changed(x[:, None], site * (x + rng.normal(size=900)), site).iloc[0]
    assert found.verdict == "varies, role unknown" and np.isnan(found.p_parent)


def test_small_environments_are_named():
    data = simulate("7-A2", 0, n_rows=[5, 100, 100, 100, 100])
    with pytest.warns(UserWarning, match=r"needs 18 rows.*\[0\]"):
        what_changed(data.X, data.y, data.environment)
    with pytest.raises(ValueError, match="needs 18 rows"):
        what_changed(data.X[:105], data.y[:105], data.environment[:105])
