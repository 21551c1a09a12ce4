"""The Section 7-D protocol on a made-up table of the county data's shape."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression

from imp_nb.experiments.compare import PAPER_NEW, PAPER_TRAINING, all_methods, county_study

FEATURES = [f"feature {j}" for j in range(12)]
POOLED = {"OLS": all_methods()["OLS"]}


@pytest.fixture(scope="module")
def counties():
    rng = np.random.default_rng(0)
    places = [*PAPER_TRAINING, *PAPER_NEW, "Elsewhere"]
    index = pd.MultiIndex.from_product([places, pd.date_range("2020-01-22", "2020-12-31")], names=["place", "date"])
    frame = pd.DataFrame(rng.normal(size=(len(index), 12)), index, FEATURES).reset_index()
    frame["cases"] = 27.0 * pd.factorize(frame.place)[0] + 10 * frame[FEATURES[0]] + rng.normal(size=len(frame))
    return frame


def test_the_table_is_a_comparison_by_hand(counties):
    rows = counties[counties.date.between("2020-03-01", "2020-09-30")]
    old = rows[rows.place.isin(PAPER_TRAINING)]
    assert len(old) == 5 * 214
    squares = (rows.cases - LinearRegression().fit(old[FEATURES], old.cases).predict(rows[FEATURES])) ** 2
    by_hand = squares.groupby(rows.place).mean() / old.cases.var(ddof=0)

    table = county_study(counties, FEATURES, "cases", methods=POOLED).OLS
    for group, places in [("under 50,000", list(PAPER_NEW[:4])), ("50,000 or more", list(PAPER_NEW[4:]))]:
        assert list(table[group].index) == [*places, "average"]
        np.testing.assert_allclose(table[group], [*by_hand[places], by_hand[places].mean()])


def test_every_method_runs_on_twelve_features_with_dates_as_text(counties):
    table = county_study(counties.astype({"date": str, "place": "category"}), FEATURES, "cases")
    assert list(table.columns[1:]) == list(all_methods()) and np.isfinite(table.to_numpy()).all()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda frame: frame.drop(columns="date"), r"lacks the columns \['date'\]"),
        (lambda frame: frame[frame.place != "Miami"], r"no rows for \['Miami'\]"),
        (lambda frame: frame.assign(date=frame.date.dt.strftime("%m/%d/%y")), "'01/22/20', which is not a date"),
        (lambda frame: frame.replace("Elsewhere", "Boston"), "'Boston' has two rows"),
        (lambda frame: frame.assign(cases=frame.cases.mask(frame.place == "Miami")), "'cases' has NaN"),
        (lambda frame: frame.to_numpy(), "must be a pandas"),
    ],
)
def test_a_bad_table_is_explained(counties, spoil, message):
    with pytest.raises(ValueError, match=message):
        county_study(spoil(counties), FEATURES, "cases", methods=POOLED)


def test_leaks_are_refused(counties):
    with pytest.raises(ValueError, match="must be unseen"):
        county_study(counties, FEATURES, "cases", new=["Seattle"])
    with pytest.raises(ValueError, match="among the predictors"):
        county_study(counties, [*FEATURES, "cases"], "cases")
