"""Speed and reach of PathModel.identify: python benchmarks/identification.py [speed] [large] [reach] [reference]

R's SEMID is timed in the same run if Rscript finds it. Each part is stored in benchmarks/results/identification.
"""

import io
import shutil
import subprocess
import sys
import time
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))
from imp_nb import PathModel
from tests.sem.support import corpus, random_edges

SHARED = ROOT.parent / "shared"
RESULTS = ROOT / "benchmarks" / "results" / "identification"
SEMID = """
suppressMessages(library(SEMID))
edges <- read.csv(file("stdin"))
L <- O <- matrix(0, {size}, {size})
L[as.matrix(edges[edges$kind == "directed", 1:2]) + 1] <- 1
O[as.matrix(edges[edges$kind == "bidirected", 1:2]) + 1] <- 1
for (name in c("htcID", "edgewiseID")) {{
  for (warm in 1:2) get(name)(MixedGraph(matrix(c(0, 0, 1, 0), 2), matrix(0, 2, 2)))
  graph <- MixedGraph(L, O + t(O))
  seconds <- system.time(found <- get(name)(graph))[["user.self"]]
  cat(name, seconds, length(unlist(found$solvedParents)), "\\n")
}}
"""


def timed(job):
    start = time.process_time()
    return job(), time.process_time() - start


def semid(size, directed, bidirected):
    """CPU seconds and edges found for htcID and edgewiseID; nothing if SEMID is not installed."""
    if not shutil.which("Rscript"):
        return {}
    rows = [(*edge, "directed") for edge in directed] + [(*edge, "bidirected") for edge in bidirected]
    table = pd.DataFrame(rows, columns=["one", "other", "kind"]).to_csv(index=False)
    run = subprocess.run(["Rscript", "-e", SEMID.format(size=size)], input=table, capture_output=True, text=True)
    if run.returncode:
        print("SEMID did not run:", run.stderr.strip().splitlines()[0], file=sys.stderr)
        return {}
    found = pd.read_csv(io.StringIO(run.stdout), sep=r"\s+", names=["name", "seconds", "edges"], index_col="name")
    return {f"{name} {column}": found.loc[name, column] for name in found.index for column in found}


def speed():
    """Beside SEMID, on 2n arrows and n bidirected edges; "confounded" adds one beside a quarter of the arrows."""
    graphs = []
    for size, name in [(10, "random"), (50, "random"), (200, "random"), (200, "confounded")]:
        directed, bidirected = random_edges(np.random.default_rng(size), size, 2 * size, size)
        graphs.append((name, size, directed, list({*bidirected, *directed[: size // 2 * (name == "confounded")]})))
    if SHARED.is_dir():
        *_, largest = corpus(SHARED, "large-graphs.jsonl.gz")
        graphs.append(("reference", largest["n"], sorted(largest["directed"]), sorted(largest["bidirected"])))
    for name, size, directed, bidirected in graphs:
        runs = [timed(lambda graph=(directed, bidirected, range(size)): PathModel(*graph).identify()) for _ in range(5)]
        ours = {"seconds": np.median([seconds for _, seconds in runs]), "edges": len(runs[0][0].identified)}
        yield {"graph": name, "nodes": size, **ours, **semid(size, directed, bidirected)}


def large():
    """Diagrams that are large, or that make a search over subsets explode."""
    rng = np.random.default_rng(0)
    (arrows, arcs), (looping, _) = random_edges(rng, 1000, 2000, 1000), random_edges(rng, 1000, 2000, 0, cyclic=True)
    causes = [(cause, "y") for cause in range(30)]
    dense = random_edges(rng, 60, 180, 900)
    models = {
        "1,000 nodes": (arrows, arcs),
        "1,000 nodes, a quarter of the arrows confounded": (arrows, arcs + arrows[:500]),
        "1,000 nodes, cyclic, three quarters confounded": (looping, arcs + looping[:1500]),
        "30 confounded parents, 15 instruments": (causes + [(f"z{cause}", cause) for cause in range(15)], causes),
        "one component of 60 nodes, 180 arrows": (dense[0], dense[1] + dense[0][:150]),
        "60 nodes, all 1,770 arrows, one component": (
            list(combinations(range(60), 2)),
            [(n, n + 1) for n in range(59)],
        ),
        "a chain of 60": ([(node, node + 1) for node in range(59)], []),
        "a cycle of 60": ([(node, (node + 1) % 60) for node in range(60)], []),
    }
    models = {name: PathModel(*edges) for name, edges in models.items()}
    for size in (200, 1000):
        edges = random_edges(rng, size, 2 * size, size // 4)
        models[f"{size:,} nodes, a tenth of them latent"] = PathModel(*edges, range(size), latent=range(size // 10))
    for name, model in models.items():
        found, seconds = timed(model.identify)
        constraints, more = timed(model.constraints)
        counts = {
            verdict: len(getattr(found, verdict))
            for verdict in ("identified", "ambiguous", "unidentified", "undecided")
        }
        listed = {"constraints": len(constraints), "df": model.degrees_of_freedom, "constraints seconds": more}
        yield {"diagram": name, "seconds": seconds, **counts, **listed}

    script = "from imp_nb import PathModel; PathModel.from_dagitty('a -> b -> c -> a').identify()"
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], check=True)
    yield {"diagram": "a 3-cycle, with Python's start, imports and parsing", "seconds": time.perf_counter() - start}


def reach():
    """How often the default budget runs out on fresh random graphs. The last shapes are chosen to make it."""
    shapes = [(12, 26, 28, False, 1000), (12, 30, 30, False, 1000), (20, 70, 100, False, 200)]
    shapes += [(8, 14, 12, True, 1000), (12, 26, 28, True, 1000), (20, 60, 80, True, 50)]
    shapes += [(10, 25, 18, True, 10), (12, 40, 10, True, 5)]
    for size, arrows, arcs, cyclic, count in shapes:
        rng = np.random.default_rng([7, size, arrows])
        runs = [
            timed(PathModel(*random_edges(rng, size, arrows, arcs, cyclic), range(size)).identify) for _ in range(count)
        ]
        seconds = [seconds for _, seconds in runs]
        shape = {"nodes": size, "arrows": arrows, "bidirected": arcs, "cyclic": cyclic, "graphs": count}
        undecided = sum(bool(found.undecided) for found, _ in runs)
        yield {
            **shape,
            "with undecided edges": undecided,
            "median seconds": np.median(seconds),
            "longest": max(seconds),
        }


def reference():
    """Edges found on the reference graphs, whose truth comes from Gröbner bases in Singular."""
    if not SHARED.is_dir():
        print("Skipped: needs the reference material in ../shared", file=sys.stderr)
        return
    for graph in corpus(SHARED, "random-graphs.jsonl.gz"):
        model = graph["model"]
        found, seconds = timed(model.identify)
        yield {
            "graphs": "acyclic" if graph["acyclic"] else "cyclic",
            "identifiable edges": len(graph["unique"]),
            "SEMID htcID": len(graph["semid_htc"]),
            "SEMID edgewiseID": len(graph["semid_edgewise"]),
            **{method: len(model.identify(method).identified) for method in ("htc", "ghtc", "recursive", "auto")},
            "wrong verdicts": len(
                found.identified ^ graph["unique"] | found.unidentified ^ graph["directed"] - graph["finite"]
            ),
            "undecided edges": len(found.undecided),
            "degrees of freedom": graph["codim"],
            "constraints": len(model.constraints()),
            "seconds": seconds,
        }


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, large, reach, reference)}
    RESULTS.mkdir(parents=True, exist_ok=True)
    for name in sys.argv[1:] or parts:
        table = pd.DataFrame(parts[name]())
        if not table.empty:
            table = table.groupby("graphs", as_index=False).sum() if name == "reference" else table
            table.to_csv(RESULTS / f"{name}.csv", index=False, float_format="%.6g")
            print(table.to_string(index=False), end="\n\n", flush=True)
