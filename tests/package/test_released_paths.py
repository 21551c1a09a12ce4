"""Every import that the README, the tutorials or the API reference of release 0.1.0 showed still works."""

from importlib import import_module

import pytest

RELEASED = {
    "imp_nb": "IMPRegressor ContinuousIMPRegressor MatchedModules matching_scores what_changed PathModel "
    "MatchingGuide save load",
    "imp_nb.datasets": "load_flights",
    "imp_nb.simulate": "simulate Simulation TrueModel",
    "imp_nb.matching.report": "Report",
    "imp_nb.matching.svc": "VaryingCoefficientRegressor",
    "imp_nb.matching.baselines": "PooledRegressor AnchorRegressor",
    "imp_nb.matching.stabilized": "StabilizedRegressor",
    "imp_nb.matching.penalised": "DIPRegressor CIPRegressor CIRMRegressor IRMRegressor",
    "imp_nb.sem.identification": "Identification",
    "imp_nb.sem.formulas": "Reason",
    "imp_nb.sem.constraints": "Constraints Constraint",
    "imp_nb.sem.fit": "Fit",
    "imp_nb.sem.groups": "GroupFit",
    "imp_nb.sem.plot": "plot_diagram",
    "imp_nb.guide": "Advice",
    "imp_nb.experiments.compare": "compare all_methods county_study",
    "imp_nb.widgets": "explore_intervention explore_bandwidth browse_relations edit_diagram Panel",
    # The modules of the seven concepts.
    "imp_nb.matching.lmmse": "lmmse",
    "imp_nb.matching.identification": "fit_match",
    "imp_nb.matching.search": "ExhaustiveSearch",
    "imp_nb.sem.halftrek": "general_criterion",
    "imp_nb.sem.decomposition": "sub_models",
}


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_path_imports(path):
    module = import_module(path)
    assert [name for name in RELEASED[path].split() if not callable(getattr(module, name, None))] == []
