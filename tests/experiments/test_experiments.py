"""The experiments give the same rows on every back end, and their command prints every table."""

import subprocess
import sys
from pathlib import Path

import joblib
import pandas as pd
import pytest

from imp_nb.experiments.paper import FIRST_SEED, conditions_met, repeat, tuple_errors

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"


def shares(n_jobs):
    return repeat(conditions_met, 6, n_jobs, design="7-A3")


@pytest.mark.parametrize("backend", ["threading", "loky"])
def test_joblibs_back_ends_agree(backend):
    expected = shares(1)
    with joblib.parallel_config(backend=backend):
        pd.testing.assert_frame_equal(shares(2), expected)


def test_dask_agrees():
    distributed = pytest.importorskip("dask.distributed")
    expected = shares(1)
    with distributed.Client(processes=False, dashboard_address="127.0.0.1:0"), joblib.parallel_config(backend="dask"):
        pd.testing.assert_frame_equal(shares(-1), expected)


def test_selected_tuples_keep_their_error_in_new_environments_better():
    points = tuple_errors(FIRST_SEED, n_tuples=100)
    growth = (points.new / points.training).groupby(points.selected).median()
    assert 1 < growth[True] < growth[False]


def test_a_short_run_prints_every_table_and_stores_nothing():
    def stored():
        return {path: path.stat().st_mtime_ns for path in (BENCHMARKS / "results" / "experiments").glob("*")}

    before = stored()
    command = [sys.executable, BENCHMARKS / "experiments.py", "--datasets", "1", "--backend", "threading"]
    printed = subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout
    for name in ["7-A1", "7-A2", "7-A3", "7-B", "7-C", "Table 1", "Table 2", *(f"Figure {n}" for n in range(6, 12))]:
        assert name in printed
    assert stored() == before
