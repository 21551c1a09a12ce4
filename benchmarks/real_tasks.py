"""Prediction tasks on the real tables in ../shared, in three sets.

`listed` are the 24 tasks of tasks.json. `design` are further tasks that were looked at while the default was designed.
`unseen` were written down before that work and serve only to judge it: each has a split, and most a response, that
the other two sets lack. All three draw on the same tables.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pandas as pd

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "data" / "environments"


class Task(NamedTuple):
    name: str
    file: str
    response: str
    predictors: list
    environment: str
    train: list
    new: list

    def load(self):
        """X, y and labels of the training rows, then of the new rows."""
        rows = table(self.file).dropna(subset=[self.response, *self.predictors])
        parts = (rows[rows[self.environment].isin(labels)] for labels in (self.train, self.new))
        return [(part[self.predictors], part[self.response], part[self.environment]) for part in parts]


@cache
def table(file):
    return pd.read_csv(FOLDER / file)


AIR = ["PM2.5", "PM10", "SO2", "NO2", "CO", "O3", "TEMP", "DEWP", "WSPM"]
BIKES = ["casual", "registered", "temp", "hum", "windspeed", "workingday", "weathersit"]
CELLS = ["praf", "pmek", "plcg", "PIP2", "PIP3", "p44/42", "pakts473", "PKA", "PKC", "P38", "pjnk"]
FLIGHTS = ["air_time", "distance", "gate_to_gate", "hour", "dep_delay"]
GASES = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)", "T", "RH", "AH"]
LIGHT = ["red", "green", "blue", "ir_1", "vis_1", "ir_2", "vis_2", "ir_3", "vis_3"]
TURBINE = ["AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP"]
VOICE = ["test_time", "Jitter(%)", "Shimmer", "NHR", "HNR", "RPDE", "DFA", "PPE"]
WEATHER = ["temp", "dewp", "humid", "wind_speed", "pressure", "visib"]

STATIONS = "Aotizhongxin Changping Dingling Dongsi Guanyuan Gucheng Huairou Nongzhanguan Shunyi Tiantan".split()  # noqa: SIM905
COLOURS = ["red", "green", "blue"]
MID, STRONG = ([f"{colour}_{size}" for colour in COLOURS] for size in ("mid", "strong"))
DIM, DARK = ([f"t_{sensor}_{size}" for sensor in ("ir_1", "vis_2", "ir_3")] for size in ("weak", "strong"))

# table, columns, responses, environment, training labels, new labels
UNSEEN = [
    ("beijing_air", AIR, ["PM10", "O3", "CO"], "season", ["autumn", "winter", "spring"], ["summer"]),
    ("beijing_air", AIR, ["SO2", "CO"], "year", [2013, 2014, 2015], [2016, 2017]),
    ("beijing_air", AIR, ["O3", "PM10"], "station", STATIONS[1::2], STATIONS[::2]),
    ("bike_sharing", BIKES, ["casual", "hum"], "quarter", [1, 2, 3, 4, 5], [6, 7, 8]),
    ("bike_sharing", BIKES, ["registered"], "mnth", [4, 5, 6, 7, 8, 9], [1, 2, 11, 12]),
    ("flights", FLIGHTS, ["gate_to_gate", "air_time"], "month", [1, 2, 3, 10, 11, 12], [6, 7, 8]),
    ("flights", FLIGHTS, ["distance"], "origin", ["EWR", "LGA"], ["JFK"]),
    ("gas_sensors", GASES, ["NOx(GT)", "C6H6(GT)", "PT08.S5(O3)", "RH"], "period", [0, 1, 2, 3, 4], [5, 6, 7, 8]),
    ("gas_turbine", TURBINE, ["AFDP", "CDP", "TAT", "NOX"], "year", [2013, 2014, 2015], [2011, 2012]),
    ("light_tunnel", LIGHT, ["vis_3", "ir_2", "vis_1", "green"], "experiment", ["reference", *MID, *DIM], STRONG + DARK),
    ("parkinsons", VOICE, ["motor_UPDRS", "HNR", "PPE"], "subject#", [*range(1, 43, 2)], [*range(2, 43, 2)]),
    ("sachs", CELLS, ["praf", "PIP3", "PKC", "P38", "pjnk"], "condition_id", [1, 2, 8, 10, 12, 13, 14], [3, 4, 5, 6, 9]),
    ("weather", WEATHER, ["dewp", "pressure", "visib"], "month", [1, 2, 3, 10, 11, 12], [6, 7, 8]),
    ("weather", WEATHER, ["wind_speed", "dewp"], "origin", ["EWR", "LGA"], ["JFK"]),
]  # fmt: skip
DESIGN = [
    ("beijing_air", AIR, ["PM2.5", "NO2", "TEMP", "DEWP"], "month", [1, 2, 3, 4, 5, 6], [7, 8, 9, 10, 11, 12]),
    ("beijing_air", AIR, ["PM2.5", "NO2", "WSPM", "DEWP"], "year", [2015, 2016, 2017], [2013, 2014]),
    ("beijing_air", AIR, ["PM2.5", "NO2", "TEMP", "WSPM"], "season", ["winter", "summer"], ["spring", "autumn"]),
    ("beijing_air", AIR, ["PM2.5", "NO2", "WSPM", "SO2"], "station", STATIONS[6:], STATIONS[:6]),
    ("bike_sharing", BIKES, ["registered", "temp", "windspeed"], "quarter", [5, 6, 7, 8], [1, 2, 3, 4]),
    ("bike_sharing", BIKES, ["registered", "temp", "casual"], "season", [1, 2, 4], [3]),
    ("bike_sharing", BIKES[:5], ["registered", "temp"], "weekday", [1, 2, 3, 4, 6], [0, 5]),
    ("flights", FLIGHTS, ["air_time", "dep_delay"], "origin", ["JFK", "LGA"], ["EWR"]),
    ("flights", FLIGHTS, ["distance", "air_time"], "month", [1, 2, 3, 4, 5], [7, 8, 9, 12]),
    ("gas_sensors", GASES, ["CO(GT)", "NO2(GT)", "T", "AH", *GASES[:4]], "period", [4, 5, 6, 7, 8], [0, 1, 2, 3]),
    ("gas_sensors", GASES, ["CO(GT)", "NO2(GT)", "T", *GASES[:3]], "period", [0, 2, 4, 6], [1, 3, 5, 7]),
    ("gas_turbine", TURBINE, ["CO", "TEY", "AT", "GTEP", "TIT", "AH"], "year", [2011, 2012], [2013, 2014, 2015]),
    ("gas_turbine", TURBINE, ["CO", "TEY", "AP", "GTEP", "TIT"], "year", [2011, 2012, 2014, 2015], [2013]),
    ("light_tunnel", LIGHT, ["red", "blue", "ir_1", "vis_2"], "experiment", ["reference", *MID], STRONG),
    ("light_tunnel", LIGHT, ["red", "blue", "ir_1", "ir_3"], "experiment", ["reference", *MID[:2], *DIM[:2]], [*STRONG, *DARK]),
    ("parkinsons", VOICE, ["total_UPDRS", "Shimmer", "NHR", "RPDE", "DFA"], "subject#", [*range(30, 43)], [*range(1, 30)]),
    ("sachs", CELLS, CELLS[1:4] + CELLS[5:8], "condition_id", [8, 9, 10, 12, 13, 14], [1, 2, 3, 4, 5, 6]),
    ("sachs", CELLS, CELLS[1:4] + CELLS[5:8], "condition_id", [1, 3, 5, 9], [2, 4, 6, 8, 10]),
    ("weather", WEATHER, ["temp", "humid", "wind_speed"], "month", [1, 2, 3, 4, 5], [7, 8, 9, 12]),
    ("weather", WEATHER, ["temp", "humid"], "origin", ["JFK", "LGA"], ["EWR"]),
    ("weather", WEATHER[:1] + WEATHER[2:], ["temp", "humid"], "month", [3, 5, 7, 9, 11], [1, 4, 8, 12]),
]  # fmt: skip


def tasks(which="listed"):
    """The tasks of one set: "listed", "design" or "unseen"."""
    if which == "listed":
        listed = json.loads((FOLDER / "tasks.json").read_text(encoding="utf-8"))
        return [Task(*(task[field] for field in Task._fields)) for task in listed]
    return [
        Task(f"{name} {y} by {split[0]} ({row})", f"{name}.csv.gz", y, [x for x in columns if x != y], *split)
        for row, (name, columns, responses, *split) in enumerate({"design": DESIGN, "unseen": UNSEEN}[which])
        for y in responses
    ]
