"""Fit the random latent-variable models of ../shared: to an exact covariance, and to samples beside lavaan.

    python benchmarks/fitting_latent.py [--seed 0] [--no-peers]

"Exact" asks for every identified parameter to 1e-4 and NaN for every other. The samples have 300 rows, from the models
that are wholly identified. A run without options stores its table in benchmarks/results/fitting.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import gzip
import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from imp_nb import PathModel

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from tests.sem.fit.support import draw, from_matrix, latent_truth

ROWS = 300
CORPUS = Path(__file__).resolve().parents[2] / "shared/reference/latent/random-models.jsonl.gz"
RESULTS = Path(__file__).parent / "results" / "fitting"
LAVAAN = """
suppressMessages(library(lavaan)); setwd(commandArgs(TRUE)[1])
run <- function(k) tryCatch({
  fit <- suppressWarnings(sem(readLines(paste0(k, ".txt")), read.csv(paste0(k, ".csv")), se = "none", baseline = FALSE))
  c(2 * nobs(fit) * fit@optim$fx, lavInspect(fit, "converged"))
}, error = function(e) c(Inf, 0))
write.csv(t(sapply(seq_len(as.integer(commandArgs(TRUE)[2])) - 1, run)), "found.csv", row.names = FALSE)
"""


def is_recovered(case, model, values, covariance):
    params = from_matrix(model, covariance, 1000).params
    wanted = [
        values[model.table.find(name)] if own == "identified" else np.nan for name, own in case["verdicts"].items()
    ]
    return np.allclose([params[name] for name in case["verdicts"]], wanted, atol=1e-4, equal_nan=True)


def by_lavaan(problems):
    with tempfile.TemporaryDirectory() as folder:
        for number, (text, table) in enumerate(problems):
            Path(folder, f"{number}.txt").write_text(text + "\n")
            table.to_csv(Path(folder, f"{number}.csv"), index=False)
        subprocess.run(["Rscript", "-e", LAVAAN, folder, str(len(problems))], check=True, capture_output=True)
        return pd.read_csv(Path(folder, "found.csv")).to_numpy().T


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peers", action="store_true")
    options, recovered, problems, ours = parser.parse_args(), [], [], []
    warnings.simplefilter("ignore")
    with gzip.open(CORPUS, "rt") as lines:
        for number, case in enumerate(map(json.loads, lines)):
            model, rng = PathModel.from_lavaan(case["text"]), np.random.default_rng([options.seed, number])
            values, covariance = latent_truth(model, rng)
            recovered.append(is_recovered(case, model, values, covariance))
            if not recovered[-1]:
                print(f"model {number} was not recovered", file=sys.stderr)
            for _ in range(2 * ({*case["verdicts"].values()} == {"identified"})):
                problems.append((case["text"], draw(model, covariance, ROWS, rng)))
                start, fit = time.process_time(), model.fit(problems[-1][1])
                ours.append((fit.chi2, fit.converged, time.process_time() - start))
    chi2, converged, seconds = np.transpose(ours)
    found = {"models": len(recovered), "recovered exactly": sum(recovered), "samples": len(problems)}
    found |= {"we converge": converged.sum(), "median ms": 1e3 * np.median(seconds), "slowest ms": 1e3 * seconds.max()}
    if not options.no_peers:
        theirs, they_converge = by_lavaan(problems)
        found |= {"lavaan converges": they_converge.sum(), "at least as high": (~(chi2 > theirs + 1e-3)).sum()}
        found["higher than lavaan's"] = (chi2 < theirs - 0.01).sum()
    print(pd.Series(found).round().to_string())
    if not sys.argv[1:]:
        pd.DataFrame([found]).round().astype(int).to_csv(RESULTS / "latent.csv", index=False)


if __name__ == "__main__":
    main()
