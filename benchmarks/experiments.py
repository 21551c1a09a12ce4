"""The experiments of Du and Xiang at the paper's sizes, our own beside them, and every method on the real tasks.

    make experiments              # prints every table, and stores what the docs show in benchmarks/results/experiments
    make experiments DATASETS=5   # a short run, which stores nothing

`--backend dask` spreads the data sets over a local Dask cluster in place of joblib's processes.
"""

import argparse
import json
import os
import platform
import time
from contextlib import ExitStack
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import tasks

from imp_nb.experiments import checks, figures, paper
from imp_nb.experiments.compare import compare
from imp_nb.parallel import spread

RESULTS = Path(__file__).parent / "results" / "experiments"


def show(title, table):
    print(f"\n{title}\n{table.to_string(float_format='{:.3g}'.format)}", flush=True)


def sweep(experiment, datasets, name, values, **settings):
    return pd.concat(paper.repeat(experiment, datasets, **settings, **{name: value}) for value in values)


def the_papers(size):
    results = {}
    for design, figure, count in [("7-A1", 6, 500), ("7-A2", 7, 500), ("7-A3", 9, 500), ("7-B", 10, 100)]:
        results[design] = paper.repeat(paper.prediction_errors, size(count), design=design)
        show(f"{design} (Figure {figure}): {size(count)} data sets", figures.error_table(results[design]))
    changes = (0.0, 0.2, 0.4, 0.6, 0.8, 1.0)
    results["7-C"] = sweep(paper.prediction_errors, size(500), "child_change", changes, design="7-C")
    show(f"7-C (Figure 11): {size(500)} data sets for each λ", figures.robustness_table(results["7-C"]))

    for number, design, generators in [(1, "7-A2", ["text", "program"]), (2, "7-A3", paper.GENERATORS)]:
        results[f"table-{number}"] = shares = sweep(
            paper.conditions_met, size(500), "generator", generators, design=design
        )
        show(f"Table {number} ({design})", figures.conditions_table(shares, design))

    by_error = results["7-A3"].sort_values("IMP")
    results["figure-8"] = points = paper.tuple_errors(int(by_error.seed.iloc[len(by_error) // 2]))
    show("Figure 8: median MSE of tuples, on the median data set of 7-A3", points.groupby("selected").median())
    return results


def our_own(size):
    certified = paper.repeat(checks.certificates, size(1000))
    show("Certified tuples against population moments", checks.certificate_table(certified))
    guided = sweep(checks.guided_risk, size(100), "n_rows", (100, 300, 1000, 3000, 10_000, 30_000))
    if "auto" in guided:
        show(
            "Hidden confounder: median risk ÷ least certified risk",
            guided.groupby("n_rows").median().drop(columns="seed"),
        )
    changes = sweep(checks.changes_found, size(200), "setting", checks.SETTINGS)
    show("What changed?", checks.changes_table(changes))
    return {"certificates": certified, "guided": guided, "changes": changes}


def task_errors(name, train, new):
    errors = compare(train, new)
    return pd.Series(np.average(errors, axis=0, weights=new[2].value_counts()[errors.index]), errors.columns, name=name)


def real_data(size):
    if not tasks.SHARED.is_dir():
        print("\nThe real tasks are skipped: they need the tables in ../shared.")
        return {}
    listed = [(task.name, task.train, task.new) for task in tasks.tasks("environments")[: size(None)]]
    errors = pd.DataFrame(list(spread(task_errors, listed, progress="Real tasks"))).rename_axis("task")
    show("Real tasks, in place of 7-D: MSE ÷ that of OLS", figures.ratio_table(errors))
    return {"real-tasks": errors.reset_index()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--datasets", type=int, help="run this many data sets of each experiment, and store nothing")
    parser.add_argument("--backend", default="loky", choices=["loky", "threading", "dask"])
    arguments = parser.parse_args()
    if arguments.datasets is not None and arguments.datasets < 1:
        parser.error("--datasets must be at least 1")

    def size(full):
        return arguments.datasets or full

    start = time.perf_counter()
    with ExitStack() as stack:
        if arguments.backend == "dask":
            from dask.distributed import Client

            stack.enter_context(Client(threads_per_worker=1, dashboard_address="127.0.0.1:0"))
        stack.enter_context(joblib.parallel_config(backend=arguments.backend))
        results = the_papers(size) | our_own(size) | real_data(size)
    seconds = round(time.perf_counter() - start)
    print(f"\nFinished in {seconds} s.")

    if arguments.datasets is None:
        RESULTS.mkdir(parents=True, exist_ok=True)
        for name, table in results.items():
            compression = {"method": "gzip", "mtime": 0}
            table.to_csv(RESULTS / f"{name}.csv.gz", index=False, float_format="%.6g", compression=compression)
        machine = {"seconds": seconds, "cores": os.cpu_count(), "machine": platform.machine()}
        (RESULTS / "run.json").write_text(json.dumps(machine) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
