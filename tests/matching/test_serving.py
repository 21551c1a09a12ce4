"""A model in service: other libraries' frames, threads, misplaced arguments, logs, and the compiler's cache."""

import datetime
import io
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from imp_nb import ContinuousIMPRegressor, IMPRegressor, MatchedModules, parallel
from imp_nb.matching.baselines import PooledRegressor
from tests.matching.support import COLUMNS, fit, new_sites, predict, sites

OLD, NEW = sites(), new_sites()
NORTH = NEW[:300][COLUMNS]
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def model():
    return fit(IMPRegressor("linear"), OLD)


@pytest.mark.parametrize(("suffix", "persisted"), [("csv", False), ("csv", True), ("parquet", False)])
def test_dask_rows_from_several_files_stay_paired(model, tmp_path, suffix, persisted):
    table = OLD.sample(frac=1, random_state=0)
    for i, start in enumerate(range(0, len(table), 375)):
        getattr(table[start : start + 375], f"to_{suffix}")(tmp_path / f"{i}.{suffix}", index=False)
    frame = getattr(dd, f"read_{suffix}")(str(tmp_path / f"*.{suffix}"))
    X, y, site = (part.persist() if persisted else part for part in (frame[COLUMNS], frame["y"], frame["site"]))
    lazy = IMPRegressor("linear").fit(X, y, site)
    assert_allclose(lazy.predict(X, site).compute(), predict(model, table), atol=1e-8)
    assert lazy.score(X, y, site) == pytest.approx(model.score(table[COLUMNS], table["y"], table["site"]))


def test_dask_rows_that_cannot_be_paired_are_refused():
    frame = dd.from_pandas(OLD, npartitions=4)
    for y in (frame["y"].repartition(npartitions=2).clear_divisions(), frame["y"].reset_index(drop=True)):
        with pytest.raises(ValueError, match="cannot be paired"):
            IMPRegressor("linear").fit(frame[COLUMNS], y, frame["site"])
    model = IMPRegressor("linear").fit(frame[COLUMNS], frame["y"].repartition(npartitions=2), frame["site"])
    assert_allclose(predict(model, NEW), predict(fit(IMPRegressor("linear"), OLD), NEW), atol=1e-8)


@pytest.fixture
def threads():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as pool:
        yield lambda function, items: list(pool.map(function, items))
    sys.setswitchinterval(interval)


@pytest.mark.parametrize("method", ["auto", "linear"])
def test_threads_adapt_under_many_labels_and_accumulate_under_one(threads, method):
    model = fit(IMPRegressor(method), OLD)
    expected = model.predict(NORTH, "north")
    found = threads(lambda label: model.adapt(NORTH, label).predict(NORTH[:1], label), range(100))
    assert_allclose(np.ravel(found), expected[0])
    assert_allclose(model.predict(NORTH.iloc[[0] * 100], list(range(100))), expected[0])

    threads(lambda start: model.adapt(NORTH[start : start + 10], "north", accumulate=True), range(0, 300, 10))
    assert_allclose(model.predict(NORTH[:1], "north"), expected[0])


def test_a_chunk_that_arrives_while_adapt_reads_its_rows_loses_no_site(model):
    class SlowLabels:
        def __iter__(self):
            return iter(np.asarray(self))

        def __array__(self, dtype=None, copy=None):
            with ThreadPoolExecutor(1) as pool:
                pool.submit(lambda: model.partial_fit(OLD[COLUMNS], OLD["y"], OLD["site"]).environments_).result()
            return np.full(len(NORTH), "north")

    model.adapt(NORTH, environment=SlowLabels())
    assert_allclose(model.predict(NORTH[:1], "north"), model.predict(NORTH, "elsewhere")[:1])


def test_threads_add_chunks_and_stretches(model, threads):
    chunked = IMPRegressor("linear")
    threads(lambda t: chunked.partial_fit(t[COLUMNS], t["y"], t["site"]), [OLD[i::30] for i in range(30)])
    assert_allclose(threads(lambda _: predict(chunked, NEW), range(4)), [predict(model, NEW)] * 4, atol=1e-8)

    along = ContinuousIMPRegressor("linear").fit(OLD[COLUMNS], OLD["y"], OLD.index)
    parts = [NEW[start : start + 30] for start in range(0, 600, 30)]
    expected = np.concatenate([along.predict(part[COLUMNS], part.index + 1500) for part in parts])
    threads(lambda part: along.adapt(part[COLUMNS], part.index + 1500), parts)
    assert_allclose(along.predict(NEW[COLUMNS], NEW.index + 1500), expected)


@pytest.mark.parametrize("labels", [OLD["site"], OLD.index // 300], ids=["text", "numbers"])
def test_a_response_or_weights_in_the_place_of_the_labels(labels):
    model = IMPRegressor("linear").fit(OLD[COLUMNS], OLD["y"], labels)
    for y in (NEW["y"], NEW["y"].round(), NEW["y"] > 0, (1000 * NEW["y"]).astype(int)):
        with pytest.raises(ValueError, match="environment=.*y="):
            model.adapt(NEW[COLUMNS], y)
    with pytest.raises(ValueError, match="environment=.*sample_weight="):
        model.score(NEW[COLUMNS], NEW["y"], np.ones(600))
    assert model.score(OLD[COLUMNS], OLD["y"], labels) > 0.5

    model = IMPRegressor("linear", "site").fit(OLD[COLUMNS].assign(site=labels), OLD["y"])
    with pytest.raises(ValueError, match="sample_weight="):
        model.score(NEW, NEW["y"], np.arange(600) % 2 + 1)


def test_the_modules_and_the_baselines_refuse_misplaced_numbers_too():
    with pytest.raises(ValueError, match="environment=.*leave them out"):
        fit(MatchedModules(), OLD).adapt(NEW[COLUMNS], NEW["y"])
    with pytest.raises(ValueError, match="environment=.*sample_weight="):
        fit(PooledRegressor(), OLD).score(NEW[COLUMNS], NEW["y"], np.ones(600))


def test_tuples_of_numbers_are_labels(model):
    model.adapt(NORTH, [(2024, 3)] * len(NORTH))
    assert_allclose(model.predict(NORTH[:1], [(2024, 3)]), model.predict(NORTH, "north")[:1])


def test_along_time_a_response_in_the_place_of_the_positions():
    table = OLD.assign(time=OLD.index)
    model = ContinuousIMPRegressor("linear", environment_column="time").fit(table[["time", *COLUMNS]], table["y"])
    with pytest.raises(ValueError, match="y="):
        model.adapt(table, table["y"])
    with pytest.raises(ValueError, match="sample_weight="):
        model.score(table, table["y"], np.ones(len(table)))


DAY = datetime.date(2020, 3, 1)
SAME_DAY = {
    "timestamp": pd.Timestamp(DAY),
    "datetime64": np.datetime64(DAY),
    "datetimes": [datetime.datetime(2020, 3, 1)],
    "polars": pl.Series([DAY]),
    "pyarrow": pa.chunked_array([[DAY]]),
    "arrow in pandas": pd.Series([DAY], dtype=pd.ArrowDtype(pa.date32())),
}


@pytest.mark.parametrize("kind", SAME_DAY)
def test_one_day_is_one_site_in_every_type(model, kind):
    assert_allclose(model.adapt(NORTH, DAY).predict(NORTH[:1], SAME_DAY[kind]), model.predict(NORTH, "north")[:1])


ZONED = {
    "polars": lambda times: pl.Series(times.to_pydatetime().tolist()),
    "pyarrow": lambda times: pa.chunked_array([pa.array(times)]),
    "arrow in pandas": lambda times: pd.Series(times, dtype=pd.ArrowDtype(pa.timestamp("us", "Europe/Oslo"))),
}


@pytest.mark.parametrize("kind", ZONED)
def test_times_keep_their_zone(model, kind):
    times = pd.date_range("2020-03-01", periods=len(OLD), freq="h", tz="Europe/Oslo")
    model.adapt(NORTH, times[0])
    assert_allclose(model.predict(NORTH[:1], ZONED[kind](times[:1])), model.predict(NORTH, "north")[:1])
    along = ContinuousIMPRegressor("linear").fit(OLD[COLUMNS], OLD["y"], ZONED[kind](times))
    assert_allclose(along.predict(NORTH, ZONED[kind](times[:300])), along.predict(NORTH, times[:300].tz_convert("UTC")))


FRAMES = {
    "pyarrow": lambda table: pa.Table.from_pandas(table, preserve_index=False),
    "polars": lambda table: pl.DataFrame(table.to_dict("list")),
    "lazy polars": lambda table: pl.DataFrame(table.to_dict("list")).lazy(),
    "arrow in pandas": lambda table: table.convert_dtypes(dtype_backend="pyarrow"),
}


@pytest.mark.parametrize("kind", FRAMES)
def test_frames_are_read_by_name(kind):
    old, new = (table.assign(ward=np.where(table.index % 2, "a", "b"), day=DAY) for table in (OLD, NEW))
    columns, convert = ["site", "ward", "day", *COLUMNS], FRAMES[kind]
    expected = IMPRegressor("linear", "site").fit(old[columns], old["y"]).predict(new)
    model = IMPRegressor("linear", "site").fit(convert(old[columns]), convert(old[["y"]]))
    assert_allclose(model.predict(convert(new[new.columns[::-1]])), expected)
    with pytest.raises(ValueError, match="lacks the columns \\['x2'\\]"):
        model.predict(convert(new.drop(columns="x2")))


def test_an_unused_struct_and_a_multi_index(model):
    nested = pl.DataFrame(NORTH.to_dict("list")).with_columns(both=pl.struct("x1", "x2"))
    assert_array_equal(model.predict(nested, "north"), model.predict(NORTH, "north"))
    with pytest.raises(ValueError, match="'both'"):
        IMPRegressor("linear").fit(nested, NEW["y"][:300], NEW.index[:300] % 2)
    labels = pd.MultiIndex.from_arrays([["plant"] * len(OLD), OLD["site"]])
    paired = IMPRegressor("linear").fit(OLD[COLUMNS], OLD["y"], labels)
    assert paired.environments_[0] == ("plant", "site 0")
    assert_allclose(predict(paired, NEW), predict(model, NEW))


@pytest.mark.parametrize("orient", ["list", "records"])
def test_rows_from_json_are_refused_with_the_remedy(model, orient):
    with pytest.raises(ValueError, match=r"pd.DataFrame\(X\)"):
        model.predict(NORTH.to_dict(orient), "north")


def test_the_modules_take_the_given_feature_names():
    modules = MatchedModules().fit(OLD[COLUMNS].to_numpy(), OLD["y"], OLD["site"])
    expected = [name.replace("x0", "dose").replace("x1", "marker") for name in modules.get_feature_names_out()]
    assert list(modules.get_feature_names_out(["dose", "marker"])) == expected and "dose" in expected
    with pytest.raises(ValueError, match="input_features"):
        modules.get_feature_names_out(["dose"])


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_shows_only_where_a_person_watches(monkeypatch, is_terminal):
    stream = io.StringIO()
    monkeypatch.setattr(stream, "isatty", lambda: is_terminal)
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(parallel, "_PATIENCE", 0)
    list(parallel.spread(time.sleep, [(0.01,)] * 2, 1, "Waiting"))
    assert ("Waiting" in stream.getvalue()) == is_terminal


def run(folder, code, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    path = os.pathsep.join([str(folder), *sys.path])
    command = [sys.executable, "-B", "-c", code]
    return subprocess.check_output(command, env=inherited | environment | {"PYTHONPATH": path}, text=True).strip()


KERNEL = "from imp_nb.parallel import kernel\n{}\n@kernel\ndef {}():\n    return {}\n"


def test_a_kernel_that_changes_in_another_file_is_not_run_from_the_cache(tmp_path):
    (tmp_path / "outer.py").write_text(KERNEL.format("from inner import STEP, start", "total", "start() + STEP"))
    found = []
    for start, step in [(1, 10), (1, 10), (2, 10), (2, 20)]:
        if not found or (start, step) != (1, 10):
            (tmp_path / "inner.py").write_text(KERNEL.format(f"STEP = {step}", "start", start))
        found.append(run(tmp_path, "from outer import total; print(total(), len(total.stats.cache_hits))"))
    assert found == ["11 0", "11 1", "12 0", "22 0"]


def test_kernels_run_where_no_cache_can_be_written(tmp_path):
    (tmp_path / "alone.py").write_text(KERNEL.format("", "one", 1))
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file where each folder would have to be, which stops the superuser too
    assert run(tmp_path, "from alone import one; print(one())", HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == "1"
