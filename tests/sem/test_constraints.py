"""Constraints vanish on the model and not off it, are independent, and are as many as the degrees of freedom."""

import numpy as np
import pandas as pd
import pytest

from imp_nb import PathModel
from tests.sem.support import Parametrisation, arbitrary_covariance, corpus, random_model, rank


def assert_sound(model, rng):
    constraints, covariance = model.constraints(), Parametrisation(model, rng).covariance
    if constraints:
        at = constraints.linearise(covariance)
        assert np.abs(at.values / np.sqrt(at.variances())).max() < 1e-7
        assert rank(np.array([at.gradient(number) for number in range(len(constraints))])) == len(constraints)
        assert np.abs(constraints.evaluate(arbitrary_covariance(rng, len(covariance)))).min() > 1e-10


@pytest.mark.parametrize("name", ["random-graphs.jsonl.gz", "paper-examples.jsonl"])
def test_reference_graphs(shared, name):
    rng = np.random.default_rng(0)
    for graph in corpus(shared, name):
        assert len(graph["model"].constraints()) == graph["codim"], graph["id"]
        assert_sound(graph["model"], rng)


@pytest.mark.parametrize("kind", ["free", "restricted", "latent"])
def test_fresh_graphs(kind):
    rng = np.random.default_rng(1)
    for trial in range(150):
        model = random_model(rng, trial % 2, kind=kind)
        assert len(model.constraints()) == model.degrees_of_freedom
        assert_sound(model, rng)


@pytest.mark.parametrize("kind", ["free", "restricted"])
def test_gradients_and_variances(kind):
    rng = np.random.default_rng(2)
    for trial in range(60):
        model = random_model(rng, trial % 2, (4, 8), kind)
        constraints, covariance = model.constraints(), Parametrisation(model, rng).covariance
        step = 1e-7 * arbitrary_covariance(rng, len(covariance))
        changes = (constraints.evaluate(covariance + step) - constraints.evaluate(covariance - step)) / 2
        variances = constraints.linearise(covariance).variances()
        for constraint, change, variance in zip(constraints, changes, variances, strict=True):
            gradient = constraint.gradient(covariance)
            assert change == pytest.approx((gradient * step).sum(), rel=1e-2, abs=1e-10)
            assert variance == pytest.approx(2 * np.trace(gradient @ covariance @ gradient @ covariance), rel=1e-5)


def test_every_kind_occurs_and_reads():
    rng, seen = np.random.default_rng(3), {}
    models = [random_model(rng, trial % 3 == 0, (5, 9), "free" if trial % 5 else "restricted") for trial in range(1500)]
    in_sub_model = PathModel.from_dagitty("2 -> {4 -> {1 5}} 4 -> 3  {0 5} -> 3  2 <-> {3 <-> 5} 0 <-> {1 <-> 4}")
    assert_sound(in_sub_model, rng)
    for constraint in (constraint for model in [*models, in_sub_model] for constraint in model.constraints()):
        seen.setdefault(constraint.kind, constraint)
    assert seen.keys() == {"independence", "errors", "restriction", "half-trek", "sub-model", "algebraic"}
    for constraint in seen.values():
        assert str(constraint).startswith("cov(") and constraint.latex.count("{") == constraint.latex.count("}")
        assert all(str(node) in constraint.origin for node in constraint.between)


def test_a_frame_is_aligned_by_name():
    [constraint] = PathModel.from_lavaan("m ~ x; y ~ m + 0*x").constraints()
    names = ["y", "other", "x", "m"]
    table = pd.DataFrame(arbitrary_covariance(np.random.default_rng(4), 4), index=names, columns=names)
    partial = table.x.y - table.x.m * table.m.y / table.m.m
    assert constraint.evaluate(table) == pytest.approx(partial) == constraint.evaluate(table.iloc[::-1])
    table.loc["x", "y"] = table.loc["y", "x"] = table.x.y - partial
    assert constraint.evaluate(table) == pytest.approx(0)


@pytest.mark.parametrize(
    "covariance, message",
    [
        (np.eye(2), "3 variables"),
        (np.tril(np.eye(3) + 0.3), "not symmetric"),
        (np.diag([1, 0, 1]), "variance of 'm'"),
        (np.diag([1, 1, np.nan]), "'y' and 'y' is nan"),
        (pd.DataFrame(np.eye(3), index=list("xmy"), columns=list("Xmy")), "Did you mean 'X'"),
        ("text", "table of numbers"),
    ],
)
def test_bad_covariances(covariance, message):
    with pytest.raises(ValueError, match=message):
        PathModel([("x", "m"), ("m", "y")]).constraints()[0].evaluate(covariance)


def test_a_long_chain():
    constraints = PathModel([(node, node + 1) for node in range(59)]).constraints()
    assert len(constraints) == len(constraints.to_frame()) == 1711
    assert len(repr(constraints).splitlines()) < 50 and "1,711 of 1,711" in repr(constraints)


def test_a_saturated_model_has_nothing_to_test():
    constraints = PathModel.from_lavaan("m ~ x; y ~ m + x").constraints()
    assert list(constraints) == [] and constraints.evaluate(np.eye(3)).shape == (0,)
    assert str(constraints).startswith("nothing to test: the model has 0 degrees of freedom")


def test_the_list_admits_what_it_misses():
    constraints = PathModel([("u", child) for child in range(151)], latent=["u"]).constraints()
    assert "0 of 11,174 degrees of freedom" in repr(constraints) and "latent" in repr(constraints)
    assert "1 of them involve the means" in repr(PathModel.from_lavaan("y ~ x + 0*1").constraints())
