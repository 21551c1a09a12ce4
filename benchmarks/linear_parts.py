"""What each part of the linear forecast earns: python benchmarks/linear_parts.py

Each variant changes one constant or replaces one function, and runs in a process of its own, because the kernels
compile their constants in. The real tasks need ../shared.
"""

import json
import os
import subprocess
import sys
import tempfile
import warnings
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd

RESULTS = Path(__file__).parent / "results" / "linear"
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FIRST_SEED = 1_000_000  # the design used seeds below 1,000

# name: design, data sets, options, and how their excesses are summed up
DESIGNS = {
    "7-A3, median": ("7-A3", 60, {}, np.median),
    "7-C, mean": ("7-C", 60, {}, np.mean),
    "confounder, mean": ("7-A3", 150, {"confounding": 1}, np.mean),
    "16 predictors, median": ("7-A3", 6, {"n_predictors": 16}, np.median),
}
# name: a module below imp_nb.matching.forecast, a name in it, and what takes its place
VARIANTS = {
    "as it is": None,
    "normal tails": ("", "TAIL", 1e9),
    "no caution": ("", "CAUTION", 0.0),
    "one graph": ("", "GRAPHS", 1),
    "no temperature": (".graphs", "_dispersion", lambda *_: 1.0),
    "no broken columns": ("", "BROKEN_FACTOR", np.inf),
    "no stand-in": ("", "STAND_IN_MARGIN", 0.0),
    "no large core": ("", "WORTH_WIDENING", 0.0),
    "level always the vote's": (".model", "weigh_gap", lambda gap, _, ridge: (np.ones(len(gap)), ridge)),
    "no check for harm": (".model", "harmless_share", lambda *_: 1.0),
    "no look-alikes": (".model", "_look_alikes", lambda *_: None),
}
COMPILED_IN = {"TAIL", "CAUTION"}


def predict(X, y, environment, X_new, environment_new, seed=0):
    from imp_nb import IMPRegressor

    model = IMPRegressor("linear", random_state=seed, n_jobs=1).fit(X, y, environment=environment)
    return model.predict(X_new, environment=environment_new)


def times_ridge(folder, seed=0):
    """The error over ridge's on each task of one folder."""
    ratios = {}
    for task in json.loads((DATA / folder / "tasks.json").read_text(encoding="utf-8")):
        X, y, label = task["predictors"], task["response"], task["environment"]
        table = pd.read_csv(DATA / folder / task["file"]).dropna(subset=y)
        old, new = (table[table[label].isin(task[part])] for part in ("train", "new"))
        predicted = predict(old[X], old[y], old[label], new[X], new[label], seed)
        ratios[task["name"]] = np.mean((predicted - new[y]) ** 2) / task["mse_ridge"]
    return pd.Series(ratios)


def measure(variant):
    if VARIANTS[variant]:
        module, name, value = VARIANTS[variant]
        setattr(import_module(f"imp_nb.matching.forecast{module}"), name, value)
    from imp_nb.simulate import simulate

    real = {folder: times_ridge(folder) for folder in ("sites", "environments")}
    row = {folder: np.exp(np.log(ratios).mean()) for folder, ratios in real.items()}
    row["worst task"] = max(ratios.max() for ratios in real.values())
    for name, (design, size, options, summary) in DESIGNS.items():
        sets = [simulate(design, FIRST_SEED + i, **options) for i in range(size)]
        row[name] = summary([s.excess(predict(s.X, s.y, s.environment, s.X_new, s.environment_new)) for s in sets])
    return row


def in_own_process(variant):
    with tempfile.TemporaryDirectory() as cache:
        fresh = {"NUMBA_CACHE_DIR": cache} if VARIANTS[variant] and VARIANTS[variant][1] in COMPILED_IN else {}
        found = subprocess.check_output([sys.executable, __file__, variant], env=os.environ | fresh)
    print(variant, found.decode(), end="", flush=True)
    return json.loads(found)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # small environments are part of the tasks
    if not DATA.is_dir():
        sys.exit("The real tasks need the tables in ../shared.")
    if len(sys.argv) > 1:
        print(json.dumps(measure(sys.argv[1])))
        sys.exit()
    RESULTS.mkdir(parents=True, exist_ok=True)
    seeds = {
        f"seed {seed}": pd.concat([times_ridge("sites", seed), times_ridge("environments", seed)]) for seed in range(4)
    }
    pd.DataFrame(seeds).to_csv(RESULTS / "tasks.csv", float_format="%.4g")
    pd.DataFrame({name: in_own_process(name) for name in VARIANTS}).T.to_csv(RESULTS / "parts.csv", float_format="%.4g")
