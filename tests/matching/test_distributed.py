"""Chunks, Dask frames and joblib's back ends give what a fit in memory gives."""

import os
import time

import dask
import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal

from imp_nb import IMPRegressor, PathModel
from imp_nb.simulate import simulate

pytestmark = pytest.mark.xdist_group("cluster")

DATA = simulate("7-A3", 5, n_predictors=5)
COLUMNS = list("abcde")
OLD = pd.DataFrame(DATA.X, columns=COLUMNS).assign(y=DATA.y, site=DATA.environment.astype(str))
NEW = pd.DataFrame(DATA.X_new, columns=COLUMNS).assign(site=DATA.environment_new.astype(str))


@pytest.fixture(scope="module")
def in_memory():
    return IMPRegressor().fit(OLD[COLUMNS], OLD["y"], OLD["site"]).predict_interval(NEW[COLUMNS], NEW["site"])


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("shuffled", [False, True])
def test_chunks(in_memory, shuffled):
    rows, model = OLD.sample(frac=1, random_state=0) if shuffled else OLD, IMPRegressor()
    for start, stop in zip([0, 1, 200, 777], [1, 200, 777, 1500], strict=True):
        model.partial_fit(rows[start:stop][COLUMNS], rows[start:stop]["y"], rows[start:stop]["site"])
        if stop == 777:
            model.adapt(NEW[COLUMNS], NEW["site"])
    assert_allclose(model.predict_interval(NEW[:1][COLUMNS], NEW["site"][0]), in_memory[:1], rtol=0, atol=1e-8)


def test_a_tall_table_takes_the_compiled_path_to_the_same_result():
    data = simulate("7-A3", 1, n_predictors=3, n_rows=110_000)
    order = np.random.default_rng(0).permutation(len(data.y))
    X, y, site = data.X[order] + [0, 1e6, 0], data.y[order], data.environment[order]
    whole, chunked = IMPRegressor().fit(X, y, site), IMPRegressor()
    for rows in np.array_split(np.arange(len(y)), 5):
        chunked.partial_fit(X[rows], y[rows], site[rows])
    new = data.X_new + [0, 1e6, 0], data.environment_new
    assert_allclose(whole.predict(*new), chunked.predict(*new), rtol=0, atol=1e-6)


def test_one_site_so_far_can_be_shown_but_not_used():
    model = IMPRegressor(random_state=np.random.default_rng(0)).partial_fit(OLD[:300][COLUMNS], OLD["y"][:300], "0")
    assert "IMPRegressor" in model._repr_html_()
    with pytest.raises(ValueError, match="At least two"):
        model.predict(NEW[COLUMNS], NEW["site"])
    assert len(model.partial_fit(OLD[300:][COLUMNS], OLD["y"][300:], OLD["site"][300:]).environments_) == 5


def test_a_bad_chunk_changes_nothing(in_memory):
    model = IMPRegressor().partial_fit(OLD[COLUMNS], OLD["y"], OLD["site"])
    with pytest.raises(ValueError, match="'c'"):
        model.partial_fit(OLD[COLUMNS].assign(c="text"), OLD["y"], OLD["site"])
    assert_allclose(model.predict_interval(NEW[COLUMNS], NEW["site"]), in_memory, rtol=0, atol=1e-8)


def test_methods_that_need_the_rows_say_so():
    frame = dd.from_pandas(OLD, npartitions=2)
    with pytest.raises(ValueError, match="need the rows"):
        IMPRegressor("imp").fit(frame[COLUMNS], frame["y"], frame["site"])
    with pytest.raises(ValueError, match="need the rows"):
        IMPRegressor("imp_inv").partial_fit(OLD[COLUMNS], OLD["y"], OLD["site"])
    with pytest.raises(ValueError, match="y must be a Dask Series"):
        IMPRegressor().fit(frame[COLUMNS], OLD["y"], frame["site"])


def test_dask_frames_with_a_label_column_and_empty_partitions(in_memory):
    padded = pd.concat([OLD, OLD.assign(site="drop")], ignore_index=True)
    old, new = dd.from_pandas(padded, npartitions=19).query("site != 'drop'"), dd.from_pandas(NEW, npartitions=4)
    with dask.config.set(scheduler="threads"):
        model = IMPRegressor(environment_column="site").fit(old.drop(columns="y"), old["y"])
        assert_allclose(model.predict_interval(new).compute(), in_memory, rtol=0, atol=1e-8)
        assert_allclose(model.adapt(new).predict(NEW[:1]), in_memory[:1].mean(axis=1), rtol=0, atol=1e-8)


def fatal_once(partition, marker):
    """Ends the worker that first reads the fifth partition."""
    time.sleep(0.02)
    if 600 in partition.index and not marker.exists():
        marker.touch()
        os._exit(1)
    return partition


def test_on_a_cluster_that_loses_a_worker(client, in_memory, tmp_path):
    def fragile(name):
        return dd.from_pandas(OLD, npartitions=10).map_partitions(fatal_once, tmp_path / name, meta=OLD)

    old, new = fragile("regression"), dd.from_pandas(NEW, npartitions=3)
    model = IMPRegressor().fit(old[COLUMNS], old["y"], old["site"])
    assert_allclose(model.predict(new[COLUMNS], new["site"]).compute(), in_memory.mean(axis=1), rtol=0, atol=1e-8)

    path = PathModel.from_lavaan("y ~ a + b; c ~ y")
    assert_allclose(path.fit(fragile("path")).params, path.fit(OLD).params, rtol=0, atol=1e-8)
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("backend", ["loky", "dask"])
def test_the_search_on_joblibs_back_ends(client, backend):
    data = simulate("7-A2", 0, n_predictors=13)

    def predictions():
        return (
            IMPRegressor("imp", n_jobs=2)
            .fit(data.X, data.y, data.environment)
            .predict(data.X_new, data.environment_new)
        )

    expected = predictions()
    with joblib.parallel_config(backend=backend):
        assert_array_equal(predictions(), expected)
