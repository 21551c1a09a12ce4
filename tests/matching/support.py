"""Small tables for the tests of the discrete estimator."""

import numpy as np
import pandas as pd

COLUMNS = ["x1", "x2"]


def sites(effects=(0.5, 1, 1.5, 2, 2.5), names=None, rows=300, seed=0):
    """y = a·x1 + noise with one a for each site, and the child x2 = y + x1 + noise."""
    rng = np.random.default_rng(seed)
    site = np.repeat(np.arange(len(effects)), rows)
    x1, noise_y, noise_2 = rng.normal(size=(3, len(site)))
    y = np.array(effects)[site] * x1 + noise_y
    names = np.array(names or [f"site {i}" for i in range(len(effects))])
    return pd.DataFrame({"site": names[site], "x1": x1, "x2": y + x1 + noise_2, "y": y})


def new_sites(rows=300):
    return sites((-2, 5), ["north", "south"], rows, seed=1)


TOY_COLUMNS = ["x1", "x2", "x3", "x4"]


def toy(new=False, rows=300):
    """y = (1 + a)·x1 + x2 + m + noise and x3 = y + x1/2 + noise: six sites with a and m within ±1, or one at 1.5."""
    rng = np.random.default_rng(int(new))
    a, m = (np.full((2, 1), 1.5) if new else rng.uniform(-1, 1, (2, 6))).repeat(rows, axis=1)
    x1, x2, x4, noise_y, noise_3 = rng.normal(size=(5, len(a)))
    y, site = (1 + a) * x1 + x2 + m + noise_y, "new" if new else np.repeat(np.arange(6), rows)
    return pd.DataFrame({"site": site, "x1": x1, "x2": x2, "x3": y + x1 / 2 + noise_3, "x4": x4, "y": y})


def fit(model, table, columns=COLUMNS):
    return model.fit(table[columns], table["y"], environment=table["site"])


def predict(model, table, columns=COLUMNS):
    return model.predict(table[columns], environment=table["site"])


def mse(predicted, y):
    return float(np.mean((predicted - np.asarray(y)) ** 2))


def pooled_prediction(X, y, X_new):
    return np.insert(np.asarray(X_new), 0, 1, 1) @ np.linalg.lstsq(np.insert(np.asarray(X), 0, 1, 1), y)[0]
