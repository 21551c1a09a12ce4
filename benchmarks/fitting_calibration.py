"""Do the intervals cover, and do the tests reject, as often as they say? And what do the tests detect?

    python benchmarks/fitting_calibration.py [coverage] [robust] [weak] [power] [groups] [--draws N] [--seed N]

Every sample has 1,000 rows. With 1,000 draws a rate near 5% or 95% has a standard error of 0.7 points.
A run with the default draws and seed stores its tables in benchmarks/results/fitting.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

from imp_nb import PathModel

ROWS = 1000
DRAWS = {"coverage": 1000, "robust": 500, "weak": 400, "power": 200, "groups": 400}
RESULTS = Path(__file__).parent / "results" / "fitting"
# Each diagram, with one edge that it leaves out.
DIAGRAMS = {
    "chain": ("a -> b -> c -> d -> e  a -> c", ("b", "d")),
    "two instruments": ("{z1 z2} -> x -> y  w -> {x y}  x <-> y  z1 <-> z2  z1 <-> w  z2 <-> w", ("z2", "y")),
    "feedback": ("{z1 z3} -> y1 -> y2 -> y1  z2 -> y2 -> w  y1 <-> y2", ("z3", "w")),
    "Verma": ("a -> b -> c -> d  a -> c  b <-> d", ("a", "d")),
    "partly identified": ("x -> y -> a -> b  x <-> y", ("y", "b")),
    "loop of four": ("z -> a -> b -> c -> d -> a  a <-> c", ("z", "b")),
    "ambiguous": ("a -> b -> c -> a  c -> d -> e", ("a", "e")),
    "equal and fixed": ("m ~ a*x + w;  y ~ a*m + 0.6*w;  m ~~ y", ("x", "y")),
    "latent cause": ("u [latent]  u -> {a b c d}  d -> e", ("a", "e")),
}


class Truth:
    """The model of `text` with coefficients of 0.6 and error correlations of 0.3, and perhaps an `extra` edge."""

    def __init__(self, text, extra=None, size=0.0):
        self.model = PathModel.from_lavaan(text) if "~" in text else PathModel.from_dagitty(text)
        source = self.model.source
        coefficients, errors = np.zeros((len(source.nodes),) * 2), np.eye(len(source.nodes))
        coefficients[tuple(np.transpose(source.graph.directed))] = 0.6
        for a, b in source.graph.bidirected:
            errors[a, b] = errors[b, a] = 0.3
        if extra:
            coefficients[source.index[extra[0]], source.index[extra[1]]] = size
        self.factor = np.linalg.cholesky(errors).T
        self.total = np.linalg.inv(np.eye(len(errors)) - coefficients)[:, [source.index[v] for v in self.model.nodes]]

    def draw(self, rng, normal=True):
        noise = rng.normal(size=(ROWS, len(self.factor)))
        if not normal:  # skewed, and with a spread that all the errors of a row share
            noise = (rng.gamma(4, size=noise.shape) - 4) / 2 * rng.choice([0.4**0.5, 1.6**0.5], size=(ROWS, 1))
        return pd.DataFrame(noise @ self.factor @ self.total, columns=self.model.nodes)


def spread(rates):
    return f"{100 * np.min(rates):.1f}–{100 * np.max(rates):.1f}" if np.size(rates) else "–"


def calibration(name, method, se, normal, draws, seed):
    truth, rng = Truth(DIAGRAMS[name][0]), np.random.default_rng([seed, list(DIAGRAMS).index(name)])
    edges = [f"{head} ~ {tail}" for tail, head in truth.model.directed]
    root = truth.factor @ truth.total
    effects = truth.model.fit(
        cov=pd.DataFrame(root.T @ root, *[truth.model.nodes] * 2), nobs=10**9, method=method
    ).effects()
    varies = (effects.status == "identified").to_numpy()
    covered, effects_covered, whole, single, family = [], [], [], [], []
    for _ in range(draws):
        fit = truth.model.fit(truth.draw(rng, normal), method=method, se=se)
        intervals, own = fit.conf_int().loc[edges], fit.effects()
        covered.append(((intervals.lower <= 0.6) & (intervals.upper >= 0.6)).where(intervals.lower < intervals.upper))
        effects_covered.append(((own.lower <= effects.estimate) & (effects.estimate <= own.upper))[varies])
        if method == "ml":
            tests = fit.constraint_tests().sort_index()
            (
                whole.append(fit.measures.pvalue_scaled < 0.05),
                single.append(tests.p_value < 0.05),
                family.append((tests.p_adjusted < 0.05).any()),
            )
    coverage = np.mean(np.array(covered, float), axis=0)
    row = {"diagram": name, "method": method, "se": se, "edges": spread(coverage[np.isfinite(coverage)])}
    row["effects"] = spread(np.mean(effects_covered, axis=0))
    if method == "ml":
        row |= {"df": fit.df, "χ²": 100 * np.mean(whole), "constraints": spread(np.mean(single, axis=0))}
        row["Holm"] = 100 * np.mean(family)
    return row


def coverage(draws, seed):
    others = [(name, method) for method in ("2sls", "formula") for name in ("two instruments", "feedback", "Verma")]
    runs = [*((name, "ml") for name in DIAGRAMS), *others]
    return [calibration(name, method, "normal", True, draws, seed) for name, method in runs]


def robust(draws, seed):
    names = ["chain", "two instruments", "feedback", "Verma"]
    return [calibration(name, "ml", se, False, draws, seed) for name in names for se in ("normal", "robust")]


def weak(draws, seed):
    """x → y, with errors correlated at 0.9, and instruments whose expected F is 1 + `signal`."""
    rows = []
    for count, signal in [(1, 0), (1, 2), (1, 10), (1, 40), (5, 0), (5, 2), (5, 10)]:
        names, rng = [f"z{i}" for i in range(count)], np.random.default_rng([seed, count, signal])
        model, hits = PathModel.from_lavaan(f"x ~ {' + '.join(names)};  y ~ x;  x ~~ y"), []
        for _ in range(draws):
            z, (u, v) = rng.normal(size=(ROWS, count)), rng.normal(size=(2, ROWS))
            x = (signal / ROWS) ** 0.5 * z.sum(axis=1) + v
            table = pd.DataFrame(z, columns=names).assign(x=x, y=0.5 * x + 0.9 * v + 0.19**0.5 * u)
            found = [model.fit(table, method=method).to_frame().loc["y ~ x"] for method in ("ml", "2sls")]
            ours = [own.lower <= 0.5 <= own.upper for own in found]
            usual = [abs(own.estimate - 0.5) <= 1.96 * own.std_error for own in found]
            hits.append([found[0].status == "weak", found[0].upper - found[0].lower == np.inf, *ours, *usual])
        columns = ["flagged", "unbounded", "ml", "2sls", "ml ± 1.96 se", "2sls ± 1.96 se"]
        rows.append(
            {"instruments": count, "mean F": 1 + signal} | dict(zip(columns, 100 * np.mean(hits, axis=0), strict=True))
        )
    return rows


def power(draws, seed):
    rows = []
    for name, (text, extra) in DIAGRAMS.items():
        row = {"diagram": name, "missing edge": " → ".join(extra)}
        for size in 0.1, 0.2:
            truth, rng, hits = Truth(text, extra, size), np.random.default_rng([seed, len(rows)]), []
            for _ in range(draws):
                fit = truth.model.fit(truth.draw(rng))
                worst = fit.constraint_tests().iloc[0]
                hits.append([fit.pvalue < 0.05, worst.p_adjusted < 0.05, extra[1] in (worst["first"], worst["second"])])
            columns = [f"{test} at {size}" for test in ("χ²", "Holm", "names the head")]
            row |= dict(zip(columns, 100 * np.mean(hits, axis=0), strict=True))
        rows.append(row)
    return rows


def groups(draws, seed):
    """Three environments of the feedback model; in the last, y1 → y2 is larger by `gap`."""
    rows, text = [], DIAGRAMS["feedback"][0]
    for gap in 0, 0.1, 0.2:
        truths, rng = [Truth(text), Truth(text), Truth(text, ("y1", "y2"), 0.6 + gap)], np.random.default_rng(seed)
        rejected = []
        for _ in range(draws):
            table = pd.concat([truth.draw(rng) for truth in truths])
            rejected.append(truths[0].model.fit_groups(table, np.repeat([0, 1, 2], ROWS)).differences().p_value < 0.05)
        rates = pd.DataFrame(rejected).mean()
        rows.append({"gap": gap, "y1 → y2": 100 * rates["y2 ~ y1"], "other edges": spread(rates.drop("y2 ~ y1"))})
    return rows


def main():
    parts = {part.__name__: part for part in (coverage, robust, weak, power, groups)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--draws", type=int)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for name in options.parts:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            table = pd.DataFrame(parts[name](options.draws or DRAWS[name], options.seed)).round(1)
        print(f"\n{name} (per cent; {len(caught)} warnings)")
        print(table.to_string(index=False, na_rep=""), flush=True)
        if not options.draws and not options.seed:
            table.to_csv(RESULTS / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
