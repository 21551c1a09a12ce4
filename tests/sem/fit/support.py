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


def from_matrix(model, covariance, nobs, **options):
    """Fit a covariance in the order of the model's nodes as it stands, that is, with the divisor n - 1."""
    frame = pd.DataFrame(covariance, model.nodes, model.nodes)
    return model.fit(cov=frame, nobs=nobs, likelihood="wishart", **options)


def latent_truth(model, rng):
    """Values of either sign for the rows of a model's table, and their well-conditioned covariance."""
    table = model.table
    kinds = table.kind[table.free_rows]
    for _ in range(1000):
        theta = rng.uniform(0.4, 0.9, len(kinds)) * rng.choice([-1, 1], len(kinds))
        theta = np.where(kinds == "variance", rng.uniform(0.6, 1.4, len(kinds)), theta / (1 + (kinds == "covariance")))
        roots = np.linalg.eigvalsh(covariance := table.implied(values := table.values(theta))[0])
        if roots[0] > 1e-3 * roots[-1]:
            return values, covariance
    raise ValueError(f"No values give this model a sound covariance: {model}")
