"""Time-ordered prediction tasks on the tables in ../shared: train on the earlier rows, predict the later ones.

The default estimator was designed on MAIN and DEVELOPMENT. VALIDATION judged a first design, and then helped to
choose the look-alike correction. HELD_OUT was fixed before that, and was run only to judge the finished design.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

TABLES = Path(__file__).resolve().parents[2] / "shared/data/environments"

TURBINE = ["AT", "AP", "AH", "AFDP", "GTEP", "TIT", "TAT", "TEY", "CDP"]
SENSORS = ["PT08.S1(CO)", "PT08.S2(NMHC)", "PT08.S3(NOx)", "PT08.S4(NO2)", "PT08.S5(O3)", "T", "RH", "AH"]
COLUMNS = {
    "flights": ["air_time", "distance", "gate_to_gate", "hour"],
    "gas_turbine": TURBINE,
    "gas_sensors": SENSORS,
    "beijing_air": ["PM2.5", "PM10", "SO2", "NO2", "CO", "O3", "TEMP", "DEWP", "WSPM"],
    "bike_sharing": ["registered", "casual", "temp", "hum", "windspeed", "workingday", "weathersit"],
    "weather": ["temp", "dewp", "humid", "wind_speed", "pressure", "visib"],
}


class Task(NamedTuple):
    """The rows from `start` to `split` train and those up to `stop` are new, as fractions of the table's time span."""

    table: str
    response: str
    start: float = 0.0
    split: float = 0.5
    stop: float = 1.0
    station: str | None = None

    def __str__(self):
        return f"{self.station or self.table} {self.response} {self.start:g}-{self.split:g}-{self.stop:g}"


# The responses of the shared tasks.json.
MAIN = [
    Task("flights", "air_time", 0.25, 0.75),
    Task("gas_turbine", "NOX", split=0.6),
    Task("gas_turbine", "CO", split=0.6),
    Task("gas_turbine", "TEY", split=0.6),
    Task("gas_sensors", "CO(GT)"),
    Task("gas_sensors", "NO2(GT)"),
    Task("beijing_air", "PM2.5"),
    Task("beijing_air", "NO2"),
    Task("bike_sharing", "registered"),
]
DEVELOPMENT = [
    Task("flights", "air_time"),
    Task("flights", "gate_to_gate", 0.25, 0.75),
    Task("gas_turbine", "NOX", split=0.4, stop=0.8),
    Task("gas_turbine", "CDP"),
    Task("gas_turbine", "TAT", split=0.6),
    Task("gas_turbine", "AT"),
    Task("gas_sensors", "NOx(GT)"),
    Task("gas_sensors", "C6H6(GT)"),
    Task("gas_sensors", "CO(GT)", split=0.3),
    Task("gas_sensors", "PT08.S4(NO2)"),
    Task("gas_sensors", "T", split=0.6),
    Task("beijing_air", "SO2"),
    Task("beijing_air", "O3", station="Dongsi"),
    Task("beijing_air", "PM2.5", 0, 0.18, 0.25),
    Task("beijing_air", "TEMP", split=0.7, station="Shunyi"),
    Task("bike_sharing", "casual"),
    Task("bike_sharing", "registered", split=0.75),
    Task("weather", "temp", 0.25, 0.75),
    Task("weather", "pressure"),
]
VALIDATION = [
    Task("flights", "air_time", split=0.67),
    Task("flights", "air_time", split=0.3, stop=0.7),
    Task("flights", "distance"),
    Task("flights", "gate_to_gate", split=0.4),
    Task("gas_turbine", "NOX", split=0.8),
    Task("gas_turbine", "CO", split=0.4),
    Task("gas_turbine", "TEY", 0.2, 0.8),
    Task("gas_turbine", "TIT", split=0.6),
    Task("gas_turbine", "GTEP"),
    Task("gas_turbine", "AFDP", split=0.6),
    Task("gas_turbine", "AH", split=0.7),
    Task("gas_sensors", "CO(GT)", split=0.7),
    Task("gas_sensors", "NO2(GT)", split=0.7),
    Task("gas_sensors", "NO2(GT)", split=0.3),
    Task("gas_sensors", "NOx(GT)", split=0.7),
    Task("gas_sensors", "C6H6(GT)", split=0.3),
    Task("gas_sensors", "PT08.S1(CO)"),
    Task("gas_sensors", "PT08.S3(NOx)", split=0.6),
    Task("gas_sensors", "PT08.S5(O3)"),
    Task("gas_sensors", "RH"),
    Task("beijing_air", "PM10"),
    Task("beijing_air", "CO", split=0.7),
    Task("beijing_air", "O3", split=0.25),
    Task("beijing_air", "PM2.5", split=0.75, station="Tiantan"),
    Task("beijing_air", "NO2", station="Huairou"),
    Task("beijing_air", "SO2", split=0.6, station="Gucheng"),
    Task("beijing_air", "NO2", 0.25, 0.43, 0.5),
    Task("beijing_air", "DEWP", station="Wanliu"),
    Task("bike_sharing", "registered", split=0.35),
    Task("bike_sharing", "casual", split=0.7),
    Task("bike_sharing", "temp"),
    Task("bike_sharing", "hum", split=0.6),
    Task("weather", "humid", 0.25, 0.75),
    Task("weather", "dewp"),
    Task("weather", "visib", split=0.6),
    Task("weather", "wind_speed"),
]
HELD_OUT = [
    Task("flights", "air_time", 0.1, 0.6, 0.95),
    Task("flights", "air_time", split=0.85),
    Task("flights", "gate_to_gate", split=0.6),
    Task("flights", "distance", 0.3, 0.8),
    Task("gas_turbine", "NOX", 0.2, 0.6),
    Task("gas_turbine", "CO", split=0.7),
    Task("gas_turbine", "TEY", split=0.45),
    Task("gas_turbine", "CDP", split=0.7),
    Task("gas_turbine", "AP", split=0.6),
    Task("gas_turbine", "GTEP", 0.2, 0.75),
    Task("gas_sensors", "CO(GT)", 0.1, 0.6),
    Task("gas_sensors", "NO2(GT)", split=0.6),
    Task("gas_sensors", "NOx(GT)", split=0.4),
    Task("gas_sensors", "C6H6(GT)", split=0.65),
    Task("gas_sensors", "PT08.S2(NMHC)"),
    Task("gas_sensors", "AH", split=0.7),
    Task("beijing_air", "PM2.5", split=0.6, station="Changping"),
    Task("beijing_air", "NO2", split=0.7, station="Dingling"),
    Task("beijing_air", "CO", station="Guanyuan"),
    Task("beijing_air", "PM10", split=0.4, station="Nongzhanguan"),
    Task("beijing_air", "O3", split=0.75),
    Task("beijing_air", "SO2", split=0.35),
    Task("beijing_air", "WSPM", station="Aotizhongxin"),
    Task("bike_sharing", "registered", split=0.6),
    Task("bike_sharing", "casual", split=0.4),
    Task("bike_sharing", "windspeed"),
    Task("weather", "temp", split=0.6),
    Task("weather", "humid", split=0.4),
]


@cache
def read(table):
    """The table, with its time order in the column `when`."""
    frame = pd.read_csv(TABLES / f"{table}.csv.gz")
    if table == "gas_turbine":
        when = np.arange(len(frame))
    elif table == "gas_sensors":
        when = frame["hours"]
    elif table == "bike_sharing":
        when = pd.to_datetime(frame["dteday"])
    else:
        parts = ["month", "day", "hour"] if table == "weather" else ["month", "day"]
        when = pd.to_datetime(frame[parts].assign(year=frame.get("year", 2013)))
    return frame.assign(when=when)


def load(task):
    """The training rows and the new rows, each as (X, y, u)."""
    frame = read(task.table)
    if task.station:
        frame = frame[frame["station"] == task.station]
    predictors = [column for column in COLUMNS[task.table] if column != task.response]
    elapsed = (frame["when"] - frame["when"].min()) / (frame["when"].max() - frame["when"].min())
    parts = (
        frame[elapsed.between(task.start, task.split, inclusive="left")],
        frame[elapsed.between(task.split, task.stop)],
    )
    complete = (part.dropna(subset=[*predictors, task.response]) for part in parts)
    return [(part[predictors], part[task.response], part["when"]) for part in complete]
