"""Our Newton search beside SciPy's optimisers, on the same likelihood, derivatives and starts.

    python benchmarks/fitting_optimisers.py

The problems are the models of tests/sem/fit/lavaan_cases.py that have factors and one group, on its rows. SciPy works
in standardised units. A run has "reached" the optimum if its χ² is within 0.001 of the best. The table is stored in
benchmarks/results/fitting.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import sys
import time
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from imp_nb.sem.fit.optimiser import descend

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.sem.fit.lavaan_cases import CASES, by_us, tables


def by_scipy(method, likelihood, start):
    scale = np.sqrt(2 / likelihood.metric(start).diagonal())

    @lru_cache(1)
    def at(step):
        point = likelihood.moved(start, scale * step)
        if point.discrepancy == np.inf:
            return start.discrepancy + 100, np.zeros(len(step)), np.eye(len(step))
        if method == "L-BFGS-B":
            return point.discrepancy, scale * likelihood.gather_slopes(likelihood.pairs.slopes(*point.matrices[:2]))
        gradient, hessian = likelihood.derivatives(point)
        return point.discrepancy, scale * gradient, scale * hessian * scale[:, None]

    more = {"hess": lambda step: at(tuple(step))[2]} if method == "trust-exact" else {}
    zero = np.zeros(likelihood.size)
    return minimize(lambda step: at(tuple(step))[:2], zero, jac=True, method=method, options={"gtol": 1e-7}, **more).fun


def main():
    methods = {"ours": lambda likelihood, start: descend(likelihood, start).point.discrepancy}
    methods |= {name: partial(by_scipy, name) for name in ("trust-exact", "L-BFGS-B")}
    frames, rows = tables(), []
    for case in CASES.values():
        if "=~" in case.text and case.ours.keys() <= {"growth", "missing"}:
            fit = by_us(case, frames)
            starts = fit.inference.starts
            for name, method in methods.items():
                start, began = starts.near(starts.fixed), time.process_time()
                excess = starts.likelihood.nobs * method(starts.likelihood, start) - fit.chi2
                rows.append({"method": name, "reached": excess < 1e-3, "ms": 1e3 * (time.process_time() - began)})
    summary = {"models": ("reached", "size"), "reached": ("reached", "sum"), "median ms": ("ms", "median")}
    table = pd.DataFrame(rows).groupby("method", sort=False).agg(**summary)
    print(table.to_string(float_format="{:.3g}".format))
    table.to_csv(Path(__file__).parent / "results" / "fitting" / "optimisers.csv", float_format="%.3g")


if __name__ == "__main__":
    main()
