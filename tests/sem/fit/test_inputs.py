"""Tables and covariances as users bring them."""

import pickle

import numpy as np
import pandas as pd
import pytest

from imp_nb import PathModel
from tests.sem.fit.support import IV, fit_iv, from_matrix, iv_table

METHODS = ["ml", "2sls", "formula"]


def assert_same(one, other, tolerance=1e-8):
    pd.testing.assert_frame_equal(one.to_frame(), other.to_frame(), rtol=tolerance, atol=1e-12)
    assert one.chi2 == pytest.approx(other.chi2, rel=tolerance, abs=1e-8)
    assert (one.nobs, one.dropped) == (other.nobs, other.dropped)


@pytest.mark.parametrize("method", METHODS)
def test_an_unidentified_edge_has_no_number_and_the_others_do(method):
    rng, table = np.random.default_rng(1), iv_table()
    table["a"] = 0.7 * table.y + rng.normal(size=2000)
    table["b"] = -0.4 * table.a + rng.normal(size=2000)
    fit = PathModel.from_lavaan("y ~ x; x ~~ y; a ~ y; b ~ a").fit(table, method=method)
    assert fit.to_frame().loc["y ~ x", "estimate":"upper"].isna().all() and "Infinitely many" in fit.reason("y ~ x")
    assert list(fit.params[["a ~ y", "b ~ a"]]) == pytest.approx([0.7, -0.4], abs=0.05) and fit.df == 3


def test_a_loop_of_three_shows_both_solutions():
    total = np.linalg.inv(np.eye(3) - 0.5 * np.roll(np.eye(3), 1, axis=1))
    fit = from_matrix(PathModel.from_dagitty("dag{a->b->c->a}"), total.T @ total, 100)
    assert fit.params.isna().all() and set(fit.to_frame().status) == {"ambiguous"} and "solution 2" in fit.summary()
    np.testing.assert_allclose(fit.solutions(), [[0.5, 2]] * 3 + [[1, 4]] * 3)


@pytest.mark.parametrize("method", METHODS)
def test_effects_through_a_loop(method):
    coefficients = np.array([[0, 0.4, 0, 0], [0.5, 0, 0, 0], [1, 0, 0, 0], [0, 1, 0, 0]])
    total, names = np.linalg.inv(np.eye(4) - coefficients), ["y1", "y2", "z1", "z2"]
    covariance = pd.DataFrame(total.T @ total, names, names)
    fit = PathModel.from_lavaan("y1 ~ y2 + z1; y2 ~ y1 + z2; y1 ~~ y2").fit(cov=covariance, nobs=500, method=method)
    assert fit.df == 0 and np.isnan(fit.pvalue) and "Nothing to test" in fit.summary()
    assert list(fit.effects("z1", "y1").estimate) == pytest.approx([1.25, 1, 0.25])
    assert fit.effects("z1").estimate["z1", "y2", "total"] == pytest.approx(0.5)
    assert fit.effects("y1", "y2", intervention="shift").estimate["total"] == pytest.approx(0.5)
    assert list(fit.effects("y1", "z1").estimate) == [0, 0, 0]


def test_an_effect_and_a_definition_without_their_edges():
    rng, table = np.random.default_rng(1), iv_table()
    table["m"] = 0.5 * table.x + rng.normal(size=2000)
    fit = PathModel.from_lavaan("x ~ z; m ~ a*x; y ~ b*m + c*x; x ~~ m + y; m ~~ y; t := c + a*b; i := a*b").fit(table)
    simple = fit_iv(table)
    assert np.isnan(fit.params[["y ~ x", "y ~ m", "i"]]).all()
    expected = pytest.approx([simple.params["y ~ x"], simple.std_errors["y ~ x"]])
    assert [fit.params["t"], fit.std_errors["t"]] == expected
    assert list(fit.effects("x", "y").loc["total", ["estimate", "std_error"]]) == expected


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("se", ["normal", "robust"])
def test_rescaling_changes_the_slope_and_not_its_test(method, se):
    table = iv_table()
    one, other = (fit_iv(own, method=method, se=se).to_frame().loc["y ~ x"] for own in (table, table * [1, 1e4, 1e-3]))
    assert (other.estimate * 1e7, other.z, other.p_value) == pytest.approx((one.estimate, one.z, one.p_value), 1e-8, 0)


def test_a_covariance_in_any_order_or_form():
    table, model = iv_table().assign(other=np.arange(2000.0)), PathModel.from_lavaan(IV)
    covariance = table.cov()
    fit = model.fit(cov=covariance, nobs=2000)
    for own in (
        covariance.iloc[[2, 0, 3, 1], [3, 1, 0, 2]],
        covariance.reset_index(drop=True),
    ):
        assert_same(fit, model.fit(cov=own, nobs=np.float64(2000)))
    pd.testing.assert_series_equal(fit.params, model.fit(table).params[fit.params.index], check_series_type=False)


def test_gaps_drop_rows_only_in_the_models_columns():
    table = iv_table().assign(unused=np.nan, text="a")
    gappy = table.astype({"z": "Float64", "x": object})
    gappy.loc[0, "z"], gappy.loc[1, "x"], gappy.loc[2, "y"], gappy.loc[3, "y"] = pd.NA, None, np.inf, np.nan
    before, fit = gappy.copy(), fit_iv(gappy, se="robust")
    assert (fit.nobs, fit.dropped) == (1996, 4) and "4 more were dropped" in fit.summary()
    pd.testing.assert_frame_equal(fit.to_frame(), fit_iv(table[4:], se="robust").to_frame())
    pd.testing.assert_frame_equal(gappy, before)


def test_other_kinds_of_table():
    polars, table = pytest.importorskip("polars"), iv_table()
    fit, columns = fit_iv(table), {name: column.to_numpy() for name, column in table.items()}
    with_more = polars.DataFrame(columns | {"text": ["a"] * 2000})
    for own in with_more, columns, table.to_records(), table.iloc[::-1, ::-1]:
        assert_same(fit, fit_iv(own))
    numbered = PathModel([(0, 1), (1, 2)], [(1, 2)]).fit(pd.DataFrame(table.to_numpy()))
    assert numbered.params["2 ~ 1"] == pytest.approx(fit.params["y ~ x"])
    assert fit_iv(with_more.with_columns(polars.col("x").shift(1))).dropped == 1


@pytest.mark.parametrize("method, se", [("ml", "normal"), ("ml", "robust"), ("2sls", "robust")])
def test_dask_equals_memory_and_is_never_collected(method, se, monkeypatch):
    dask = pytest.importorskip("dask.dataframe")
    rng, table = np.random.default_rng(2), iv_table() + [1e6, 0, 5]
    table = table.assign(w=table.y + rng.exponential(size=2000), site=np.repeat(["a", "b"], [700, 1300]))
    table.loc[:300, "x"] = np.nan  # a whole partition, and more
    model, lazy = PathModel.from_lavaan(IV + "; w ~ y"), dask.from_pandas(table, npartitions=7)
    monkeypatch.setattr(type(lazy), "compute", lambda *_, **__: pytest.fail("collected"))
    fit, expected = model.fit(lazy, method=method, se=se), model.fit(table, method=method, se=se)
    assert_same(fit, expected)
    pd.testing.assert_frame_equal(fit.constraint_tests(), expected.constraint_tests(), rtol=1e-7)
    for label, own in model.fit_groups(lazy, "site", method=method, se=se).items():
        assert_same(own, model.fit(table[table.site == label], method=method, se=se))


def test_a_fit_pickles_and_ignores_later_changes_to_the_table():
    table = iv_table(strength=0.05).assign(w=np.random.default_rng(3).normal(size=2000))
    model = PathModel.from_lavaan(IV + "; w ~ y")
    fit, expected = model.fit(table, se="robust"), str(model.fit(table, se="robust").summary())
    table.iloc[:, :] = 0.0
    assert pickle.loads(pickle.dumps(fit)).summary() == pickle.loads(pickle.dumps(fit.summary())) == expected


def test_names_are_found_however_they_are_spaced_and_stay_text():
    fit = fit_iv(iv_table())
    assert fit.params["y~x"] == fit.params["y ~ x"] and fit.std_errors["y ~~ x"] == fit.std_errors["x ~~ y"]
    assert fit.params["y ~ 1"] == fit.params["y ~1"]
    labelled = PathModel.from_lavaan("y ~ b*x + a*1; root := -a/b; none := log(-b)").fit(iv_table())
    assert labelled.params["root"] == pytest.approx(-labelled.params["a"] / labelled.params["b"])
    assert labelled.pvalues["b"] < 1e-9 and "no real value" in labelled.reason("none")
    with pytest.raises(KeyError):
        fit.params["x ~ y"]
    np.testing.assert_allclose(np.diag(fit.cov_params()) ** 0.5, fit.std_errors)
    names = ["<b>z</b>", "$x^", "größe $"]
    fit = PathModel([names[:2], names[1:]], [names[1:]]).fit(iv_table().set_axis(names, axis=1))
    assert "&lt;b&gt;z" in fit._repr_html_() and "<b>z" not in fit._repr_html_()
    fit.plot(standardised=True).figure.canvas.draw()


def test_a_long_chain_and_a_model_without_edges():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 60)).cumsum(axis=1))
    fit = PathModel([(node, node + 1) for node in range(59)]).fit(table)
    tests = fit.constraint_tests()
    assert (
        fit.df == len(tests) == 1711 and tests.p_adjusted.min() > 0.01 and 0.03 < (tests.p_value < 0.05).mean() < 0.07
    )
    for method in METHODS:
        bare = PathModel(nodes=[0, 1]).fit(table, method=method)
        assert bare.df == 1 and bare.pvalue < 1e-9 and bare.effects().empty and "0 ~~ 0" in bare.summary()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "text, change, message",
    [
        ("y ~ Temp", lambda t: t.assign(temp=t.x), "Did you mean 'temp'"),
        ("y ~ x + c", lambda t: t.assign(c=0.1), "'c' is constant"),
        ("y ~ x + c", lambda t: t.assign(c=1.8 * t.x + 32), "'c' is a linear function of 'x'"),
        ("y ~ x + c", lambda t: t.assign(c="high"), "'c' holds values that are not numbers"),
        ("y ~ x + c", lambda t: t.assign(c=pd.Timestamp("2020")), "'c' holds values that are not numbers"),
        ("y ~ x", lambda t: t.assign(x=np.nan), "0 complete rows, after 2,000"),
        ("y ~ x", lambda t: t.assign(x=t.x * 1e200), "'x' has a spread outside"),
        ("y ~ x", lambda t: t[:0], "no rows"),
        ("y ~ x + z", lambda t: t[:3], "more rows"),
        ("y ~ x", lambda t: t[["x", "x", "y"]], "2 columns called 'x'"),
        ("y ~ x", lambda t: t.cov(), "Pass it as cov="),
        ("y ~ x", lambda t: "table.csv", "pd.read_csv"),
        ("y ~ x", lambda t: t.to_numpy(), "which column is which"),
    ],
)
def test_bad_tables_are_refused_by_name(text, change, message, method):
    with pytest.raises(ValueError, match=message):
        PathModel.from_lavaan(text).fit(change(iv_table()), method=method)


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda m, t: m.fit(), "either a table"),
        (lambda m, t: m.fit(t, cov=t.cov(), nobs=9), "either a table"),
        (lambda m, t: m.fit(t, nobs=9), "nobs goes with"),
        (lambda m, t: m.fit(cov=t.cov()), "nobs must be"),
        (lambda m, t: m.fit(cov=t.cov(), nobs=10.5), "nobs must be"),
        (lambda m, t: m.fit(cov=t.cov(), nobs=3), "more rows"),
        (lambda m, t: m.fit(cov=t.cov(), nobs=99, se="robust"), "needs the rows"),
        (lambda m, t: m.fit(cov=t.cov() - 0.9 * np.eye(3), nobs=99), "not positive definite"),
        (lambda m, t: m.fit(cov=t.cov() * 0 + 1, nobs=99), "not positive definite"),
        (lambda m, t: m.fit(t, method="gls"), "method must be one of"),
        (lambda m, t: m.fit(t, se=True), "se must be one of"),
        (lambda m, t: m.fit(t).conf_int(0.05), "such as 0.95"),
        (lambda m, t: m.fit(t).conf_int([0.9]), "such as 0.95"),
        (lambda m, t: m.fit(t).effects("X", "y"), "Did you mean 'x'"),
        (lambda m, t: m.fit(t).effects("x", "x"), "both the cause and the outcome"),
        (lambda m, t: m.fit(t).effects(intervention="do"), "intervention must be"),
        (lambda m, t: m.fit(t).reason("y ~ q"), "no parameter"),
        (lambda m, t: m.fit(t).equations(), "2sls"),
        (lambda m, t: m.repairs("x", "y"), "identified already"),
        (lambda m, t: m.assumptions("y", "x"), "no edge"),
        (lambda m, t: m.fit_groups(t), "Pass environment"),
        (lambda m, t: m.fit_groups(t, "x"), "variable of the model"),
        (lambda m, t: m.fit_groups(t, "site"), "no column 'site'"),
        (lambda m, t: m.fit_groups(t, ["a"] * 2000), "Two environments"),
        (lambda m, t: m.fit_groups(t, ["a"] * 1997 + ["b"] * 3), "In environment 'b'"),
        (lambda m, t: m.fit_groups(t, ["a"] * 1999 + [None]), "label is missing"),
        (lambda m, t: m.fit_groups(cov={"a": t.cov()}, nobs=9), "dictionaries"),
        (lambda m, t: PathModel.from_lavaan("y ~ x; y ~~ 0*y").fit(t), "errors of 'y' no positive definite"),
    ],
)
def test_bad_calls_say_what_to_do(call, message):
    with pytest.raises(ValueError, match=message):
        call(PathModel.from_lavaan(IV), iv_table())
