"""Time and memory of fit + predict on continuous environments: python benchmarks/continuous_speed.py"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
import continuous_reference as dense

from imp_nb.simulate import simulate


def seconds(job, repeats=1):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return np.median(times)


def ours(method, data):
    from imp_nb import ContinuousIMPRegressor
    from imp_nb.matching.svc import VaryingCoefficientRegressor

    model = VaryingCoefficientRegressor([0, 1]) if method == "svc" else ContinuousIMPRegressor(method)
    model.fit(data.X, data.y, environment=data.environment).predict(data.X_new, environment=data.environment_new)


def against_numpy():
    data = simulate("7-B", 100_000)
    training, new = (data.environment, data.X), (data.environment_new, data.X_new)
    candidates = dense.candidates(data.X.shape[1])
    sample, rows = candidates[::32], dense.Rows(*training, 0.1, reuse=False)
    each = seconds(lambda: [rows.fit(data.y, *candidate) for candidate in sample]) * len(candidates) / len(sample)
    once = seconds(lambda: dense.fit_predict(*training, data.y, *new, 0.1, np.random.default_rng(0)), 3)
    print(f"Design 7-B in NumPy: {each:.1f} s with A formed for each candidate (the search alone, extrapolated),")
    print(f"{once:.2f} s with A formed once for each P (the whole estimator)")
    for method in ("imp", "auto"):
        ours(method, data)
        took = seconds(lambda method=method: ours(method, data), 30)
        print(f"  {method}: {1000 * took:.1f} ms, {each / took:,.0f}× and {once / took:,.0f}× faster")


def at_size(method, rows):
    """Runs in a process of its own, so that the peak memory is this job's."""
    first = seconds(lambda: ours(method, simulate("7-B", 0)))
    data = simulate("7-B", 100_000, n_predictors=8, n_rows=rows, n_new_rows=rows)
    took = seconds(lambda: ours(method, data), 3 if rows <= 10_000 else 1)
    print(first, took, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def in_new_process(method, rows, **variables):
    command = [sys.executable, __file__, method, str(rows)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)
    return [float(number) for number in done.stdout.split()]


def scaling():
    print("8 predictors, as many new rows as training rows")
    for method in ("auto", "imp", "svc"):
        (first, small, _), (_, large, memory) = (in_new_process(method, rows) for rows in (10_000, 100_000))
        with tempfile.TemporaryDirectory() as empty:
            compiling = in_new_process(method, 200, NUMBA_CACHE_DIR=empty)[0]
        print(f"  {method}: 10,000 rows {small:.2f} s; 100,000 {large:.2f} s (×{large / small:.1f}), {memory:.0f} MB;")
        print(f"    import and first call {first:.1f} s, or {compiling:.1f} s when it has to compile")


if __name__ == "__main__":
    if sys.argv[1:]:
        at_size(sys.argv[1], int(sys.argv[2]))
    else:
        against_numpy()
        scaling()
