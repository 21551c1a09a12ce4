"""Does maximum likelihood find the best optimum of a random diagram, or say that it may not have?

    python benchmarks/fitting_optima.py [--models 200] [--starts 25] [--seed 0]

The diagrams have 4 to 8 variables and up to twice as many edges of each kind. Half are cyclic, and a third have fixed
values and equal labels. Each fit is challenged by further descents from unrelated random starts.
A run without options stores its table in benchmarks/results/fitting.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from imp_nb.sem.fit.block_likelihood import settle, start_from
from tests.sem.fit.support import draw, valid_model
from tests.sem.support import arbitrary_covariance

RESULTS = Path(__file__).parent / "results" / "fitting"
SITUATIONS = {"right diagram, n = 1,000": 1000, "right diagram, n = 50": 50, "unrelated data, n = 300": 300}


def shortfall(fit, starts, rng):
    """By how much other starts can lower the fit's χ²."""
    inference, gain = fit.inference, 0.0
    for block in (block for bundle in inference.plan.blocks.bundles for block in bundle if block.bit_count() > 1):
        likelihood = inference.plan.blocks.likelihood(block, inference.samples[0])
        lowest, units = (
            likelihood.at(inference.values[likelihood.own]).discrepancy,
            likelihood.units[: likelihood.n_edges],
        )
        if lowest > likelihood.saturated[0] + 1e-9:
            points = (
                start_from(likelihood, rng.normal(size=len(units)) * units * rng.choice([0.3, 1, 3]))
                for _ in range(starts)
            )
            gain += max(lowest - min(settle(likelihood, point, True).point.discrepancy for point in points), 0)
    return gain * fit.nobs


def trial(situation, number, starts, seed):
    rng, n = np.random.default_rng([seed, SITUATIONS[situation], number]), SITUATIONS[situation]
    model, truth = valid_model(rng, number % 2, "restricted" if number % 3 == 0 else "free")
    covariance = truth.covariance if situation.startswith("right") else arbitrary_covariance(rng, len(model.nodes))
    table, start = draw(model, covariance, n, rng), time.process_time()
    fit = model.fit(table)
    seconds, gain = time.process_time() - start, shortfall(fit, starts, rng)
    searches = fit.inference.maximum.searches
    said = not fit.converged or any(search.hits < min(search.starts, 3) for search in searches)
    if gain > 0.01 and not said:
        print(f"{situation}, model {number}: χ² {fit.chi2:.2f} can be lowered by {gain:.2f}", file=sys.stderr)
    outcomes = {"several optima": any(search.rivals for search in searches), "did not converge": not fit.converged}
    return outcomes | {
        "beaten, with a caution": gain > 0.01 and said,
        "beaten silently": gain > 0.01 and not said,
    }, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--models", type=int, default=200)
    parser.add_argument("--starts", type=int, default=25)
    parser.add_argument("--seed", type=int, default=0)
    options, rows = parser.parse_args(), {}
    warnings.simplefilter("ignore", RuntimeWarning)
    for situation in SITUATIONS:
        trials = [trial(situation, number, options.starts, options.seed) for number in range(options.models)]
        median, slowest = np.percentile([1e3 * seconds for _, seconds in trials], [50, 100])
        counts = pd.DataFrame([outcomes for outcomes, _ in trials]).sum()
        rows[situation] = {"models": len(trials), **counts, "median ms": round(median, 1), "slowest ms": round(slowest)}
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("situation")
    print(table.to_string())
    if not sys.argv[1:]:
        table.to_csv(RESULTS / "optima.csv")


if __name__ == "__main__":
    main()
