"""The verdicts of identify(), against reference results, sympy and numerical Jacobians."""

from itertools import combinations

import numpy as np
import pytest
import sympy
from sympy.polys.matrices import DomainMatrix

from imp_nb import PathModel
from imp_nb.sem.algebra.point import PRIME
from imp_nb.sem.algebra.polynomials import Basis, Recorder, eliminate
from tests.sem.support import Parametrisation, corpus, random_edges, random_model

KINDS = ["free", "restricted", "latent"]


@pytest.mark.parametrize(
    "name", ["random-graphs.jsonl.gz", "published-graphs.jsonl.gz", "large-graphs.jsonl.gz", "paper-examples.jsonl"]
)
def test_reference_verdicts(shared, name):
    for graph in corpus(shared, name):
        found = graph["model"].identify()
        assert not found.undecided, graph["id"]
        assert found.identified | found.ambiguous == graph["finite"], graph["id"]
        assert graph.get("unique") is None or found.identified == graph["unique"], graph["id"]
        assert graph["model"].degrees_of_freedom == graph["codim"], graph["id"]


def test_published_count_on_four_nodes(shared):
    models = [graph["model"] for graph in corpus(shared, "published-graphs.jsonl.gz") if graph["n"] == 4]
    assert (len(models), sum(model.identify().identified == set(model.directed) for model in models)) == (715, 343)


def assert_recovers(model, rng):
    truth, found, index = Parametrisation(model, rng), model.identify(), model.diagram.index
    units = 10 ** rng.uniform(-3, 3, len(index))
    covariance = truth.covariance * np.outer(units, units) if found.structure.is_generic else truth.covariance
    units = units if found.structure.is_generic else np.ones_like(units)
    estimates, solutions = found.estimate(covariance), found.solutions(covariance)
    for edge in model.directed:
        tail, head = index[edge[0]], index[edge[1]]
        expected = pytest.approx(truth.coefficients[tail, head] * units[head] / units[tail], rel=1e-5)
        assert estimates[edge] == expected if edge in found.identified else np.isnan(estimates[edge])
        if edge in found.ambiguous:
            assert any(solution[edge] == expected for solution in solutions)


def test_reference_edges_are_recovered_in_any_units(shared):
    rng = np.random.default_rng(0)
    for graph in corpus(shared, "random-graphs.jsonl.gz"):
        assert_recovers(graph["model"], rng)


@pytest.mark.parametrize("kind", KINDS)
def test_fresh_edges_are_recovered(kind):
    rng, by_algebra, ambiguous = np.random.default_rng(1), 0, 0
    for trial in range(200):
        model = random_model(rng, trial % 2, (4, 10), kind)
        assert_recovers(model, rng)
        assert not model.identify().undecided
        by_algebra, ambiguous = (
            by_algebra + len(model.identify().by_algebra),
            ambiguous + len(model.identify().ambiguous),
        )
    assert by_algebra and ambiguous


@pytest.mark.parametrize("shape", [(12, 26, 28, True), (20, 50, 60, True), (20, 70, 100, False), (80, 160, 900, False)])
def test_dense_graphs_are_decided(shape):
    rng = np.random.default_rng(2)
    for _ in range(8):
        assert not PathModel(*random_edges(rng, *shape)).identify().undecided


@pytest.mark.parametrize("kind", KINDS)
def test_unidentified_edges_are_those_that_a_numerical_jacobian_moves(kind):
    rng = np.random.default_rng(3)
    for trial in range(100):
        model = random_model(rng, trial % 2, (4, 8), kind)
        coefficients, covariance = Parametrisation(model, rng).jacobians()
        directions, sizes, _ = np.linalg.svd(covariance.reshape(len(covariance), -1))
        rank, size, index = (sizes > 1e-10 * sizes[0]).sum(), len(model.nodes), model.diagram.index
        moves = np.abs(np.tensordot(directions[:, rank:].T, coefficients, 1)).max(axis=0, initial=0)
        assert model.identify().unidentified == {(t, h) for t, h in model.directed if moves[index[t], index[h]] > 1e-6}
        assert model.degrees_of_freedom == size * (size + 1) // 2 - rank


def test_leading_monomials_are_those_of_sympy():
    rng = np.random.default_rng(0)
    symbols = sympy.symbols("x0:4")
    pool = [(), *combinations(range(4), 1), *combinations(range(4), 2)]
    for _ in range(15):
        system = [{pool[i]: int(rng.integers(1, PRIME)) for i in rng.choice(11, 6, replace=False)} for _ in range(4)]
        formulas = [sum(c * sympy.prod(symbols[v] for v in m) for m, c in polynomial.items()) for polynomial in system]
        theirs = sympy.groebner(formulas, *symbols[::-1], order="grevlex", modulus=PRIME)
        leads = {tuple(np.repeat(range(4), p.monoms(order="grevlex")[0][::-1]).tolist()) for p in theirs.polys}
        ours = eliminate(system, Recorder(budget=1e10))
        assert set(ours.by_lead) == leads if isinstance(ours, Basis) else min(map(len, leads)) <= 1


def unique_by_sympy(model, rng, prime=2**31 - 1):
    """The edges that are constant modulo sympy's Gröbner basis of all the equations, at a point of our own."""
    diagram, size = model.diagram, len(model.nodes)
    coefficients, errors, truth = sympy.zeros(size), sympy.zeros(size), {}

    def entry(key):
        if key in diagram.fixed:
            fraction = sympy.Rational(str(diagram.fixed[key]))
            return fraction.p * pow(fraction.q, -1, prime) % prime
        symbol = sympy.Symbol(diagram.labels.get(key, f"p{len(truth)}"))
        truth.setdefault(symbol, int(rng.integers(1, prime)))
        return symbol

    for tail, head in model.directed:
        coefficients[tail, head] = entry((head, "~", tail))
    for one, other in [*model.bidirected, *zip(model.nodes, model.nodes, strict=True)]:
        errors[one, other] = errors[other, one] = entry((one, "~~", other))
    to_errors, field = sympy.eye(size) - coefficients, sympy.GF(prime)
    total = DomainMatrix.from_Matrix(to_errors.subs(truth)).convert_to(field).inv().to_Matrix()
    covariance = (total.T * errors.subs(truth) * total).applyfunc(lambda x: x % prime)
    inverse, gaps = sympy.Symbol("t"), to_errors.T * covariance * to_errors - errors
    equations = [*set(gaps.expand()), sympy.expand(inverse * to_errors.det() - 1)]
    basis = sympy.groebner(
        equations, *errors.free_symbols, inverse, *coefficients.free_symbols, order="grevlex", modulus=prime
    )
    return {edge for edge in model.directed if basis.contains(coefficients[edge] - coefficients[edge].subs(truth))}


@pytest.mark.parametrize("kind", ["free", "restricted"])
def test_uniqueness_agrees_with_sympy(kind):
    rng, hard = np.random.default_rng(4), 0
    while hard < 12:
        model = random_model(rng, rng.random() < 0.5, (3, 5), kind)
        found = model.identify()
        if (found.ambiguous or found.by_algebra) and len(model.directed) < 6:
            assert found.identified == unique_by_sympy(model, rng)
            hard += 1


@pytest.mark.parametrize("method", ["auto", "htc", "ghtc", "recursive"])
def test_names_order_and_seed_change_nothing(method):
    rng = np.random.default_rng(5)
    for trial in range(120):
        model = random_model(rng, trial % 2, (4, 10), KINDS[trial % 3 // 2 * 2])
        name = {node: f"v{new}" for node, new in zip(model.source.nodes, rng.permutation(10), strict=False)}
        directed, bidirected = (
            [(name[a], name[b]) for a, b in rng.permutation(edges).tolist()] if edges else []
            for edges in (model.source.directed, model.source.bidirected)
        )
        renamed = PathModel(directed, bidirected, sorted(name.values()), latent=[name[n] for n in model.latent])
        expected = {(name[tail], name[head]): v for (tail, head), v in model.identify(method).verdicts.items()}
        assert renamed.identify(method, random_state=trial).verdicts == expected


def test_a_three_cycle_has_two_real_solutions():
    found = PathModel.from_dagitty("dag{a->b->c->a}").identify()
    total = np.linalg.inv(np.eye(3) - 0.5 * np.roll(np.eye(3), 1, axis=1))
    assert len(found.ambiguous) == 3 and "2 solutions" in found.reason("a", "b").text
    assert [solution["a", "b"] for solution in found.solutions(total.T @ total)] == pytest.approx([0.5, 2])
    assert 0 < found.error_probability < 1e-15


def test_a_completion_with_no_equations():
    found, covariance = PathModel.from_dagitty("x -> y  x <-> y").identify(), np.eye(2) + 0.5
    [values] = found.completion.solutions(covariance, np.full(1, np.nan), found.structure.units(covariance))
    assert np.isfinite(values).all() and np.isnan(found.estimate(covariance)["x", "y"])


def test_past_the_budget_nothing_is_guessed():
    model = PathModel.from_dagitty("a -> b -> c -> a  z -> x  u -> v  u <-> v")
    found = model.identify(max_steps=0)
    assert (found.identified, found.unidentified, len(found.undecided)) == ({("z", "x")}, {("u", "v")}, 3)
    assert "max_steps" in found.reason("a", "b").text
    assert found.estimate(np.eye(7) + 0.1)["z", "x"] == pytest.approx(1 / 11)


def test_any_budget_gives_true_verdicts_and_estimates():
    rng, cut_short = np.random.default_rng(6), 0
    for _ in range(60):
        model = random_model(rng, True, (6, 9))
        found, truth = model.identify(max_steps=10 ** rng.uniform(5, 7.5)), Parametrisation(model, rng)
        assert all(v in ("undecided", model.identify().verdicts[edge]) for edge, v in found.verdicts.items())
        estimates = found.estimate(truth.covariance)
        assert all(estimates[edge] == pytest.approx(truth.coefficients[edge], abs=1e-5) for edge in found.identified)
        cut_short += bool(found.undecided)
    assert cut_short


@pytest.mark.parametrize(
    "text, edge, verdict",
    [
        ("x1 ~ a*z1 + b*z2; x2 ~ a*z1 + b*z2; y ~ x1 + x2; y ~~ x1 + x2", ("x1", "y"), "unidentified"),
        ("x1 ~ z; x2 ~ z; y ~ a*x1 + a*x2; y ~~ x1 + x2", ("x2", "y"), "identified"),
        ("m ~ a*x; y ~ a*m; m ~~ y + x; x ~~ y", ("x", "m"), "unidentified"),
        ("m ~ a*x; y ~ a*m; m ~~ y; x ~~ y", ("m", "y"), "identified"),
        ("y ~ x; x ~~ 0.2*y", ("x", "y"), "identified"),
        ("y ~ x; x ~~ y; y ~~ 1*y", ("x", "y"), "ambiguous"),
        ("m ~ 0.1*z; x ~ 3*m + -0.3*z; y ~ x; y ~~ x + m", ("x", "y"), "unidentified"),
        ("c ~ y; y ~ 1*c + 1*i; y ~~ 0*y", ("y", "c"), "identified"),
    ],
)
def test_fixed_values_and_equal_labels(text, edge, verdict):
    assert PathModel.from_lavaan(text).identify().verdicts[edge] == verdict


def test_latent_variables_that_the_projection_misrepresents():
    proxies = PathModel.from_dagitty("dag{u [latent] u -> {x y w1 w2} x -> y}")
    assert proxies.identify().identified == {("x", "y")} and proxies.degrees_of_freedom == 1
    assert "stands in for u" in proxies.identify().reason("x", "y").text

    funnel = PathModel.from_dagitty("u [latent] {z1 z2} -> u -> {x1 x2} -> y  y <-> {x1 x2 u}")
    projection = PathModel(funnel.directed, funnel.bidirected)
    assert ("x1", "y") in projection.identify().identified
    assert all(("x1", "y") not in funnel.identify(method).identified for method in ("htc", "auto"))
