"""The graphical criteria, against reference results and against a literal reading of the definitions."""

from itertools import combinations

import networkx as nx
import numpy as np
import pytest

from imp_nb import PathModel
from imp_nb.graph import MixedGraph, members
from imp_nb.sem.decomposition import closure, sub_models
from imp_nb.sem.halftrek import half_trek_system
from tests.sem.support import Parametrisation, arbitrary_covariance, corpus, random_edges, random_model


def test_reference_graphs(shared):
    for graph in corpus(shared, "random-graphs.jsonl.gz"):
        found = {method: graph["model"].identify(method) for method in ("htc", "ghtc", "recursive")}
        assert found["htc"].identified == graph["htc"], graph["id"]
        assert found["ghtc"].identified == graph["ghtc"], graph["id"]
        assert (graph["recursive"] or graph["ghtc"]) <= found["recursive"].identified <= graph["unique"], graph["id"]
        assert all(own.undecided == graph["directed"] - own.identified for own in found.values())


def test_large_reference_graphs(shared):
    for graph in corpus(shared, "large-graphs.jsonl.gz"):
        if graph["semid_edgewise"] is not None:
            assert graph["model"].identify("ghtc").identified == graph["semid_edgewise"], graph["id"]


def largest_system(graph, sources, targets):
    """The size of a largest system of half-treks, by networkx's maximum flow."""
    network = nx.DiGraph()
    network.add_nodes_from(["source", "sink"])
    arcs = [(("in", node), ("out", node)) for node in range(graph.size)]
    arcs += [(("out", tail), ("in", head)) for tail, head in graph.directed]
    arcs += [("source", z) for z in sources] + [(("out", target), "sink") for target in targets]
    arcs += [(z, ("in", start)) for z in sources for start in (z, *members(graph.siblings[z]))]
    network.add_edges_from(arcs, capacity=1)
    return nx.maximum_flow_value(network, "source", "sink")


@pytest.mark.parametrize("cyclic", [False, True])
def test_flow_agrees_with_networkx(cyclic):
    rng = np.random.default_rng(0)
    for _ in range(100):
        graph = MixedGraph(14, *random_edges(rng, 14, 24, 4, cyclic))
        sources, targets = (set(rng.choice(14, 5, replace=False).tolist()) for _ in range(2))
        system = half_trek_system(graph, sum(1 << target for target in targets), sources.__contains__)
        size = largest_system(graph, sources, targets)
        assert len(system.sources) == size == largest_system(graph, system.sources.values(), system.sources)
        essential = {target for target in targets if largest_system(graph, sources, targets - {target}) < size}
        assert set(members(system.essential)) == essential


def by_every_subset(graph):
    """Definitions 7 and 8 as printed: each subset of each node's edges, whether known already or not."""
    known, count = set(), -1
    while count < len(known):
        count = len(known)
        for head in range(graph.size):
            parents = set(members(graph.parents[head]))
            for tails in (set(c) for k in range(len(parents)) for c in combinations(parents, k + 1)):
                if known >= {(tail, head) for tail in tails}:
                    continue
                rest = sum(1 << parent for parent in parents - tails)
                allowed = [
                    z
                    for z in set(range(graph.size)) - {head, *members(graph.siblings[head])}
                    if not graph.half_trek_reach[z] & rest
                    and all(
                        (q, z) in known
                        for q in members(graph.parents[z])
                        if graph.half_trek_reach[head] >> q & 1 or graph.trek_reach[q] & rest
                    )
                ]
                if len(allowed) >= len(tails) and largest_system(graph, allowed, tails) == len(tails):
                    known |= {(tail, head) for tail in tails}
    return known


@pytest.mark.parametrize("cyclic", [False, True])
def test_general_criterion_is_the_search_over_subsets(cyclic):
    rng, gains = np.random.default_rng(1), 0
    for _ in range(150):
        model = random_model(rng, cyclic, (5, 10))
        assert model.identify("ghtc").identified == by_every_subset(model.diagram.graph)
        gains += model.identify("ghtc").identified > model.identify("htc").identified
    assert gains > 5


@pytest.mark.parametrize("method", ["htc", "ghtc", "recursive"])
@pytest.mark.parametrize("kind", ["free", "restricted", "latent"])
def test_formulas_recover_their_coefficients(method, kind):
    rng = np.random.default_rng(2)
    for trial in range(60):
        model = random_model(rng, trial % 2, (4, 12), kind)
        truth, found, index = Parametrisation(model, rng), model.identify(method), model.diagram.index
        for (tail, head), value in found.estimate(truth.covariance).items():
            expected = truth.coefficients[index[tail], index[head]] if (tail, head) in found.identified else np.nan
            assert value == pytest.approx(expected, abs=1e-6, nan_ok=True)


def test_sub_model_covariance_is_that_of_its_own_equations():
    rng = np.random.default_rng(3)
    for _ in range(25):
        model = random_model(rng, sizes=(5, 8))
        truth = Parametrisation(model, rng)
        to_errors = np.eye(len(model.nodes)) - truth.coefficients
        errors = to_errors.T @ truth.covariance @ to_errors
        for part in sub_models(model.diagram.graph):
            inside = np.isin(model.nodes, list(members(part.component)))
            total = np.linalg.inv(np.eye(len(inside)) - truth.coefficients * inside)
            expected = total.T @ (errors * np.outer(inside, inside) + np.diag(~inside)) @ total
            assert np.allclose(part.covariance(truth.covariance), expected)
            assert all(abs(expected[pair]) < 1e-12 for pair in part.independences())


def test_overidentifying_formulas_agree_on_the_model_only():
    rng, count = np.random.default_rng(4), 0
    for trial in range(80):
        model = random_model(rng, trial % 2, kind=["free", "free", "restricted"][trial % 3])
        truth, found = Parametrisation(model, rng), model.identify()
        derivation, elsewhere = found.derivation, arbitrary_covariance(rng, len(model.nodes))
        for edge, formulas in model.overidentified().items():
            plans = [[*derivation.steps_for(formula.step.inputs), formula.step] for formula in formulas]
            symbol = found.structure.edge_symbol[edge]
            on, off = ([derivation.solve(plan, c)[symbol] for plan in plans] for c in (truth.covariance, elsewhere))
            assert np.allclose(on, truth.coefficients[edge])
            assert len(off) > 1 and np.diff(np.sort(off)).min() > 1e-10
            assert all(edge not in formula.relies_on for formula in formulas)
            count += 1
        assert model.degrees_of_freedom > 0 or not model.overidentified()
    assert count > 100


def test_thirty_parents_of_which_half_can_be_had():
    causes = [f"x{i}" for i in range(30)]
    directed = [(cause, "y") for cause in causes] + [(f"z{i}", causes[i]) for i in range(15)]
    found = PathModel(directed, [(cause, "y") for cause in causes]).identify("ghtc")
    assert found.undecided == {(cause, "y") for cause in causes[15:]}


def test_decomposition_inside_a_component_of_sixty_nodes():
    figure_2 = [(0, 1), (0, 2), (0, 4), (1, 2), (1, 3), (2, 3), (3, 4), (4, 5)]
    leaves = [(leaf, core) for leaf in range(6, 60) for core in range(6)]
    model = PathModel(figure_2, [(0, 3), (0, 5), (1, 5), (1, 2), (1, 4), *leaves])
    assert len(model.diagram.graph.components()) == 1 and len(model.identify("ghtc").identified) == 1
    found = model.identify("recursive")
    assert found.identified == set(figure_2)
    assert any("sub-model" in found.reason(edge).text for edge in figure_2)


def test_a_node_is_its_own_closure_where_the_id_algorithm_succeeds():
    y0 = pytest.importorskip("y0.algorithm.identify")
    from y0.dsl import Variable
    from y0.graph import NxMixedGraph

    rng, seen, named = np.random.default_rng(0), set(), [Variable(f"V{node}") for node in range(6)]
    for _ in range(40):
        edges = random_edges(rng, 6, 6, 6)
        graph = MixedGraph(6, *edges)
        theirs = NxMixedGraph.from_edges(named, *([(named[a], named[b]) for a, b in own] for own in edges))
        for head, parents in enumerate(graph.parents):
            if parents:
                succeeds = y0.identify_outcomes(theirs, {named[p] for p in members(parents)}, named[head]) is not None
                assert succeeds == (closure(graph, head, parents) == 1 << head)
                seen.add(succeeds)
    assert seen == {True, False}
