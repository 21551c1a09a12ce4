"""ContinuousIMPRegressor: the paper's method against the appendix, the default's accuracy, and awkward input."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from imp_nb import ContinuousIMPRegressor
from imp_nb.datasets import load_flights
from imp_nb.matching.search.continuous import CandidateGroup, ContinuousAverage, SmoothedRows, _bootstrap, all_families
from imp_nb.simulate import simulate
from tests.matching import continuous_reference as dense

both_methods = pytest.mark.parametrize("method", ["auto", "imp"])


def toy(n, start=0, amplitude=2, seed=0, days=None):
    """Y's coefficient on `a` drifts and `child` follows Y. The best possible mean squared error is 0.5."""
    rng = np.random.default_rng([seed, start])
    u = start + np.sort(rng.uniform(size=n) if days is None else rng.integers(days + 1, size=n) / days)
    a, b, noise, child_noise = rng.normal(size=(4, n))
    y = amplitude * np.sin(2 * np.pi * u) * a + b + noise
    return pd.DataFrame({"a": a, "b": b, "child": y + a + child_noise}), y, u


X, y, u = toy(500, days=100)
X_new, y_new, u_new = toy(400, start=1, amplitude=4, days=100)


def predictions(method, X=X, y=y, u=u, X_new=X_new, u_new=u_new, **options):
    return ContinuousIMPRegressor(method, **options).fit(X, y, environment=u).predict(X_new, environment=u_new)


def mse(predicted, truth=y_new):
    return np.mean((predicted - truth) ** 2)


def pooled(X, y, X_new):
    return LinearRegression().fit(X, y).predict(X_new)


def test_every_candidate_scores_as_in_the_appendix():
    sample, rows, seen = SmoothedRows(u, X.to_numpy(), y, 0.15), dense.Rows(u, X.to_numpy(), 0.15), set()
    for row in ContinuousAverage.of(sample, all_families(3)).table(range(3), np.ones(4)).itertuples(index=False):
        candidate = (row.P, row.k, *(tuple(j for j in members if j not in row.P) for members in (row.R, row.S)))
        matching, prediction, w, _ = rows.fit(y, *candidate)
        assert_allclose(row[4:7], [matching, prediction, w[-1]], rtol=0, atol=1e-8)
        seen.add(candidate)
    assert seen == set(dense.candidates(3))


def test_selection_and_average_equal_the_appendix():
    (X, y, u), (X_new, _, u_new) = toy(210), toy(120, start=1)
    X, X_new = X - X.mean(), X_new - X.mean()  # equation 25 depends on the origin, which the estimator fixes here
    expected = dense.fit_predict(u, X.to_numpy(), y, u_new, X_new.to_numpy(), 0.5 * np.ptp(u), np.random.default_rng(0))
    assert_allclose(predictions("imp", X, y, u, X_new, u_new, bandwidth=0.5), expected, rtol=0, atol=1e-8)


def test_unlabelled_rows_enter_the_module_only():
    labelled, values = np.arange(len(y)) % 2 == 0, X.to_numpy()
    family = CandidateGroup.single(3, P=[0], k=2, R=[0, 1], S=[0, 1, 2])
    sample = SmoothedRows(u, values, np.where(labelled, y, np.nan), 0.4)
    W = dense.with_constant(values[:, 0])
    module = dense.profile(dense.smoother_matrix(u, W, 0.4), values[:, [1]], values[:, 2])[1]
    M = dense.profile(dense.smoother_matrix(u[labelled], W[labelled], 0.4), values[labelled, 1:], y[labelled])[1]
    w = np.linalg.lstsq(np.column_stack([W, module])[labelled], M)[0]
    fits = sample.fit(family)
    assert_allclose([*fits.on_W[0], fits.lam[0]], w, atol=1e-8)
    resampled = next(_bootstrap(sample, family, np.random.default_rng(0)))
    assert abs(np.median(resampled.lam) - fits.lam[0]) < 0.1


def test_missing_responses_need_opting_in():
    partly = np.where(np.arange(len(y)) % 3 == 0, y, np.nan)
    with pytest.raises(ValueError, match="'y' has NaN"):
        predictions("auto", y=partly)
    assert mse(predictions("auto", y=partly, allow_missing_y=True)) < 0.7


def test_unlabelled_rows_help_the_papers_estimator():
    labelled, ratios = np.arange(800) % 4 == 0, []
    for data in (simulate("7-B", seed) for seed in range(500, 512)):
        new = data.X_new, data.environment_new
        alone = predictions("imp", data.X[labelled], data.y[labelled], data.environment[labelled], *new)
        helped = predictions(
            "imp", data.X, np.where(labelled, data.y, np.nan), data.environment, *new, allow_missing_y=True
        )
        ratios.append(data.excess(helped) / data.excess(alone))
    assert np.median(ratios) < 0.8


def test_the_default_is_near_the_oracle_and_its_intervals_cover():
    excess, covered = [], []
    for data in (simulate("7-B", seed) for seed in range(500, 530)):
        model = ContinuousIMPRegressor().fit(data.X, data.y, environment=data.environment)
        lower, upper = model.predict_interval(data.X_new, environment=data.environment_new).T
        excess.append(data.excess(model.predict(data.X_new, environment=data.environment_new)))
        covered.append(np.mean((lower < data.y_new) & (data.y_new < upper)))
    assert np.median(excess) < 0.1 and np.mean(excess) < 0.3
    assert 0.87 < np.mean(covered) < 0.94


@pytest.mark.parametrize("response_drifts", [False, True])
def test_the_default_stays_near_pooled_when_there_is_nothing_to_gain(response_drifts):
    ratios = []
    for rng in map(np.random.default_rng, range(15)):
        u = np.linspace(0, 2, 1200)
        X = rng.normal(size=(1200, 4)) @ rng.normal(size=(4, 4)) + 2 * np.sin(np.outer(u, rng.uniform(1, 9, 4)))
        y = X @ rng.normal(size=4) / 2 + response_drifts * np.sin(9 * u) * X[:, 0] + rng.normal(size=1200)
        ours = predictions("auto", X[:600], y[:600], u[:600], X[600:], u[600:])
        ratios.append(mse(ours, y[600:]) / mse(pooled(X[:600], y[:600], X[600:]), y[600:]))
    assert np.exp(np.mean(np.log(ratios))) < 1.1
    # With no child, slow drifts can mimic a relation throughout training, so single data sets do lose.
    assert max(ratios) < (2.5 if response_drifts else 1.3)


def test_the_default_beats_pooled_on_the_flights():
    flights, columns = load_flights(), ["distance", "gate_to_gate", "hour"]
    old, new = flights[flights["month"].between(4, 9)], flights[flights["month"] > 10]
    ours = predictions("auto", old[columns], old["air_time"], old["date"], new[columns], new["date"])
    assert mse(ours, new["air_time"]) < 0.75 * mse(pooled(old[columns], old["air_time"], new[columns]), new["air_time"])


@both_methods
def test_units_order_redundant_columns_and_threads_change_nothing(method):
    def disguised(frame):
        return frame.assign(a=frame["a"] * 1e6 + 1.7e9, constant=3.3, copy=1.8 * frame["b"] + 32)

    def dates(u):
        return pd.Timestamp("2020-01-01") + pd.to_timedelta(np.round(100 * u), "D")

    rng = np.random.default_rng(0)
    old, new = rng.permutation(len(u)), rng.permutation(len(u_new))
    training = disguised(X).iloc[old], 1e-3 * y[old], dates(u)[old]
    changed = predictions(method, *training, disguised(X_new).iloc[new, ::-1], dates(u_new)[new], n_jobs=1)
    assert_allclose(1e3 * changed, predictions(method)[new], atol=1e-6)


@both_methods
def test_a_duration_is_the_same_bandwidth_as_its_fraction(method):
    old, new = (pd.to_timedelta(np.round(100 * positions), "D") for positions in (u, u_new))
    by_duration = predictions(method, u=old, u_new=new, bandwidth=pd.Timedelta("12D"))
    assert_allclose(by_duration, predictions(method, bandwidth=0.12), atol=1e-4)
    assert not np.allclose(by_duration, predictions(method, bandwidth=0.3), atol=0.01)


@both_methods
def test_after_adapt_chunks_and_single_rows_agree(method):
    model = ContinuousIMPRegressor(method).fit(X, y, environment=u)
    whole = model.predict(X_new, environment=u_new)
    model = pickle.loads(pickle.dumps(model.adapt(X_new, environment=u_new)))
    assert_allclose(model.predict(X_new[::7], environment=u_new[::7]), whole[::7])
    assert_allclose(model.predict(X_new[-1:], environment=u_new[-1]), whole[-1:])
    with_others = model.predict(pd.concat([X[:50], X_new]), environment=np.r_[u[:50], u_new])
    assert_allclose(with_others[50:], whole)


@both_methods
@pytest.mark.parametrize("size", [1, 2, 5, 20])
def test_tiny_batches_are_tame(method, size):
    model = ContinuousIMPRegressor(method).fit(X, y, environment=u)
    for batches in (np.arange(40).reshape(-1, size) + 80, np.arange(0, 400, 10).reshape(size, -1).T):
        predicted = [model.predict(X_new.iloc[rows], environment=u_new[rows]) for rows in batches]
        assert mse(np.array(predicted), y_new[batches]) < 2  # the child alone gives 1


@both_methods
def test_gaps_sparse_ends_and_far_ranges(method):
    old = (u < 0.4) | ((u > 0.5) & (u < 0.9)) | (np.arange(500) % 20 == 19)
    new = (u_new < 1.3) | ((u_new > 1.6) & (u_new < 1.8)) | (np.arange(400) % 25 == 24)
    for offset in (0, -3, 1e6):
        predicted = predictions(method, X[old], y[old], u[old], X_new[new], u_new[new] + offset)
        assert mse(predicted, y_new[new]) < 1 and np.abs(predicted - y_new[new]).max() < 5


@both_methods
def test_one_stray_training_position_and_one_new_position(method):
    assert mse(predictions(method, u=np.r_[-1e4, u[1:]])) < (0.8 if method == "auto" else 20)
    assert mse(predictions(method, X_new=X_new[80:120], u_new=1.25), y_new[80:120]) < 1


@both_methods
def test_degenerate_responses_and_stuck_columns(method):
    assert_allclose(predictions(method, y=np.full(len(y), 2.5)), 2.5, atol=1e-6)
    assert_allclose(predictions(method, y=X["a"] - X["b"]), X_new["a"] - X_new["b"], atol=1e-3)
    assert mse(predictions(method, X=X.assign(day=u), X_new=X_new.assign(day=u_new))) < 1
    assert mse(predictions(method, X_new=X_new.assign(b=0.3))) < 2
    assert np.isfinite(predictions(method, X=X[["child"]], X_new=X_new[["child"]])).all()


@pytest.mark.parametrize("column", ["b", "child"])
def test_a_sensor_stuck_at_a_wild_reading(column):
    with pytest.warns(UserWarning, match=f"'{column}' had 400 wild values"):
        wild, missing = (predictions("auto", X_new=X_new.assign(**{column: v})) for v in (-999.0, np.nan))
    assert_allclose(wild, missing, atol=1e-6)
    assert mse(wild) < 2 * np.var(y_new)


def test_wide_tables_are_screened_by_the_default_and_refused_by_the_papers():
    rng = np.random.default_rng(0)
    wide, wide_new = (np.column_stack([rng.normal(size=(len(part), 37)), part]) for part in (X, X_new))
    assert mse(predictions("auto", X=wide, X_new=wide_new)) < 0.75
    with pytest.raises(ValueError, match="limit is 10 predictors.*auto"):
        predictions("imp", X=wide, X_new=wide_new)


def test_dense_wide_tables_stay_near_pooled():
    ratios = []
    for data in (simulate("7-B", seed, n_predictors=24) for seed in range(500, 505)):
        ours = predictions("auto", data.X, data.y, data.environment, data.X_new, data.environment_new)
        ratios.append(data.mse(ours) / data.mse(pooled(data.X, data.y, data.X_new)))
    assert np.median(ratios) < 1.1 and max(ratios) < 1.6


def test_a_failed_call_leaves_the_model_and_the_data_alone():
    values = X.to_numpy(copy=True)
    model = ContinuousIMPRegressor().fit(pd.DataFrame(values, columns=X.columns, copy=False), y, environment=u)
    expected = model.predict(X_new, environment=u_new)
    for call, message in [
        (lambda: model.fit(X, y * np.nan, environment=u), "'y' has NaN"),
        (lambda: model.fit(X[:8], y[:8], environment=u[:8]), "13 rows"),
        (lambda: model.fit(X * 0, y, environment=u), "constant"),
        (lambda: model.fit(X, y, environment="a"), "environment_column='a'"),
        (lambda: model.adapt(X_new, environment=pd.Timestamp("2020-01-01")), "fitted on numbers"),
        (lambda: model.predict(X_new), "environment="),
        (lambda: model.predict_interval(X_new, environment=u_new, level=90), "between 0 and 1"),
        (lambda: clone(model).set_params(method="imp_inv").fit(X, y, environment=u), "'auto', 'linear', 'imp'"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    assert_array_equal(model.predict(X_new, environment=u_new), expected)
    assert_array_equal(values, X)


def test_the_summary_names_the_relation_and_leaves_names_as_text():
    names = {"child": r"<b>$\cost$"}
    model = ContinuousIMPRegressor().fit(X.rename(columns=names), y, environment=u)
    summary = model.summary(X_new.rename(columns=names), environment=u_new)
    assert summary.carries_over and summary.relations["k"][0] == names["child"]
    assert summary.novelty["rows"].sum() == len(X_new) and len(model.summary().novelty) == 0
    assert "&lt;b&gt;$" in summary._repr_html_()
    summary.plot().canvas.draw()


@both_methods
def test_validation_equals_a_loop_by_hand(method):
    last = ContinuousIMPRegressor(method).validate(X, y, environment=u).iloc[-1]
    old, new = u < u[400], u >= u[400]
    by_hand = predictions(method, X[old], y[old], u[old], X[new], u[new]), pooled(X[old], y[old], X[new])
    assert_allclose(last[["rows", "mse", "mse_pooled"]], [new.sum(), *(mse(each, y[new]) for each in by_hand)])


@both_methods
def test_a_fitted_model_keeps_no_rows(method):
    X, y, u = toy(20_000)
    assert len(pickle.dumps(ContinuousIMPRegressor(method).fit(X, y, environment=u))) < y.nbytes / 2


def test_the_summary_says_when_nothing_carries_over():
    summary = ContinuousIMPRegressor().fit(X[["a", "b"]], X["b"] + X["child"] - y, environment=u).summary()
    assert not summary.carries_over and "No relation carries over" in summary


def test_the_papers_estimator_lists_its_tuples_and_refuses_intervals():
    model = ContinuousIMPRegressor("imp").fit(X, y, environment=u)
    assert "a" in model.selected_["P"][0] and f"averages {len(model.selected_)} candidates" in model.summary()
    with pytest.raises(ValueError, match="method='auto'"):
        model.predict_interval(X_new, environment=u_new)


def test_grid_search_and_routing():
    frame, folds = X.assign(when=u), TimeSeriesSplit(2)
    model = ContinuousIMPRegressor(environment_column="when")
    search = GridSearchCV(model, {"bandwidth": [0.3]}, cv=folds, scoring="neg_mean_squared_error").fit(frame, y)
    by_hand = [
        mse(predictions("auto", X.iloc[old], y[old], u[old], X.iloc[new], u[new], bandwidth=0.3), y[new])
        for old, new in folds.split(X)
    ]
    assert_allclose(-search.best_score_, np.mean(by_hand))
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(StandardScaler(), ContinuousIMPRegressor()).fit(X, y, environment=u)
        assert_allclose(pipeline.predict(X_new, environment=u_new), predictions("auto"), atol=1e-8)
        assert_allclose(pipeline.score(X_new, y_new, environment=u_new), 1 - mse(predictions("auto")) / np.var(y_new))
