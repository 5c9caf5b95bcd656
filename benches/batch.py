"""The forest, `score` and `replay`, each beside its peers."""

import itertools
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from figures import ROOT, Row, best_seconds

# The same sizes as in forest.rs.
ROWS = 10_000
COLD_FORESTS = 2_000

PANDAS_SCORE = """
import sys, pandas
from coniferest.isoforest import IsolationForest
rows = pandas.read_csv(sys.argv[1]).drop(columns="label", errors="ignore").to_numpy("float32")
scores = -IsolationForest(random_seed=0).fit(rows).score_samples(rows)
pandas.DataFrame({"score": scores, "anomaly": (scores > 0.6).astype(int)}).to_csv(sys.stdout, index=False)
"""


def normal(rows: int, features: int) -> Any:
    return np.random.default_rng(1).standard_normal((rows, features), dtype=np.float32)


def own_forest() -> dict[tuple[str, int], dict[str, float]]:
    """The figures of `cargo bench`, by kernel and number of features, fastest kernel first."""
    command = ["cargo", "bench", "--quiet", "--bench", "forest"]
    table = subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [line.strip("| ").split(" | ") for line in table.splitlines()[2:]]
    names = ("fit", "batch", "hot", "cold")
    return {(row[0], int(row[1])): dict(zip(names, map(float, row[2:]))) for row in rows}


def peer_forests() -> dict[str, tuple[Callable[[], Any], str]]:
    """Each peer's forest of 100 trees of 256 samples on one thread, and its method that scores."""
    import isotree
    from coniferest.isoforest import IsolationForest as Coniferest
    from sklearn.ensemble import IsolationForest as Scikit

    classic = {"ntrees": 100, "sample_size": 256, "ndim": 1, "missing_action": "fail"}
    return {
        "coniferest": (partial(Coniferest, n_jobs=1), "score_samples"),
        "isotree": (partial(isotree.IsolationForest, nthreads=1, **classic), "predict"),
        "scikit-learn": (Scikit, "score_samples"),
    }


def fit_anew(make: Callable[[], Any], data: Any) -> Any:
    return make().fit(data)


def forest() -> list[Row]:
    own, peers, rows = own_forest(), peer_forests(), []
    kernels = [kernel for kernel, features in own if features == 8]
    for features, (peer, (make, _)) in itertools.product((8, 64), peers.items()):
        theirs = 1e6 * best_seconds(partial(fit_anew, make, normal(ROWS, features)))
        ours = own[kernels[0], features]["fit"]
        rows.append(Row(f"Forest fit, {features} features", "µs", ours, peer, theirs))
    data = normal(ROWS, 8)
    for peer, (make, method) in peers.items():
        theirs = 1e6 * best_seconds(partial(getattr(fit_anew(make, data), method), data)) / ROWS
        for kernel in kernels if peer == "coniferest" else kernels[:1]:
            ours = own[kernel, 8]["batch"]
            rows.append(Row(f"Batch scoring, a row, {kernel}", "µs", ours, peer, theirs))
    evaluators = [fit_anew(peers["coniferest"][0], data).evaluator for _ in range(COLD_FORESTS)]
    calls = [evaluator.core_forest.calc_paths_sum for evaluator in evaluators]
    size, singles = evaluators[0].batch_size, np.split(data, ROWS)

    def in_turn(calls: list[Any]) -> None:
        for row, call in zip(singles, itertools.cycle(calls)):
            call(row, batch_size=size)

    cases = (("hot", "one forest", calls[:1]), ("cold", f"{COLD_FORESTS:,} forests in turn", calls))
    for figure, name, some in cases:
        theirs = 1e6 * best_seconds(partial(in_turn, some)) / ROWS
        ours = own[kernels[0], 8][figure]
        rows.append(Row(f"One row, {name}", "µs", ours, "coniferest's native core", theirs))
    return rows


def integer_table(folder: Path) -> Path:
    """286,048 rows of 10 skewed whole numbers: the size and kind of the forest cover set."""
    path, scales = folder / "table.csv", np.geomspace(10, 3_000, 10)
    values = np.random.default_rng(2).gamma(3, scales / 3, (286_048, 10))
    np.savetxt(path, values, "%d", ",", header=",".join(f"x{n}" for n in range(10)), comments="")
    return path


def process_seconds(*command: object) -> float:
    words = [str(word) for word in command]
    quiet = subprocess.DEVNULL
    return best_seconds(lambda: subprocess.run(words, stdout=quiet, stderr=quiet, check=True))


def score(binary: Path, table: Path) -> list[Row]:
    ours = 1e3 * process_seconds(binary, "score", table)
    theirs = 1e3 * process_seconds(sys.executable, "-c", PANDAS_SCORE, table)
    path = f"`score`, {table.stat().st_size / 1e6:.0f} MB of CSV, whole process"
    return [Row(path, "ms", ours, "pandas with coniferest", theirs)]


def replay(binary: Path, folder: Path) -> list[Row]:
    """Ours is the whole process, CSV in and out; the peer only scores and learns rows in memory."""
    import krcf

    count, path = 100_000, folder / "readings.csv"
    values = np.round(50 + normal(count, 8).astype(float), 3)
    header = ",".join(["timestamp", *(f"tag{n}" for n in range(8))])
    table = np.column_stack([1_700_000_000 + np.arange(count), values])
    np.savetxt(path, table, ["%d"] + ["%.3f"] * 8, ",", header=header, comments="")
    ours = 1e6 * process_seconds(binary, "replay", path) / count
    readings = values.tolist()

    def random_cut_forest() -> None:
        model = krcf.RandomCutForest({"dimensions": 8, "shingle_size": 1, "random_seed": 1})
        for reading in readings:
            model.score(reading)
            model.update(reading)

    theirs = 1e6 * best_seconds(random_cut_forest, rounds=1) / count
    return [Row("`replay`, a reading of 8 tags", "µs", ours, "krcf", theirs)]
