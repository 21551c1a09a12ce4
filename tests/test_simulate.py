"""The simulators against their own stated truth, and against the designs' descriptions."""

import numpy as np
import pytest

from imp_nb.simulate import DESIGNS, simulate


@pytest.mark.parametrize("options", [{}, {"tail_df": 8}, {"confounding": 1}])
@pytest.mark.parametrize("design", ["7-A3", "7-C"])
def test_rows_have_the_stated_moments(design, options):
    data = simulate(design, 3, n_predictors=4, n_environments=1, n_rows=40_000, n_new_rows=1, **options)
    (mean, *_), (covariance, *_) = data.truth.moments()
    white = np.linalg.solve(np.linalg.cholesky(covariance), (np.column_stack([data.X, data.y]) - mean).T)
    np.testing.assert_allclose(white.mean(axis=1), 0, atol=0.025)
    np.testing.assert_allclose(np.cov(white), np.eye(5), atol=0.04)


@pytest.mark.parametrize("options", [{}, {"confounding": 1, "tail_df": 5}, {"nonlinearity": 0.5}])
def test_the_oracle_is_least_squares_in_the_new_environment(options):
    data = simulate("7-C", 1, n_predictors=4, n_new_environments=1, n_new_rows=20_000, **options)
    design = np.column_stack([np.ones(len(data.X_new)), data.X_new])
    assert -2e-3 < data.excess(design @ np.linalg.lstsq(design, data.y_new)[0]) / data.mse(data.oracle) <= 0


@pytest.mark.parametrize("seed", range(10))
def test_each_design_changes_what_it_says(seed):
    a1, a2, a3, b, c, wide = (simulate(design, seed, n_rows=20, n_new_rows=20).truth for design in DESIGNS)
    assert len(a1.shifted) == 4 and 8 not in a1.intervened and a2.intervened == (8,)
    for truth, n_shifted in [(a2, 0), (a3, 4), (b, 2), (wide, 10)]:
        assert len(truth.shifted) == n_shifted + 1 and truth.varying_parents and not truth.rescaled
        assert set(truth.children) - set(truth.intervened)
    first_child = next(head for tail, head in c.edges if tail == 8)
    assert set(c.intervened) == set(c.rescaled) == set(range(9)) - {first_child}
    assert np.abs(a3.shifts[:5]).max() <= 2 < np.abs(a3.shifts[5:]).max() <= 10


def test_a_seed_fixes_the_model_whatever_the_rows():
    one, other = simulate("7-C", 5), simulate("7-C", 5, n_rows=[9, 8, 7, 6, 5], tail_df=3)
    np.testing.assert_array_equal(one.truth.coefficients, other.truth.coefficients)
    np.testing.assert_array_equal(one.X, simulate("7-C", 5).X)
    assert np.bincount(other.environment).tolist() == [9, 8, 7, 6, 5]


@pytest.mark.parametrize(
    "options",
    [{"design": "7-D"}, {"n_rows": 0}, {"n_rows": [5, 5]}, {"n_predictors": 1}, {"tail_df": 2}, {"child_change": 0.5}],
    ids=str,
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        simulate(**options)
