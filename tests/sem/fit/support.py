"""Rows from a model, and references written from the definitions, for the tests of fitting."""

import numpy as np
import pandas as pd

from imp_nb import PathModel
from tests.sem.support import Parametrisation, random_model

IV = "x ~ z; y ~ x; x ~~ y"


def iv_table(seed=0, n=2000, strength=1.0):
    z, u, *noise = np.random.default_rng(seed).normal(size=(4, n))
    x = strength * z + u + noise[0]
    return pd.DataFrame({"z": z, "x": x, "y": 0.5 * x + u + noise[1]})


def fit_iv(table, **options):
    return PathModel.from_lavaan(IV).fit(table, **options)


def valid_model(rng, cyclic=False, kind="free", sizes=(4, 9)):
    """A random model and parameters for it whose covariance is positive definite."""
    while True:
        model = random_model(rng, cyclic, sizes, kind)
        truth = Parametrisation(model, rng)
        if np.linalg.eigvalsh(truth.covariance)[0] > 1e-3:
            return model, truth


def draw(model, covariance, n, rng):
    return pd.DataFrame(rng.normal(size=(n, len(covariance))) @ np.linalg.cholesky(covariance).T, columns=model.nodes)


def edge_names(model):
    return [f"{head} ~ {tail}" for tail, head in model.directed]


def true_edges(model, coefficients):
    return np.array([coefficients[model.nodes.index(t), model.nodes.index(h)] for t, h in model.directed])


def discrepancy(sample, implied):
    ratio = np.linalg.solve(implied, sample)
    return np.trace(ratio) - np.linalg.slogdet(ratio)[1] - len(sample)
