"""The linear method, and what each of its parts earns: python benchmarks/linear_parts.py [tasks] [parts]

`tasks` runs the estimator on the tables in ../shared as they come. `parts` calls the forecast on their moments, with
text one-hot coded and gaps filled by medians, once as it is and once without each part.
"""

import json
import sys
import warnings
from contextlib import nullcontext
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from imp_nb import IMPRegressor
from imp_nb.matching.common.training import Scaling
from imp_nb.matching.forecast import broken, graphs, model
from imp_nb.moments import moments_of
from imp_nb.simulate import simulate

RESULTS = Path(__file__).parent / "results" / "linear"
DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
FIRST_SEED = 1_000_000  # the design used seeds below 1,000

# name: a module, a name in it, and what takes its place
VARIANTS = {
    "as it is": None,
    "no broken columns": (broken, "BROKEN_FACTOR", np.inf),
    "no stand-in": (model, "STAND_IN_MARGIN", 0.0),
    "no large core": (model, "WORTH_WIDENING", 0.0),
    "full reliance": (model, "weigh_gap", lambda gap, _, ridge: (np.ones(len(gap)), ridge)),
    "no check for harm": (model, "harmless_share", lambda *_: 1.0),
    "no look-alikes": (model, "_look_alikes", lambda *_: None),
    "one graph": (graphs, "GRAPHS", 1),
    "no temperature": (graphs, "_dispersion", lambda *_: 1.0),
}


def real_tasks():
    """Each task's folder and entry, then its training rows and its new rows as (X, y, labels)."""
    for folder in ("sites", "environments"):
        for task in json.loads((DATA / folder / "tasks.json").read_text(encoding="utf-8")):
            X, y, label = task["predictors"], task["response"], task["environment"]
            table = pd.read_csv(DATA / folder / task["file"]).dropna(subset=y)
            parts = (table[table[label].isin(task[part])] for part in ("train", "new"))
            yield folder, task, *((part[X], part[y], part[label]) for part in parts)


def tasks():
    """The estimator's error over ridge's, with four seeds."""
    rows = {}
    for _, task, (X, y, labels), (X_new, y_new, new_labels) in real_tasks():
        fits = (IMPRegressor("linear", random_state=seed).fit(X, y, environment=labels) for seed in range(4))
        errors = [np.mean((fit.predict(X_new, environment=new_labels) - y_new) ** 2) for fit in fits]
        rows[task["name"]] = {f"seed {seed}": error / task["mse_ridge"] for seed, error in enumerate(errors)}
    return pd.DataFrame(rows).T


def scorer(old, new):
    """A function that fits the forecast to the `old` rows, and gives its mean squared error on the `new` ones."""
    dummies, moments = pd.DataFrame(old[0]).nunique().to_numpy() == 2, []
    for X, y, labels in (old, new):
        codes, names = pd.factorize(labels)
        moments.append(moments_of(np.asarray(X), np.asarray(y, float), codes, len(names)))
    scaling = Scaling.of(moments[0])
    training, labelled = map(scaling.labelled, moments)

    def score():
        fitted = model.fit_model(training, np.random.default_rng(0), dummies[scaling.kept])
        found = model.forecast(fitted, labelled.columns(range(len(scaling.kept))), n_jobs=1)
        errors = model.squared_errors(found.level, found.slopes, labelled)
        return np.average(errors, weights=labelled.count) * scaling.scale[-1] ** 2

    return score


def parts():
    real, simulated = [], []
    for folder, task, (X, *old), (X_new, *new) in real_tasks():
        X = pd.get_dummies(X, dtype=float).astype(float)
        X_new = pd.get_dummies(X_new, dtype=float).reindex(columns=X.columns, fill_value=0).astype(float)
        real.append((folder, scorer((X.fillna(X.median()), *old), (X_new.fillna(X.median()), *new)), task["mse_ridge"]))
    designs = {"confounder": (50, {"confounding": 1}), "16 predictors": (3, {"n_predictors": 16})}
    for name, (size, options) in designs.items():
        for data in (simulate("7-A3", FIRST_SEED + i, **options) for i in range(size)):
            score = scorer((data.X, data.y, data.environment), (data.X_new, data.y_new, data.environment_new))
            simulated.append((name, score, data.mse(data.oracle)))

    rows = {}
    for variant, change in VARIANTS.items():
        with mock.patch.object(*change) if change else nullcontext():
            ratios = pd.Series([score() / ridge for _, score, ridge in real], [task[0] for task in real])
            excess = pd.Series([score() - oracle for _, score, oracle in simulated], [run[0] for run in simulated])
        means = np.exp(np.log(ratios).groupby(level=0, sort=False).mean())
        rows[variant] = {**means, "worst task": ratios.max(), **excess.groupby(level=0, sort=False).mean()}
        print(variant, pd.Series(rows[variant]).round(3).to_dict(), flush=True)
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # small environments are part of the tasks
    if not DATA.is_dir():
        sys.exit("The real tasks need the tables in ../shared.")
    RESULTS.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[1:] or ["tasks", "parts"]:
        {"tasks": tasks, "parts": parts}[part]().to_csv(RESULTS / f"{part}.csv", float_format="%.4g")
