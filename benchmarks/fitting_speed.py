"""Time a fit with standard errors beside semopy and lavaan, on the same models and rows.

    python benchmarks/fitting_speed.py [--sizes 10 30 100] [--models 3] [--seed 0] [--no-peers]

Each program ends with estimates and standard errors, from a table in memory. "fit" starts from a model object that has
been used before, and "text" from lavaan text; lavaan always starts from text. Times are medians of CPU time on one
thread. A peer that is not installed is left out. A run without options stores its table in benchmarks/results/fitting.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

from imp_nb import PathModel

ROWS = 1000
RESULTS = Path(__file__).parent / "results" / "fitting"
LAVAAN = """
suppressMessages(library(lavaan)); setwd(commandArgs(TRUE)[1])
text <- paste(readLines("model.txt"), collapse = "\\n"); table <- read.csv("table.csv")
run <- function(...) parTable(sem(text, table, test = "none", baseline = FALSE, h1 = FALSE))
invisible(sem("v1 ~ v0", table))
seconds <- c()
while (length(seconds) < 9 && sum(seconds) < 0.3) seconds <- c(seconds, sum(system.time(found <- run())[1:2]))
write.csv(cbind(found[c("lhs", "op", "rhs", "est", "se")], seconds = median(seconds)), "found.csv")
"""


def random_problem(size, confounded, rng):
    """Lavaan text and rows for an identified model: a fifth of the variables are exogenous, the rest have 2 parents.

    If `confounded`, there are also size / 5 correlated errors, one of them inside a feedback loop.
    """
    names, exogenous = [f"v{node}" for node in range(size)], size // 5
    while True:
        directed = []
        for head in range(exogenous, size):
            first = head - exogenous if head < 2 * exogenous else int(rng.integers(head - 1))
            others = [tail for tail in range(head) if tail != first]
            directed += [(first, head), (others[-1] if rng.random() < 0.8 else int(rng.choice(others)), head)]
        inner = [edge for edge in directed if edge[0] >= exogenous]
        bows = [inner[i] for i in rng.choice(len(inner), size // 5, replace=False)] if confounded else []
        directed += [edge[::-1] for edge in bows[:1]]
        bidirected = bows + [(a, b) for b in range(exogenous) for a in range(b)]
        model = PathModel(*([(names[a], names[b]) for a, b in edges] for edges in (directed, bidirected)), names)
        if len(model.identify("ghtc").identified) == len(directed):
            break
    coefficients, errors = np.zeros((size, size)), np.eye(size)
    coefficients[tuple(np.transpose(directed))] = rng.uniform(0.3, 0.7, len(directed)) * rng.choice(
        [-1, 1], len(directed)
    )
    for a, b in bidirected:
        errors[a, b] = errors[b, a] = 0.3 if (a, b) in bows else 0.2
    rows = rng.multivariate_normal(np.zeros(size), errors, ROWS) @ np.linalg.inv(np.eye(size) - coefficients)
    # Written as a user would: each program adds the usual covariances among exogenous variables by itself.
    lines = [
        f"{names[h]} ~ " + " + ".join(names[t] for t, head in directed if head == h) for h in range(exogenous, size)
    ]
    text = "\n".join(lines + [f"{names[a]} ~~ {names[b]}" for a, b in bows])
    # Peers differ on the covariances of final outcomes, so those are spelled out.
    added = [pair for pair in PathModel.from_lavaan(text).added_covariances if names.index(pair[0]) >= exogenous]
    return text, "\n".join([text, *(f"{a} ~~ {b}" for a, b in added)]), pd.DataFrame(rows, columns=names)


def timed(run):
    seconds = []
    while len(seconds) < 25 and sum(seconds) < 0.3:
        start = time.process_time()
        result = run()
        seconds.append(time.process_time() - start)
    return result, float(np.median(seconds))


def by_semopy(text, table):
    import semopy

    def fit(model):
        return model.fit(table, clean_slate=True).fun, model.inspect()

    model, reading = timed(lambda: semopy.Model(text))
    (discrepancy, found), seconds = timed(lambda: fit(model))
    found = found.set_axis(["lhs", "op", "rhs", "est", "se", "z", "p"], axis=1)
    return found.assign(chi2=discrepancy * ROWS), seconds, reading + seconds


def by_lavaan(text, table):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "model.txt").write_text(text + "\n")
        table.to_csv(Path(folder, "table.csv"), index=False)
        subprocess.run(["Rscript", "-e", LAVAAN, folder], check=True, capture_output=True)
        found = pd.read_csv(Path(folder, "found.csv"))
    return found, found.seconds[0], found.seconds[0]


def compare(size, confounded, rng, peers):
    text, spelled_out, table = random_problem(size, confounded, rng)
    PathModel.from_lavaan(text).fit(table)  # as for the peers, the first call's imports are not counted
    fit, from_text = timed(lambda: PathModel.from_lavaan(text).fit(table))
    _, seconds = timed(lambda: fit.model.fit(table))
    row = {"variables": size, "errors": "confounded" if confounded else "plain", "fit ms": 1e3 * seconds}
    row |= {"text ms": 1e3 * from_text, "starts": sum(search.starts for search in fit.inference.maximum.searches) or 1}
    for name, peer in peers.items():
        found, theirs, theirs_from_text = peer(spelled_out, table)
        found = found[found.op == "~"]
        keys = found.lhs + " ~ " + found.rhs
        errors = fit.std_errors[keys].to_numpy()
        row |= {f"{name} ms": 1e3 * theirs, f"× {name}, fit": theirs / seconds}
        row[f"× {name}, text"] = theirs_from_text / from_text
        row[f"{name} estimate gap"] = np.max(np.abs(fit.params[keys].to_numpy() - found.est.to_numpy(float)) / errors)
        row[f"{name} error gap"] = np.max(np.abs(found.se.to_numpy(float) / errors - 1))
        if "chi2" in found:
            row[f"{name} χ² excess"] = found.chi2.iloc[0] - fit.chi2
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 30])
    parser.add_argument("--models", type=int, default=3, help="of each kind, at each size under 100")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    available = {"semopy": (by_semopy, find_spec("semopy")), "lavaan": (by_lavaan, shutil.which("Rscript"))}
    peers = {name: peer for name, (peer, found) in available.items() if found and not options.no_peers}
    rows = []
    for size, confounded in product(options.sizes, (False, True)):
        for number in range(options.models if size < 100 else 1):  # the peers need a long time for a large one
            rows.append(compare(size, confounded, np.random.default_rng([options.seed, size, number]), peers))
            print({key: f"{value:.3g}" for key, value in rows[-1].items() if key != "errors"}, file=sys.stderr)
    print(pd.DataFrame(rows).to_string(index=False, float_format="{:.3g}".format))
    if not sys.argv[1:]:
        pd.DataFrame(rows).to_csv(RESULTS / "speed.csv", index=False, float_format="%.3g")


if __name__ == "__main__":
    main()
