"""How accurate is IMPRegressor's default? Run with `python benchmarks/default_accuracy.py [simulated] [real]`.

The seeds start at FIRST_SEED. None of them was used while the method was designed.
"""

import sys
import warnings
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from real_tasks import FOLDER, tasks
from sklearn.ensemble import HistGradientBoostingRegressor
from tqdm import tqdm

from imp_nb import IMPRegressor
from imp_nb.matching.baselines import PooledRegressor
from imp_nb.simulate import simulate

RESULTS = Path(__file__).parent / "results" / "default"
FIRST_SEED = 1_000_000
BOOSTED = 40  # data sets a design that gradient boosting gets, since it is the slowest by far

# name: design, data sets, options
SETTINGS = {
    "7-A1": ("7-A1", 600, {}),
    "7-A2": ("7-A2", 600, {}),
    "7-A3": ("7-A3", 1500, {}),
    "7-C": ("7-C", 600, {}),
    "wide, 100 predictors": ("wide", 150, {}),
    "7-A3, t(3) noise": ("7-A3", 150, {"tail_df": 3}),
    "7-A3, hidden confounder": ("7-A3", 150, {"confounding": 1}),
    "7-A3, mild nonlinearity": ("7-A3", 150, {"nonlinearity": 0.3}),
    "7-A3, 2 environments": ("7-A3", 150, {"n_environments": 2}),
    "7-A3, 1,000 environments of 10 rows": ("7-A3", 150, {"n_environments": 1000, "n_rows": 10}),
    "7-A3, new batches of 5 rows": ("7-A3", 150, {"n_new_rows": 5, "n_new_environments": 20}),
    "7-C, the last child changes too": ("7-C", 150, {"child_change": 0.2}),
}


def predictions(X, y, environment, X_new, environment_new, others):
    """Each method's predictions, and the default's 90% intervals."""
    intervals = IMPRegressor().fit(X, y, environment).predict_interval(X_new, environment_new)
    found = {"auto": intervals.mean(axis=1)}
    for name, model in {"imp": IMPRegressor("imp"), "pooled": PooledRegressor()}.items():
        if name in others:
            found[name] = model.fit(X, y, environment).predict(X_new, environment_new)
    if "boosting" in others:
        found["boosting"] = HistGradientBoostingRegressor(random_state=0).fit(X, y).predict(X_new)
    return found, intervals


def coverage(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


def with_the_true_graph(data):
    """The default's prediction if it is told the graph: what is left is the error of estimating coefficients."""
    parents = np.zeros(data.X.shape[1] + 1, np.int64)
    for tail, head in data.truth.edges:
        parents[head] |= 1 << tail
    with mock.patch("imp_nb.matching.forecast.graphs._draw_graphs", return_value=parents[None]):
        return IMPRegressor().fit(data.X, data.y, data.environment).predict(data.X_new, data.environment_new)


def simulated():
    rows = []
    for name, (design, size, options) in SETTINGS.items():
        runs = []
        for i in tqdm(range(size), name, disable=None):
            data = simulate(design, FIRST_SEED + i, **options)
            paper_runs = design != "wide" and "n_rows" not in options
            others = ["pooled"] + ["imp"] * paper_runs + ["boosting"] * (i < BOOSTED)
            found, intervals = predictions(data.X, data.y, data.environment, data.X_new, data.environment_new, others)
            if name == "7-A3":
                found["true graph"] = with_the_true_graph(data)
            runs.append({method: data.excess(each) for method, each in found.items()})
            runs[-1] |= {"coverage": coverage(intervals, data.y_new)}
            runs[-1] |= {"ratio": data.mse(found["auto"]) / data.mse(found["pooled"])}
        runs = pd.DataFrame(runs)
        excess = runs.drop(columns=["coverage", "ratio"])
        figures = {**excess.median().add_prefix("median "), **excess.mean().add_prefix("mean ")}
        figures |= {"coverage": runs["coverage"].mean(), "worst MSE ÷ pooled": runs["ratio"].max()}
        rows.append({"setting": name, "data sets": size, **figures})
    return pd.DataFrame(rows)


def real():
    rows = []
    for which in ("listed", "design", "unseen"):
        for task in tqdm(tasks(which), which, disable=None):
            training, (X_new, y_new, labels) = task.load()
            found, intervals = predictions(*training, X_new, labels, ["imp", "pooled", "boosting"])
            errors = {method: np.mean((each - y_new) ** 2) for method, each in found.items()}
            ratios = {method: errors[method] / errors["pooled"] for method in ("auto", "imp", "boosting")}
            rows.append({"set": which, "task": task.name, **ratios, "coverage": coverage(intervals, y_new)})
    return pd.DataFrame(rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # small batches and constant columns are part of the settings
    RESULTS.mkdir(parents=True, exist_ok=True)
    for part in sys.argv[1:] or ["simulated", "real"]:
        if part == "real" and not FOLDER.is_dir():
            print("The real tasks need ../shared, and are skipped.")
            continue
        table = {"simulated": simulated, "real": real}[part]()
        table.to_csv(RESULTS / f"{part}.csv", index=False, float_format="%.4g")
        print(table.to_string(float_format="{:.3g}".format))
