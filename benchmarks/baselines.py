"""The baselines beside other programs: `python benchmarks/baselines.py`. It stores what the docs show.

Anchor regression runs beside ivmodels. The R package StabilizedRegression does not run here: its errors and CPU
seconds are those recorded in ../shared/reference/imp/results.csv, on a two-core x86 machine.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from ivmodels.models.anchor_regression import AnchorRegression

from imp_nb.matching.baselines import AnchorRegressor
from imp_nb.matching.stabilized import StabilizedRegressor
from imp_nb.simulate import simulate

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference" / "imp"
RESULTS = Path(__file__).parent / "results" / "experiments"


def timed(function, *arguments, **keywords):
    start = time.process_time()
    return function(*arguments, **keywords), time.process_time() - start


def anchor():
    rows = []
    for seed, gamma in enumerate([0.05, 0.5, 2, 10, 100] * 10):
        data = simulate("7-A3", seed)
        dummies = np.eye(5)[data.environment, 1:]
        theirs, their_seconds = timed(AnchorRegression(gamma=gamma).fit, data.X, data.y, Z=dummies)
        ours, seconds = timed(AnchorRegressor(gamma).fit, data.X, data.y, data.environment)
        rows.append(
            (np.abs([*(ours.coef_ - theirs.coef_), ours.intercept_ - theirs.intercept_]).max(), seconds, their_seconds)
        )
    gaps, seconds, their_seconds = np.transpose(rows)
    return {
        "Anchor regression: largest gap from ivmodels' coefficients, 50 fits": gaps.max(),
        "Anchor regression: median seconds": np.median(seconds),
        "Anchor regression: median seconds of ivmodels": np.median(their_seconds),
    }


def stabilized():
    theirs, rows = pd.read_csv(REFERENCE / "results.csv", index_col="dataset"), []
    for number, table in pd.read_csv(REFERENCE / "datasets.csv.gz").groupby("dataset"):
        X, old = table.drop(columns=["y", "dataset"]), table.environment <= 5
        model, fitting = timed(StabilizedRegressor(environment_column="environment").fit, X[old], table.y[old])
        prediction, predicting = timed(model.predict, X[~old])
        rows.append((np.mean((prediction - table.y[~old]) ** 2) / theirs.mse_stabilized[number], fitting + predicting))
    ratios, seconds = np.transpose(rows)
    return {
        "Stabilized regression: median error ÷ the R package's, 10 data sets": np.median(ratios),
        "Stabilized regression: least such ratio": ratios.min(),
        "Stabilized regression: greatest such ratio": ratios.max(),
        "Stabilized regression: median seconds": np.median(seconds),
        "Stabilized regression: median seconds of the R package, as recorded": theirs.seconds_stabilized.median(),
    }


if __name__ == "__main__":
    if not REFERENCE.is_dir():
        raise SystemExit("This benchmark needs the reference results in ../shared.")
    figures = pd.Series(anchor() | stabilized(), name="value").rename_axis("measure")
    print(figures.to_string(float_format="{:.3g}".format))
    RESULTS.mkdir(parents=True, exist_ok=True)
    figures.to_csv(RESULTS / "baselines.csv", float_format="%.3g")
