"""Fits of fresh random diagrams, against references written from the definitions."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize

from imp_nb import PathModel
from tests.sem.fit.support import discrepancy, draw, edge_names, from_matrix, true_edges, valid_model
from tests.sem.support import arbitrary_covariance, rank

KINDS = [(cyclic, kind) for cyclic in (False, True) for kind in ("free", "restricted", "latent")]


def models(seed, count, cyclic, kind, **options):
    rng = np.random.default_rng([seed, cyclic, len(kind)])
    return ((rng, *valid_model(rng, cyclic, kind, **options)) for _ in range(count))


@pytest.mark.parametrize("method", ["ml", "formula", "2sls"])
@pytest.mark.parametrize("cyclic, kind", KINDS)
def test_exact_covariance_gives_the_truth_or_nothing(cyclic, kind, method):
    for _, model, truth in models(0, 25, cyclic, kind):
        fit = from_matrix(model, truth.covariance, 10**7, method=method)
        estimates, expected = fit.params[edge_names(model)].to_numpy(), true_edges(model, truth.coefficients)
        identified = np.array([edge in model.identify().identified for edge in model.directed], bool)
        given = np.isfinite(estimates)
        is_partial = method == "2sls" or (method, kind) == ("formula", "latent")  # the projection may have no formula
        assert (given <= identified).all() and (is_partial or (given == identified).all()), model
        np.testing.assert_allclose(estimates[given], expected[given], atol=1e-5, err_msg=str(model))

        residuals = np.eye(len(model.nodes)) - truth.coefficients
        errors = pd.DataFrame(residuals.T @ truth.covariance @ residuals, model.nodes, model.nodes)
        for row in fit.to_frame().query("op == '~~'").dropna(subset="estimate").itertuples():
            assert row.estimate == pytest.approx(errors.loc[row.lhs, row.rhs], abs=1e-4), (model, row)


@pytest.mark.parametrize("cyclic, kind", KINDS)
def test_effects_exist_exactly_where_the_jacobian_says(cyclic, kind):
    for _, model, truth in models(1, 15, cyclic, kind):
        table = from_matrix(model, truth.covariance, 10**7).effects()
        slopes, moves = truth.jacobians()
        total = np.linalg.inv(np.eye(len(model.nodes)) - truth.coefficients)
        changes, dimension = total @ slopes @ total, rank(moves)
        for (cause, outcome, effect), row in table.iterrows():
            x, y = model.nodes.index(cause), model.nodes.index(outcome)
            held = total[x, y] / total[x, x]
            whole = np.r_[held, (changes[:, x, y] - held * changes[:, x, x]) / total[x, x]]
            direct = np.r_[truth.coefficients[x, y], slopes[:, x, y]]
            value, *gradient = {"total": whole, "direct": direct, "indirect": whole - direct}[effect]
            is_finite = rank(np.column_stack([moves.reshape(len(moves), -1), gradient])) == dimension
            assert is_finite == (row.status != "unidentified"), (model, cause, outcome, effect)
            if row.status in ("identified", "weak", "fixed"):
                assert row.estimate == pytest.approx(value, abs=1e-4), (model, cause, outcome, effect)


@pytest.mark.parametrize("cyclic, kind", KINDS)
def test_likelihood_errors_are_the_inverse_information(cyclic, kind):
    for _, model, truth in models(2, 15, cyclic, kind):
        fit = from_matrix(model, truth.covariance, 1001)
        slopes, moves = truth.jacobians()
        whiten = np.linalg.inv(np.linalg.cholesky(truth.covariance))
        design = (whiten @ moves @ whiten.T).reshape(len(moves), -1)
        gradients = np.array([true_edges(model, slope) for slope in slopes]).reshape(len(slopes), -1)
        expected = np.sqrt(2 / 1000) * np.linalg.norm(np.linalg.pinv(design, rcond=1e-10) @ gradients, axis=0)
        errors = fit.std_errors[edge_names(model)].to_numpy()
        given = np.isfinite(errors)
        np.testing.assert_allclose(errors[given], expected[given], rtol=1e-3, atol=1e-9, err_msg=str(model))


@pytest.mark.parametrize("method", ["formula", "2sls"])
@pytest.mark.parametrize("kind", ["free", "restricted"])
def test_other_errors_are_the_delta_method(method, kind):
    for _, model, truth in [*models(3, 8, False, kind, sizes=(4, 6)), *models(3, 8, True, kind, sizes=(4, 6))]:
        n, factor = 10**9, np.linalg.cholesky(truth.covariance)
        fit, variances = from_matrix(model, truth.covariance, n, method=method), 0
        for a, b in zip(*np.triu_indices(len(factor)), strict=True):
            step = 1e-6 * (np.outer(factor[:, a], factor[:, b]) + np.outer(factor[:, b], factor[:, a]))
            ahead, behind = (from_matrix(model, truth.covariance + s, n, method=method).params for s in (step, -step))
            variances += ((ahead - behind) / 2e-6) ** 2 / (1 + (a == b))
        np.testing.assert_allclose(
            fit.std_errors * n**0.5, np.sqrt(variances), rtol=1e-3, atol=1e-5, err_msg=str(model)
        )


@pytest.mark.parametrize("situation", ["small sample", "wrong diagram"])
@pytest.mark.parametrize("cyclic, kind", KINDS)
def test_no_other_optimiser_finds_a_better_fit_unless_we_warn(cyclic, kind, situation):
    for rng, model, truth in models(4, 4, cyclic, kind, sizes=(4, 7)):
        size = len(model.nodes)
        sample = draw(model, truth.covariance, 20, rng).cov().to_numpy()
        sample = sample if situation == "small sample" else arbitrary_covariance(rng, size)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            fit = from_matrix(model, sample, 20)
        assert fit.converged != any("did not converge" in str(warning.message) for warning in caught)
        assert fit.chi2 == pytest.approx(19 * discrepancy(sample, fit.implied_covariance().to_numpy()), abs=1e-5)

        def height(parameters, truth=truth, sample=sample):
            implied = truth(parameters)[1]
            return discrepancy(sample, implied) if np.linalg.eigvalsh(implied)[0] > 1e-9 else 1e6

        theirs = minimize(height, truth.start, method="BFGS", options={"maxiter": 60}).fun
        assert fit.chi2 <= 19 * theirs + 1e-4 or not fit.converged, model


@pytest.mark.parametrize("method", ["ml", "formula", "2sls"])
@pytest.mark.parametrize("cyclic", [False, True])
def test_units_change_no_test(cyclic, method):
    for rng, model, truth in models(5, 10, cyclic, "free"):
        table, scales = draw(model, truth.covariance, 50_000, rng), 10.0 ** rng.integers(-8, 9, len(model.nodes))
        one, other = model.fit(table, method=method), model.fit((table + 1000) * scales, method=method)
        names = edge_names(model)
        factors = np.array([scales[head] / scales[tail] for tail, head in model.directed])
        np.testing.assert_allclose(other.params[names], one.params[names] * factors, rtol=1e-5, err_msg=str(model))
        np.testing.assert_allclose(other.conf_int().loc[names].T, one.conf_int().loc[names].T * factors, rtol=1e-3)
        assert other.chi2 == pytest.approx(one.chi2, abs=1e-4)


@pytest.mark.filterwarnings("ignore:Maximum likelihood did not converge")
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["ml", "formula", "2sls"])
@pytest.mark.parametrize("cyclic, kind", KINDS)
def test_every_report_is_consistent_on_small_samples(cyclic, kind, method):
    for number, (rng, model, truth) in enumerate(models(6, 4, cyclic, kind, sizes=(4, 8))):
        fit = model.fit(draw(model, truth.covariance, 60, rng), method=method, se=["normal", "robust"][number % 2])
        assert "Path model" in fit.summary() and len(fit.constraint_tests()) <= fit.df
        for table in fit.to_frame(), fit.effects(), fit.standardised():
            given = table.dropna(subset="estimate")
            assert (given.lower <= given.estimate).all() and (given.estimate <= given.upper).all(), model
            assert (table.note[table.estimate.isna()] != "").all(), model
            tested = given[(given.p_value - 0.05).abs() > 0.01]
            assert (tested.p_value[(tested.lower > 0) | (tested.upper < 0)] < 0.05).all(), model


def verdict(model, edge, directed, bidirected, nodes=None):
    return PathModel(directed, bidirected, nodes or model.nodes).identify().verdicts[edge]


@pytest.mark.parametrize("cyclic", [False, True])
def test_repairs_and_assumptions_match_trying_everything(cyclic):
    for rng, model, _ in models(7, 15, cyclic, "free", sizes=(4, 8)):
        arrows, arcs, nodes = model.directed, model.bidirected, model.nodes
        edge = arrows[rng.integers(len(arrows))]
        if edge in model.identify().identified:
            pairs = [(a, b) for a in nodes for b in nodes if a != b]
            after = {("no effect", *pair): verdict(model, edge, [*arrows, pair], arcs) for pair in pairs}
            after |= {
                ("no confounding", a, b): verdict(model, edge, arrows, [*arcs, (a, b)]) for a, b in pairs if a < b
            }
            table, expected = model.assumptions(*edge), {key for key, own in after.items() if own != "identified"}
        else:
            after = {("no effect", *e): verdict(model, edge, set(arrows) - {e}, arcs) for e in arrows if e != edge}
            after |= {("no confounding", *e): verdict(model, edge, arrows, set(arcs) - {e}) for e in arcs}
            after |= {
                ("instrument", v, None): verdict(model, edge, [*arrows, ("z", v)], arcs, [*nodes, "z"]) for v in nodes
            }
            for e in set(arrows) - {edge}:
                after["known effect", *e] = PathModel(arrows, arcs, nodes, fixed={e: 0.37}).identify().verdicts[edge]
            table, expected = model.repairs(*edge), {key for key, own in after.items() if own == "identified"}
        assert set(table[["kind", "first", "second"]].itertuples(index=False, name=None)) == expected, (model, edge)
