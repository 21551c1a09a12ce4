"""Weak instruments, robust errors, latent variables, rival optima and groups."""

import numpy as np
import pandas as pd
import pytest

from imp_nb import PathModel
from tests.sem.fit.support import IV, draw, fit_iv, iv_table

METHODS = ["ml", "2sls", "formula"]


@pytest.mark.parametrize("method", METHODS)
def test_an_unrelated_instrument_is_named_with_its_f_and_gets_no_narrow_interval(method):
    for seed in range(12):
        table = iv_table(seed, strength=0)
        fit, share = fit_iv(table, method=method), table.z.corr(table.x) ** 2
        f, (lower, upper) = 1998 * share / (1 - share), fit.conf_int().loc["y ~ x"]
        assert f"z is a weak instrument for x → y (F = {f:.2f})" in fit.summary()
        assert upper - lower == np.inf if f < 3.8 else upper - lower > 1
        assert fit.to_frame().status["y ~ x"] == fit.effects("x", "y").status["total"] == "weak"
        # What does not need the instrument is as precise as ever.
        assert np.ptp(fit.conf_int().loc["x ~ z"]) < 0.15 and fit.to_frame().status["x ~ z"] == "identified"


@pytest.mark.parametrize("method", METHODS)
def test_an_exactly_useless_instrument_gives_no_number(method):
    covariance = np.array([[1, 0, 0], [0, 2, 2], [0, 2, 3.5]])
    fit = PathModel([("z", "x"), ("x", "y")], [("x", "y")], ["z", "x", "y"]).fit(
        cov=covariance, nobs=500, method=method
    )
    assert np.isnan(fit.params[["y ~ x", "y ~~ y"]]).all() and fit.params["x ~~ x"] == pytest.approx(2, rel=0.01)
    assert list(fit.conf_int().loc["y ~ x"]) == [-np.inf, np.inf] and "z is a weak instrument" in fit.summary()


@pytest.mark.parametrize("method", ["ml", "2sls"])
@pytest.mark.parametrize("strength", [0.06, 0.1, 0.2])
def test_intervals_with_spare_instruments_are_the_conditional_likelihood_ratios(method, strength):
    tests = pytest.importorskip("ivmodels.tests")
    rng = np.random.default_rng(0)
    z, (u, *noise) = rng.normal(size=(1000, 4)), rng.normal(size=(3, 1000))
    x = strength * z.sum(axis=1) + u + 0.5 * noise[0]
    table = pd.DataFrame(z, columns=list("abcd")).assign(x=x, y=0.5 * x + u + 0.5 * noise[1])
    fit = PathModel.from_lavaan("x ~ a + b + c + d; y ~ x; x ~~ y").fit(table, method=method)

    def pvalue(value):
        return tests.conditional_likelihood_ratio_test(z, x[:, None], table.y.to_numpy(), np.array([value]))[1]

    assert [pvalue(end) for end in fit.conf_int().loc["y ~ x"]] == pytest.approx([0.05, 0.05], abs=0.004)
    assert fit.pvalues["y ~ x"] == pytest.approx(pvalue(0.0), abs=0.005)


@pytest.mark.parametrize("method", METHODS)
def test_doubt_spreads_to_what_rests_on_a_weak_edge(method):
    rng = np.random.default_rng(0)
    z, u, v, *noise = rng.normal(size=(7, 1000))
    x = 0.02 * z + u + noise[0]
    y = 0.5 * x + u + noise[1]
    s = y + v + noise[2]
    table = pd.DataFrame({"z": z, "x": x, "y": y, "s": s, "t": 0.5 * s + v + noise[3]})
    fit = PathModel.from_lavaan("x ~ a*z; y ~ b*x; x ~~ y; s ~ c*y; t ~ s; s ~~ t; bc := b*c").fit(table, method=method)
    widths = fit.conf_int().diff(axis=1).upper
    assert (widths[["y ~ x", "y ~~ y", "x ~~ y", "bc"]] == np.inf).all() and "leans on a weak edge" in fit.reason("bc")
    assert widths["s ~ y"] < 0.2


def test_robust_errors_and_sargans_test_agree_with_statsmodels():
    api = pytest.importorskip("statsmodels.api")
    rng, table = np.random.default_rng(5), iv_table()
    table["y"] += table.x * rng.normal(size=2000)
    theirs = api.OLS(table.y, api.add_constant(table[["x", "z"]]))
    for se, kind in [("normal", "nonrobust"), ("robust", "HC1")]:
        errors = PathModel.from_lavaan("y ~ x + z").fit(table, method="2sls", se=se).std_errors
        np.testing.assert_allclose(errors[["y ~1", "y ~ x", "y ~ z"]], theirs.fit(cov_type=kind).bse, rtol=1e-3)

    table["w"] = table.x + rng.normal(size=2000)  # an invalid instrument
    fit = PathModel.from_lavaan("x ~ z + w; y ~ x; x ~~ y").fit(table, method="2sls")
    explained = api.OLS(table.y - fit.params["y ~ x"] * table.x, api.add_constant(table[["z", "w"]])).fit().rsquared
    row = fit.equations().loc["y"]
    assert set(row.instruments) == {"z", "w"} and row.chi2 == pytest.approx(2000 * explained) and row.p_value < 0.001


def test_latent_variables_are_tested_on_their_true_degrees_of_freedom():
    model, rng = PathModel.from_dagitty("u [latent]  u -> {a b c d}  d -> e"), np.random.default_rng(0)
    statistics = []
    for _ in range(25):
        table = draw(PathModel(nodes=list("abcd")), np.eye(4) + 1, 300, rng)
        fit = model.fit(table.assign(e=table.d + rng.normal(size=300)))
        statistics.append(fit.chi2)
    assert fit.df == 5 and np.mean(statistics) == pytest.approx(5, abs=2)
    table[["a", "b"]] += 2 * rng.normal(size=(300, 1))
    assert model.fit(table.assign(e=table.d + rng.normal(size=300))).pvalue < 0.001


def test_a_rival_optimum_is_reported_and_inside_the_interval():
    model = PathModel([("x1", "y1"), ("x2", "y2")], [("y1", "y2"), ("x1", "x2")], nodes=["x1", "x2", "y1", "y2"])
    mixing = np.array([[1, 0, 0, 2], [0.001, 1, 3, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
    fit = model.fit(cov=mixing.T @ mixing, nobs=300)
    row = fit.to_frame().loc["y1 ~ x1"]
    assert row.estimate > 2 and row.lower < -2 and row.status == "weak" and "more than one valley" in fit.summary()


def test_a_likelihood_without_a_maximum_warns():
    # With equal coefficients, only infinite ones could make this loop forget which instrument is whose.
    model = PathModel.from_lavaan("y1 ~ y2 + a*z1; y2 ~ y1 + a*z2; y1 ~~ y2")
    covariance = pd.DataFrame(np.eye(4), *[["z1", "z2", "y1", "y2"]] * 2)
    covariance.loc["z1", "y2"] = covariance.loc["y2", "z1"] = covariance.loc["z2", "y1"] = covariance.loc[
        "y1", "z2"
    ] = 0.5
    with pytest.warns(RuntimeWarning, match="did not converge for the equations of y1, y2"):
        fit = model.fit(cov=covariance, nobs=200)
    assert not fit.converged and "did not converge" in fit.summary()


def test_groups_find_the_coefficient_that_differs_and_leave_out_weak_ones():
    parts = {"a": iv_table(0), "b": iv_table(1), "c": iv_table(2, strength=0)}
    parts["b"]["y"] += 0.3 * parts["b"].x
    table, model = pd.concat([part.assign(site=site) for site, part in parts.items()]), PathModel.from_lavaan(IV)
    groups = model.fit_groups(table.sample(frac=1, random_state=0), "site")
    row = groups.differences().loc["y ~ x"]
    gap, errors = np.ptp(groups.params.loc["y ~ x", ["a", "b"]]), groups.std_errors.loc["y ~ x", ["a", "b"]]
    assert row.chi2 == pytest.approx(gap**2 / (errors**2).sum()) and row.p_adjusted < 0.001
    assert (row.df, row.note, list(groups)) == (1, "without c (weak)", ["a", "b", "c"])
    assert "c: z is a weak instrument" in groups.summary() and len(groups.to_frame()) == 27

    from_moments = model.fit_groups(cov={k: part.cov() for k, part in parts.items()}, nobs=dict.fromkeys(parts, 2000))
    for other in from_moments, model.fit_groups(table, table.site.to_numpy()):
        pd.testing.assert_frame_equal(other.differences(), groups.differences())
    assert (
        PathModel.from_lavaan("y ~ x; x ~~ y").fit_groups(table, "site").differences().note["y ~ x"] == "unidentified"
    )


def test_repair_with_a_latent_variable_an_ambiguity_and_ties():
    found = PathModel.from_dagitty("u [latent]  x <- u -> y  x -> y").repairs("x", "y")
    assert {"u is measured", "there is a new instrument for x", "u has no direct effect on y"} <= set(found.assumption)
    assert "there is a new instrument for a" in set(
        PathModel.from_dagitty("a -> b -> c -> a").repairs("a", "b").assumption
    )
    tied = PathModel.from_lavaan("x1 ~ a*z1 + b*z2; x2 ~ a*z1 + b*z2; y ~ x1 + x2; y ~~ x1 + x2")
    assert {"x2 has no direct effect on y", "z1 has no direct effect on x1"} <= set(tied.repairs("x1", "y").assumption)
