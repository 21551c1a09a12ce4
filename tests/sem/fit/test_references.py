"""Published models, and other programs, give the same numbers."""

import numpy as np
import pandas as pd
import pytest

from imp_nb import PathModel
from tests.sem.fit.support import edge_names, from_matrix, true_edges
from tests.sem.support import Parametrisation, corpus

KLEIN_EXOGENOUS = "govExp + taxes + govWage + trend + capitalLag + corpProfLag + gnpLag"
CARD_CONTROLS = "exper + expersq + black + smsa + south + smsa66 + " + " + ".join(f"reg66{i}" for i in range(2, 10))
PEERS = "ROccAsp ~ RIQ + RSES + FOccAsp; FOccAsp ~ FSES + FIQ + ROccAsp; ROccAsp ~~ FOccAsp"
STATUS = "Educ ~ FatherEd + FatherOcc; FirstJob ~ FatherOcc + Educ; Occ1962 ~ FatherOcc + Educ + FirstJob"
KLEIN = """
    consump ~ corpProf + corpProfLag + wages
    invest ~ corpProf + corpProfLag + capitalLag
    privWage ~ gnp + gnpLag + trend
    gnp ~ 1*consump + 1*invest + 1*govExp;  corpProf ~ 1*gnp + -1*taxes + -1*privWage;  wages ~ 1*privWage + 1*govWage
    gnp ~~ 0*gnp;  corpProf ~~ 0*corpProf;  wages ~~ 0*wages
    consump ~~ invest + privWage;  invest ~~ privWage
"""


@pytest.fixture
def folder(shared):
    return shared / "data" / "path-models"


def assert_reproduces(fit, folder, model, lhs=None, tolerance=1e-7):
    rows = pd.read_csv(folder / "reference_estimates.csv").query("model == @model")
    rows = rows if lhs is None else rows[rows.lhs == lhs]
    assert len(rows) >= 2
    for row in rows.itertuples():
        name = f"{row.lhs} {row.op} {row.rhs}"
        assert (fit.params[name], fit.std_errors[name]) == pytest.approx((row.est, row.se), rel=tolerance), name


def test_duncan_haller_portes(folder):
    correlations = pd.read_csv(folder / "duncan_haller_portes_corr.csv", index_col=0)
    fit = PathModel.from_lavaan(PEERS).fit(cov=correlations, nobs=329, likelihood="wishart")
    assert_reproduces(fit, folder, "dhp", tolerance=1e-5)  # where lavaan's optimiser stops
    assert (round(fit.chi2, 2), fit.df) == (2.81, 2)


def test_blau_duncan(folder):
    fit = PathModel.from_lavaan(STATUS).fit(
        cov=pd.read_csv(folder / "blau_duncan_corr.csv", index_col=0), nobs=20_700, likelihood="wishart"
    )
    assert_reproduces(fit, folder, "blau_duncan", tolerance=1e-6)


@pytest.mark.parametrize(
    "outcome, endogenous, exogenous",
    [
        ("consump", "corpProf + wages", "corpProfLag"),
        ("invest", "corpProf", "corpProfLag + capitalLag"),
        ("privWage", "gnp", "gnpLag + trend"),
    ],
)
def test_klein_one_equation_at_a_time(folder, outcome, endogenous, exogenous):
    text = f"{outcome} ~ {endogenous} + {exogenous}; {endogenous} ~ {KLEIN_EXOGENOUS}; {outcome} ~~ {endogenous}"
    fit = PathModel.from_lavaan(text).fit(pd.read_csv(folder / "klein.csv"), method="2sls")
    assert_reproduces(fit, folder, "klein", outcome)
    assert (fit.nobs, fit.dropped) == (21, 1)


def test_klein_whole_with_its_identities(folder):
    model, table = PathModel.from_lavaan(KLEIN), pd.read_csv(folder / "klein.csv")
    fit = model.fit(table, method="2sls")
    assert_reproduces(fit, folder, "klein")
    assert "no χ²" in fit.summary() and fit.effects("govExp", "gnp").estimate["total"] > 1
    with pytest.raises(ValueError, match='linear function.*method="2sls"'):
        model.fit(table)


@pytest.mark.parametrize(
    "name, file, text",
    [
        ("mroz_15.1", "mroz", "lwage ~ educ; educ ~ fatheduc; educ ~~ lwage"),
        (
            "mroz_16.5",
            "mroz",
            "hours ~ lwage + educ + age + kidslt6 + nwifeinc; lwage ~ hours + educ + exper + expersq; hours ~~ lwage",
        ),
        ("card_15.4", "card", f"lwage ~ educ + {CARD_CONTROLS}; educ ~ nearc4 + {CARD_CONTROLS}; educ ~~ lwage"),
    ],
)
def test_two_stage_on_real_data(folder, name, file, text):
    fit = PathModel.from_lavaan(text).fit(pd.read_csv(folder / f"{file}.csv.gz"), method="2sls")
    assert_reproduces(fit, folder, name)


@pytest.mark.parametrize("method", ["ml", "formula"])
def test_every_unique_edge_of_the_corpus_and_no_other(shared, method):
    rng = np.random.default_rng(0)
    for graph in list(corpus(shared, "random-graphs.jsonl.gz"))[:: 1 if method == "ml" else 5]:
        model = graph["model"]
        while np.linalg.eigvalsh((truth := Parametrisation(model, rng)).covariance)[0] <= 0:
            pass
        fit = from_matrix(model, truth.covariance, 1000, method=method)
        expected = true_edges(model, truth.coefficients)
        expected[[edge not in graph["unique"] for edge in model.directed]] = np.nan
        np.testing.assert_allclose(fit.params[edge_names(model)], expected, atol=1e-6, err_msg=str(model))
        if method == "ml":
            assert fit.converged and fit.chi2 < 1e-6 and fit.df == graph["codim"]
