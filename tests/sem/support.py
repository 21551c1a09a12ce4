"""Random diagrams and their covariances, for the tests of path models."""

import gzip
import json
from itertools import combinations, permutations

import numpy as np

from imp_nb import PathModel


def corpus(shared, name):
    """The reference graphs, each with its lists of edges as sets and its `model`."""
    path = shared / "reference" / "identification" / name
    with (gzip.open if name.endswith(".gz") else open)(path, "rt") as lines:
        for graph in map(json.loads, lines):
            model = PathModel(graph["directed"], graph["bidirected"], range(graph["n"]))
            edges = {k: set(map(tuple, v)) for k, v in graph.items() if isinstance(v, list) and k != "names"}
            yield graph | edges | {"model": model}


def latent_corpus(shared, name):
    with gzip.open(shared / "reference" / "latent" / f"{name}.jsonl.gz", "rt") as lines:
        return list(map(json.loads, lines))


def one_factor_dag(graph):
    return PathModel([*graph["directed"], *(("u", node) for node in range(6))], latent=["u"])


def factor_graph(graph):
    loadings = [(f"f{factor}", f"x{indicator}") for factor, indicator in graph["loadings"]]
    factors = sorted({factor for factor, _ in loadings})
    return PathModel(loadings, latent=factors, fixed={(factor, "~~", factor): 1 for factor in factors})


def worst(found):
    """The verdict on all the edges together."""
    return next((own for own in ("undecided", "unidentified", "ambiguous") if getattr(found, own)), "identified")


def random_factor_text(rng):
    """Up to three factors, with cross-loadings, ties, correlated errors, covariates, a higher order and feedback."""
    factors, items, lines = [f"f{number}" for number in range(rng.integers(1, 4))], [], []
    for factor in factors:
        own = [f"x{len(items) + number}" for number in range(rng.integers(1, 5))]
        crossing = [str(rng.choice(items))] if items and rng.random() < 0.4 else []
        lines.append(
            f"{factor} =~ "
            + " + ".join("k*" * (n > 0 and rng.random() < 0.1) + x for n, x in enumerate(own + crossing))
        )
        items += own
    lines += [f"{head} ~ {tail}" for tail, head in permutations(factors, 2) if rng.random() < 0.25]
    lines += [f"{one} ~~ {other}" for one, other in combinations(items, 2) if rng.random() < 1.5 / len(items) ** 2]
    lines += [line for factor in factors for line in (f"{factor} ~ z", f"y ~ {factor}") if rng.random() < 0.25]
    return "\n".join(lines + ["g =~ " + " + ".join(factors)] * (len(factors) > 1 and rng.random() < 0.2))


def random_edges(rng, size, arrows, arcs, cyclic=False):
    order = rng.permutation(size).tolist()

    def draw(pairs, count):
        return [pairs[i] for i in rng.choice(len(pairs), min(count, len(pairs)), replace=False)]

    pairs = list(combinations(order, 2))
    return draw(list(permutations(order, 2)) if cyclic else pairs, arrows), draw(pairs, arcs)


def random_model(rng, cyclic=False, sizes=(4, 9), kind="free"):
    """`kind` is "free", "restricted" (some values fixed, some labels equal) or "latent"."""
    size = int(rng.integers(*sizes))
    arcs = rng.integers(1, 2 * size) // (3 if kind == "latent" else 1)
    directed, bidirected = random_edges(rng, size, rng.integers(size - 1, 2 * size), arcs, cyclic)
    if kind == "latent":
        return PathModel(directed, bidirected, range(size), latent=range(rng.integers(1, 3)))
    fixed, labels = {}, {}
    if kind == "restricted":
        for edge in directed:
            if (chance := rng.random()) < 0.15:
                fixed[edge] = float(rng.choice([0.5, -0.5, 0.25]))
            elif chance < 0.5:
                labels[edge] = str(rng.choice(["a", "b"]))
        for one, other in [*bidirected, *((node, node) for node in range(size))]:
            if (chance := rng.random()) < 0.08:
                fixed[one, "~~", other] = 2.0 if one == other else 0.1
            elif chance < 0.25:
                labels[one, "~~", other] = "v" if one == other else "c"
    return PathModel(directed, bidirected, range(size), fixed=fixed, labels=labels)


class Parametrisation:
    """A model as a map from its free parameters, written from the definitions alone."""

    def __init__(self, model, rng):
        self.diagram = source = model.source
        self.keys = [(head, "~", tail) for tail, head in source.directed]
        self.keys += [(one, "~~", other) for one, other in [*source.bidirected, *zip(*[source.nodes] * 2, strict=True)]]
        self.observed = [source.index[node] for node in model.nodes]
        most = max(siblings.bit_count() for siblings in source.graph.siblings)
        while True:
            start = {}
            for key in self.keys:
                size = rng.uniform(0.4, 0.9) * rng.choice([-1, 1])
                if key[1] == "~~":
                    size = rng.uniform(1.5, 2.5) if key[0] == key[2] else size / max(1, most) ** 0.5 / 1.5
                if key not in source.fixed:
                    start[source.labels.get(key, key)] = size
            self.names, self.start = list(start), np.array(list(start.values()))
            if np.linalg.cond(self(self.start)[1]) < 1e3 * len(source.nodes) ** 2:
                break
        self.coefficients, self.covariance = self(self.start)

    def __call__(self, parameters):
        """The coefficients among the observed variables, and their covariance."""
        source, values = self.diagram, dict(zip(self.names, parameters, strict=True))
        coefficients, errors = np.zeros((2, len(source.nodes), len(source.nodes)), parameters.dtype)
        for key in self.keys:
            value = source.fixed[key] if key in source.fixed else values[source.labels.get(key, key)]
            left, right = source.index[key[0]], source.index[key[2]]
            if key[1] == "~":
                coefficients[right, left] = value
            else:
                errors[left, right] = errors[right, left] = value
        total = np.linalg.inv(np.eye(len(errors)) - coefficients)[:, self.observed]
        unscaled = np.linalg.inv(total[self.observed])
        return np.eye(len(unscaled)) - unscaled / np.diag(unscaled), total.T @ errors @ total

    def place(self, table, column):
        """Where this `column` of the package's `table` is among our parameters."""
        row = table.rows[table.free_rows[column]]
        return self.names.index(row.label or tuple(row.parameter))

    def jacobians(self):
        """Of the coefficients and of the covariance, by complex steps: parameter, row, column."""
        moved = [self(self.start + 1e-30j * step) for step in np.eye(len(self.start))]
        return (np.array(matrices).imag * 1e30 for matrices in zip(*moved, strict=True))


def arbitrary_covariance(rng, size):
    return np.cov(rng.normal(size=(size, 3 * size)))


def rank(rows):
    rows = rows.reshape(len(rows), -1)
    norms = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.linalg.matrix_rank(rows / np.maximum(norms, 1e-9), tol=1e-9)
