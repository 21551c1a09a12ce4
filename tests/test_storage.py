"""Stored models: round trips, the kept file of format 1, and files that are not models."""

import datetime
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

from imp_nb import ContinuousIMPRegressor, IMPRegressor, MatchingGuide, PathModel, load, save
from imp_nb.simulate import simulate
from tests.matching.support import COLUMNS, fit, new_sites, predict, sites

OLD, NEW = sites(), new_sites()
FORMAT_1 = Path(__file__).parent / "format_1"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "model"


def round_trip(model, file):
    save(model, file)
    return load(file)


@pytest.mark.parametrize("method", ["auto", "linear", "imp", "imp_inv"])
def test_a_discrete_model_comes_back_whole(method, file):
    model = fit(IMPRegressor(method, random_state=None), OLD).adapt(NEW[COLUMNS], NEW["site"])
    loaded = round_trip(model, file)
    assert loaded.get_params() == model.get_params() and list(loaded.feature_names_in_) == COLUMNS
    assert_array_equal(*(each.predict_interval(NEW[COLUMNS][:1], "north") for each in (loaded, model)))
    assert_array_equal(*(each.predict(NEW[COLUMNS], "elsewhere") for each in (loaded, model)))
    assert loaded.summary() == model.summary()


def test_a_loaded_model_takes_more_chunks(file):
    loaded = round_trip(fit(IMPRegressor("linear"), OLD[:1000]), file)
    loaded.partial_fit(OLD[1000:][COLUMNS], OLD[1000:]["y"], OLD[1000:]["site"])
    assert_allclose(predict(loaded, NEW), predict(fit(IMPRegressor("linear"), OLD), NEW), atol=1e-8)


@pytest.mark.parametrize(
    "label",
    [
        2.5,
        np.int32(7),
        ("plant", 1),
        'é"\n',
        pd.Timestamp("2020-03-01 00:00:00.000000001"),
        pd.Timestamp("2020-03-01", tz="Europe/Oslo"),
        pd.Timedelta(days=1),
        datetime.date(2020, 1, 1),
        pd.Period("2020Q1"),
    ],
    ids=repr,
)
def test_labels_keep_their_meaning(label, file):
    model = fit(IMPRegressor(), OLD).adapt(NEW[:300][COLUMNS], environment=[label] * 300)
    assert_array_equal(*(each.predict(NEW[:1][COLUMNS], [label]) for each in (round_trip(model, file), model)))


def test_a_guide_is_stored_with_its_model(file):
    guide = MatchingGuide(PathModel.from_lavaan("y ~ x1; x2 ~ 1*y + b*x1"), "y", coefficients=[("x1", "y")])
    model = fit(IMPRegressor(diagram=guide), OLD)
    loaded = round_trip(model, file)
    assert_array_equal(predict(loaded, NEW), predict(model, NEW))
    assert_allclose(predict(fit(clone(loaded), OLD), NEW), predict(model, NEW))


@pytest.mark.parametrize("method", ["auto", "linear", "imp"])
def test_a_continuous_model_comes_back_whole(method, file):
    data = simulate("7-B", 0)
    old, new = (
        pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(u * 100, "D") for u in (data.environment, data.environment_new)
    )
    model = (
        ContinuousIMPRegressor(method, pd.Timedelta(days=10))
        .fit(data.X, data.y, old)
        .adapt(data.X_new[:400], new[:400])
    )
    loaded = round_trip(model, file)
    assert loaded.get_params() == model.get_params() and loaded.summary() == model.summary()
    assert_array_equal(loaded.predict(data.X_new, new), model.predict(data.X_new, new))


@pytest.mark.parametrize("estimator", [IMPRegressor(), IMPRegressor("imp"), ContinuousIMPRegressor()], ids=repr)
def test_no_training_row_is_stored(estimator, file):
    stored = []
    for rows in (2000, 8000):
        table = sites(rows=rows)
        labels = table.index if isinstance(estimator, ContinuousIMPRegressor) else table["site"]
        save(estimator.fit(table[COLUMNS], table["y"], labels), file)
        with np.load(file) as arrays:
            stored.append(np.concatenate([arrays[name].ravel() for name in arrays if name != "header"]))
        assert not np.isin(table[[*COLUMNS, "y"]], stored[-1]).any()
    assert len(stored[1]) < 1.5 * len(stored[0])


@pytest.mark.parametrize("name", ["auto", "imp", "continuous_auto", "continuous_imp"])
def test_files_of_format_1_still_open(name):
    expected = pd.read_csv(FORMAT_1 / "predictions.csv")
    labels = expected["time"] if name.startswith("continuous") else "north"
    atol = 0.05 if name == "auto" else 1e-6  # the discrete default is fitted again, from its stored moments
    assert_allclose(load(FORMAT_1 / f"{name}.npz").predict(expected[COLUMNS], labels), expected[name], atol=atol)


def test_what_cannot_be_stored_leaves_the_file_as_it_was(file):
    save(fit(IMPRegressor(), OLD), file)
    before = file.read_bytes()
    with pytest.raises(ValueError, match="regressor"):
        save(fit(IMPRegressor(regressor=Ridge()), OLD), file)
    with pytest.raises(NotFittedError):
        save(IMPRegressor(), file)
    with pytest.raises(ValueError, match="Ridge"):
        save(Ridge(), file)
    assert file.read_bytes() == before and list(file.parent.iterdir()) == [file]


def rewrite(file, change):
    with np.load(file) as stored:
        arrays = dict(stored)
    header = json.loads(str(arrays.pop("header")))
    change(header, arrays)
    with file.open("wb") as stream:
        np.savez(stream, header=json.dumps(header), **arrays)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header, arrays: header.update(version=3), "Upgrade imp_nb"),
        (lambda header, arrays: header["records"].append(["builtins.print", {}]), "damaged"),
        (lambda header, arrays: arrays.update(float64=np.array([print], object)), "damaged"),
        (lambda header, arrays: arrays.pop("float64"), "damaged"),
    ],
    ids=["newer", "unknown record", "pickled array", "missing array"],
)
def test_files_that_are_refused(change, message, file):
    save(fit(IMPRegressor(), OLD), file)
    rewrite(file, change)
    with pytest.raises(ValueError, match=message):
        load(file)
