"""The search and the selection against the authors' program and against plain refits on the rows."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from imp_nb import IMPRegressor, matching_scores
from imp_nb.matching.identification import fit_match
from imp_nb.matching.search import candidates as search_module
from imp_nb.matching.search.candidates import ExhaustiveSearch, count_candidates
from imp_nb.matching.search.invariance import critical_values, invariance_pvalue
from imp_nb.moments import moments_of
from imp_nb.simulate import simulate
from tests.matching.support import mse, pooled_prediction

PREDICTORS = [f"x{j}" for j in range(1, 7)]


@pytest.fixture(scope="module")
def authors(shared):
    return pd.read_csv(shared / "reference/imp/datasets.csv.gz").groupby("dataset")


def test_scores_equal_the_authors(shared, authors):
    rows = authors.get_group(1).query("environment <= 5")
    ours = matching_scores(rows[PREDICTORS], rows["y"], rows["environment"])
    theirs = pd.read_csv(shared / "reference/imp/scores-dataset-1.csv")
    for column in "RS":
        theirs[column] = theirs[column].str.findall(r"x\d").map(tuple)
    both = ours.merge(theirs, on=["k", "R", "S"], validate="1:1")
    assert len(both) == len(ours) == 2532
    for score in ("matching_score", "prediction_score", "lambda"):
        assert_allclose(both[f"{score}_x"], both[f"{score}_y"], rtol=0, atol=1e-6)


@pytest.mark.filterwarnings("ignore:No candidate's residuals")
def test_errors_on_the_authors_data(shared, authors):
    theirs = pd.read_csv(shared / "reference/imp/results.csv")
    errors = {"imp": [], "imp_inv": [], "auto": []}
    for (_, rows), method in itertools.product(authors, errors):
        old, new = rows.query("environment <= 5"), rows.query("environment > 5")
        model = IMPRegressor(method).fit(old[PREDICTORS], old["y"], old["environment"])
        errors[method].append(mse(model.predict(new[PREDICTORS], new["environment"]), new["y"]))
    assert 0.9 < np.median(errors["imp"] / theirs["mse_imp"]) < 1.1
    assert np.median(errors["imp_inv"] / theirs["mse_pooled"]) < 0.5
    assert np.median(errors["auto"] / theirs["mse_imp"]) < 1


def features(X, site, k, R, S):
    module = np.empty(len(X))
    for here in (site == e for e in np.unique(site)):
        module[here] = pooled_prediction(X[here][:, R], X[here, k], X[here][:, R])
    return np.column_stack([X[:, S], module])


def plain_pvalue(X, y, site, candidate):
    design = features(X, site, *candidate)
    residual, found = y - pooled_prediction(design, y, design), []
    raw = y - pooled_prediction(design, y, X[:, [*candidate[2], candidate[0]]])
    for here in (site == e for e in np.unique(site)):
        own, rest = residual[here], residual[~here]
        f, ratio = stats.f(len(own) - 1, len(rest) - 1), own.var(ddof=1) / rest.var(ddof=1)
        found += [stats.ttest_ind(raw[here], raw[~here]).pvalue, 2 * min(f.cdf(ratio), f.sf(ratio))]
    return min(1, min(found) * len(found))


def standard_grams(data):
    rows = np.column_stack([data.X, data.y])
    return moments_of((rows - rows.mean(0)) / rows.std(0), None, data.environment, data.environment.max() + 1).grams()


def every_candidate(search):
    codes = search.average(np.full(2**search.d, np.inf)).codes.tolist()
    assert len(codes) == count_candidates(search.d)
    return {code: search.candidate(code) for code in codes}


def test_residual_tests_equal_scipys():
    data = simulate("7-A3", 0, n_predictors=4, n_environments=4, n_rows=[160, 290, 200, 300])
    search = ExhaustiveSearch(standard_grams(data))
    candidates = every_candidate(search)
    plain = {code: plain_pvalue(data.X, data.y, data.environment, each) for code, each in candidates.items()}
    ours = [invariance_pvalue(search.grams, fit_match(search.grams, *each)) for each in candidates.values()]
    assert_allclose(ours, list(plain.values()), rtol=1e-5)
    passed = search.average(np.full(16, np.inf), critical_values(search.grams[:, 0, 0]))
    assert set(passed.codes) == {code for code, p in plain.items() if p > 0.05}
    assert 0 < passed.size < len(plain)


def test_if_none_passes_the_largest_pvalue_is_taken():
    data = simulate("7-C", 2, n_predictors=3, n_environments=3, n_rows=[600, 900, 700], child_change=1)
    candidates = every_candidate(ExhaustiveSearch(standard_grams(data))).values()
    k, R, S = max(candidates, key=lambda each: plain_pvalue(data.X, data.y, data.environment, each))
    with pytest.warns(UserWarning, match="largest p-value"):
        model = IMPRegressor("imp_inv").fit(pd.DataFrame(data.X), data.y, data.environment)
    assert list(model.selected_[["k", "R", "S"]].itertuples(index=False)) == [(k, R, S)]


def test_true_matches_pass_about_as_often_as_they_should():
    passed, site = [], np.repeat(np.arange(5), 300)
    for seed in range(600):
        x1, x2, noise_y, noise_3 = np.random.default_rng(seed).normal(size=(4, len(site)))
        y = np.linspace(0.5, 2.5, 5)[site] * x1 + x2 + noise_y
        grams = moments_of(np.column_stack([x1, x2, y + x1 + noise_3]), y, site, 5).grams()
        passed.append(invariance_pvalue(grams, fit_match(grams, 2, [0, 1], [0, 1, 2])) > 0.05)
    assert 0.93 < np.mean(passed) < 0.985


@pytest.mark.filterwarnings("ignore:No candidate's residuals")
@pytest.mark.parametrize("method", ["imp", "imp_inv"])
@pytest.mark.parametrize("seed", range(3))
def test_the_prediction_is_the_average_of_plain_refits(method, seed):
    data = simulate("7-A3", seed, n_predictors=5)
    model = IMPRegressor(method).fit(pd.DataFrame(data.X), data.y, data.environment)
    each = [
        pooled_prediction(
            features(data.X, data.environment, *kRS), data.y, features(data.X_new, data.environment_new, *kRS)
        )
        for kRS in model.selected_[["k", "R", "S"]].itertuples(index=False)
    ]
    assert_allclose(model.predict(data.X_new, data.environment_new), np.mean(each, axis=0), atol=1e-7)


@pytest.mark.parametrize(("method", "d"), [("imp", 13), ("imp_inv", 10), ("auto", 8)])
@pytest.mark.filterwarnings("ignore:No candidate's residuals")
def test_threads_change_no_bit(method, d):
    data = simulate("7-A2", 0, n_predictors=d, n_new_environments=40, n_new_rows=30)
    one, three = (IMPRegressor(method, n_jobs=n).fit(data.X, data.y, data.environment) for n in (1, 3))
    assert_array_equal(one.predict(data.X_new, data.environment_new), three.predict(data.X_new, data.environment_new))
    pd.testing.assert_frame_equal(one.selected_, three.selected_)


def test_a_full_list_keeps_the_best():
    search = ExhaustiveSearch(standard_grams(simulate("7-A3", 0, n_predictors=6)))
    whole, short = (search.average(np.full(64, np.inf), listed=listed) for listed in (3000, 50))
    assert short.size == whole.size == 2532 and 10 < len(short.codes) <= 50
    assert_array_equal(short.errors, whole.errors[: len(short.errors)])


def test_an_interrupt_stops_the_search_and_keeps_the_model(monkeypatch):
    small, large = simulate("7-A2", 0, n_predictors=4), simulate("7-A2", 0, n_predictors=16)
    model = IMPRegressor("imp").fit(small.X, small.y, small.environment)
    before, started, run = model.predict(small.X_new, small.environment_new), [], search_module._survey_run

    def interrupted(*task):
        started.append(task)
        if len(started) == 2:
            raise KeyboardInterrupt
        return run(*task)

    monkeypatch.setattr(search_module, "_survey_run", interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.fit(large.X, large.y, large.environment)
    assert len(started) < 12
    assert_array_equal(model.predict(small.X_new, small.environment_new), before)
