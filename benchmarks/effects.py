"""Adjustment sets, instruments and independences beside dagitty: python benchmarks/effects.py

Needs R with dagitty and jsonlite. Both sides get a diagram that is already read, and are timed in CPU seconds.
The table is stored in benchmarks/results/effects.
"""

import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
from imp_nb import PathModel
from tests.sem.dagitty import ask_dagitty, is_installed
from tests.sem.support import random_edges

RESULTS = ROOT / "benchmarks" / "results" / "effects"
LIMIT = 1_000
PATIENCE = 30  # seconds that dagitty gets for one answer
TASKS = {
    "adjustment sets": (
        lambda model: model.effect(limit=LIMIT).adjustment_sets,
        f"adjustmentSets(g, max.results = {LIMIT})",
    ),
    "instruments": (lambda model: model.effect(limit=LIMIT).instruments, "instrumentalVariables(g)"),
    "independences": (
        lambda model: model.independences(limit=LIMIT),
        f"impliedConditionalIndependencies(g, max.results = {LIMIT})",
    ),
}
# R's clock ticks in milliseconds, so a quick call is repeated for a fifth of a second.
TIMER = """
call <- function(g) {call}
call(dagitty("dag {{ x [exposure] y [outcome] z -> x -> y }}"))
start <- proc.time()[["user.self"]]
for (runs in 1:1000) {{
  found <- call(g)
  if ((spent <- proc.time()[["user.self"]] - start) > 0.2) break
}}
c(length(found), spent / runs)
"""


def diagrams():
    """Random acyclic diagrams with 2 arrows a variable, asked about the edge whose tail has the most ancestors."""
    rng = np.random.default_rng(0)
    for size in (12, 30, 100, 300, 1000):
        model = PathModel(random_edges(rng, size, 2 * size, 0)[0], nodes=range(size))
        ancestors = model.diagram.graph.ancestors
        x, y = max(model.directed, key=lambda edge: ancestors[edge[0]].bit_count())
        yield f"random, {size:,} variables", model.to_dagitty().replace("}", f"{x} [exposure] {y} [outcome] }}")
    paths = " ".join(f"x <- a{i} -> b{i} -> y" for i in range(20))
    yield "20 back-door paths, 42 variables", f"dag {{ x [exposure] y [outcome] x -> y {paths} }}"


def ours(task, text):
    runs, spent = 0, 0.0
    while spent < 0.2:
        model = PathModel.from_dagitty(text)
        start = time.process_time()
        count = len(task(model))
        runs, spent = runs + 1, spent + time.process_time() - start
    return count, spent / runs


def theirs(call, text):
    try:
        return ask_dagitty(TIMER.format(call=call), [text], timeout=PATIENCE)[0] or (np.nan, np.nan)
    except subprocess.TimeoutExpired:
        return np.nan, np.inf


if __name__ == "__main__":
    if not is_installed():
        sys.exit("Needs Rscript, with the packages dagitty and jsonlite.")
    warnings.filterwarnings("ignore", "The list stops at its limit")
    rows = []
    for name, text in diagrams():
        for what, (task, call) in TASKS.items():
            rows.append((what, name, *ours(task, text), *theirs(call, text)))
            print(*rows[-1], flush=True)
    RESULTS.mkdir(parents=True, exist_ok=True)
    columns = ["task", "diagram", "found", "seconds", "dagitty found", "dagitty seconds"]
    pd.DataFrame(rows, columns=columns).to_csv(RESULTS / "speed.csv", index=False, float_format="%.4g")
