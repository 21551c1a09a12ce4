"""Du & Xiang's continuous estimator in plain NumPy, as their Appendices G and I write it."""

from itertools import combinations

import numpy as np


def with_constant(W):
    return np.column_stack([np.ones(len(W)), W])


def local_weights(u, W, h, at):
    """The matrix that turns a column into the local coefficients at the position `at` (equation 44)."""
    t = (u - at) / h
    local = np.hstack([W, t[:, None] * W])
    weighted = local.T * (0.75 * np.maximum(1 - t**2, 0) / h)
    return np.linalg.solve(weighted @ local, weighted)[: W.shape[1]]


def smoother_matrix(u, W, h):
    """A of equation 45. W includes the constant."""
    return np.array([row @ local_weights(u, W, h, at) for at, row in zip(u, W, strict=True)])


def profile(A, Z, y):
    """β and M of equations 46 and 47."""
    beta = np.linalg.lstsq(Z - A @ Z, y - A @ y)[0]
    return beta, A @ (y - Z @ beta)


def subsets(columns):
    return [subset for size in range(len(columns) + 1) for subset in combinations(columns, size)]


def candidates(d):
    """Every (P, k, R without P, S without P)."""
    return [
        (P, k, R, S)
        for P in subsets(range(d))
        for S in subsets([j for j in range(d) if j not in P])
        for R in subsets(S)
        for k in range(d)
        if k not in P + R
    ]


class Rows:
    """A sample. With `reuse`, A is formed once for each P in place of once for each candidate."""

    def __init__(self, u, X, h, reuse=True):
        self.u, self.X, self.h, self.reuse, self.matrices = u, X, h, reuse, {}

    def matrix(self, P):
        if not self.reuse or P not in self.matrices:
            self.matrices[P] = smoother_matrix(self.u, with_constant(self.X[:, P]), self.h)
        return self.matrices[P]

    def features(self, A, P, k, R):
        return np.column_stack([with_constant(self.X[:, P]), profile(A, self.X[:, R], self.X[:, k])[1]])

    def fit(self, y, P, k, R, S):
        """The matching score, the prediction score, w of equation 26, and β."""
        A = self.matrix(P)
        beta, M = profile(A, self.X[:, S], y)
        features = self.features(A, P, k, R)
        w = np.linalg.lstsq(features, M)[0]
        return np.mean((M - features @ w) ** 2), np.mean((y - features @ w - self.X[:, S] @ beta) ** 2), w, beta

    def predict(self, w, beta, P, k, R, S):
        """Equation 25."""
        return self.features(self.matrix(P), P, k, R) @ w + self.X[:, S] @ beta


def fit_predict(u, X, y, u_new, X_new, h, rng):
    """The search, both bootstrap cutoffs, and the average."""
    training, new, tuples = Rows(u, X, h), Rows(u_new, X_new, h), candidates(X.shape[1])
    fits = [training.fit(y, *candidate) for candidate in tuples]
    scores = np.array([fit[:2] for fit in fits])
    kept = scores[:, 1] <= np.median(scores[:, 1])
    for field in range(2):
        best = np.argmin(np.where(kept, scores[:, field], np.inf))
        draws = rng.integers(len(u), size=(50, len(u) // 3))
        resampled = [Rows(u[rows], X[rows], h).fit(y[rows], *tuples[best])[field] for rows in draws]
        kept &= scores[:, field] <= max(np.quantile(resampled, 0.95), scores[best, field])
    return np.mean([new.predict(*fits[i][2:], *tuples[i]) for i in np.flatnonzero(kept)], axis=0)
