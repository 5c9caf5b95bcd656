"""Detection on public recordings. docs/detection.md names them and says how each is counted."""

import csv
import gzip
import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from verdicts import DAY, Product, Table, Verdicts, starts

PLANTS = (
    "gas_turbine", "heating_a", "heating_b", "steel_works", "wind_turbine", "water_station",
    "gas_sensors", "river_a", "river_b",
)  # fmt: skip
# The faults that are planted, and the days that each lasts.
PLANTED = {"step": 2, "creep": 14, "adrift": 2, "noise": 2}


def load(path: Path, delimiter: str = ",") -> Table:
    """A table whose first column is a time, written out or in seconds."""
    with gzip.open(path, "rt") if path.suffix == ".gz" else path.open() as file:
        header, *rows = csv.reader(file, delimiter=delimiter)
    first, *others = np.array(rows).T
    written = not first[0].isdigit()
    time = np.char.rstrip(first, "Z").astype("datetime64[s]") if written else first
    values = (np.where(column == "", "nan", column).astype(float) for column in others)
    return {"time": time.astype(np.int64), **dict(zip(header[1:], values))}


def is_lively(before: np.ndarray, during: np.ndarray) -> bool:
    """Whether a tag is a working measurement: no counter, setting or gap."""
    if min(len(before), len(during)) < 24 or np.isnan(during).mean() > 0.1:
        return False
    varies = len(np.unique(before)) > 50 and np.nanstd(during) > 0
    return bool(varies and np.mean(np.diff(before) < 0) > 0.1)


def spoil(values: np.ndarray, before: np.ndarray, kind: str, rng: np.random.Generator) -> None:
    """Adds a fault to `values`, sized by the middle 90% of the values `before`."""
    low, high = np.nanpercentile(before, [5, 95])
    size = (high - low) * rng.choice([-1, 1])
    if kind == "step":
        values += size / 2
    elif kind == "creep":
        values += np.linspace(0, size, len(values))
    elif kind == "noise":
        values += rng.normal(0, abs(size) / 4, len(values))
    else:
        values[:] = np.resize(np.roll(before, -rng.integers(len(before))), len(values))


def with_faults(log: Table, seed: list[int]) -> tuple[Table, list[tuple[str, str, slice]]]:
    """A copy with a fault about every six weeks, and each fault's kind, tag and rows."""
    rng, time = np.random.default_rng(seed), log["time"]
    copy = {name: column.copy() for name, column in log.items()}
    faults: list[tuple[str, str, slice]] = []
    begins = time[0] + rng.uniform(21, 51) * DAY
    while begins + 14 * DAY < time[-1]:
        kind = list(PLANTED)[(seed[-1] + len(faults)) % len(PLANTED)]
        ends = begins + PLANTED[kind] * DAY
        earlier, first, end = np.searchsorted(time, [begins - 21 * DAY, begins, ends])
        before, during = slice(earlier, first), slice(first, end)
        tags = [tag for tag, values in log.items() if is_lively(values[before], values[during])]
        if tags:
            tag = tags[rng.integers(len(tags))]
            spoil(copy[tag][during], log[tag][before], kind, rng)
            faults.append((kind, tag, during))
        begins = ends + rng.uniform(30, 45) * DAY if tags else begins + 5 * DAY
    return copy, faults


def planted(
    product: Product, name: str, log: Table, clean: Verdicts, seed: int
) -> Iterator[tuple[str, bool]]:
    """Each fault's kind, and whether its tag was blamed where the clean log's was not."""
    for turn in range(len(PLANTED)):
        table, faults = with_faults(log, [zlib.crc32(name.encode()), seed, turn])
        verdicts = product.replay(table)
        for kind, tag, rows in faults:
            yield kind, bool((verdicts.blames([tag]) & ~clean.blames([tag]))[rows].any())


def bearing(product: Product, path: Path) -> tuple[float, int]:
    """The share of the last day at high priority, and the calls in the first half of the rows."""
    verdicts = product.replay(load(path))
    last_day = verdicts.time > verdicts.time[-1] - DAY
    return verdicts.high[last_day].mean(), int(verdicts.call[: len(last_day) // 2].sum())


def waterworks(product: Product, path: Path) -> tuple[int, int, float]:
    """Events that raised an alarm, all events, and the share of other time in a process alarm."""
    table = load(path)
    event = table.pop("label") == 1
    verdicts = product.replay(table)
    raised = starts(verdicts.sudden)
    spans = list(zip(starts(event), len(event) - starts(event[::-1])[::-1]))
    found = sum(((raised >= first - 3) & (raised < end + 9)).any() for first, end in spans)
    return int(found), len(spans), verdicts.process[~event].mean()


def labelled_rows(
    product: Product, paths: list[Path], delimiter: str, tags: int, warmup: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each row after the warm-ups: whether it is faulty, and whether it is in alarm.

    In each file the label follows the time and so many tags.
    """
    faulty, alarmed = [], []
    for path in paths:
        columns = list(load(path, delimiter).items())
        faulty.append(columns[1 + tags][1][warmup:] == 1)
        alarmed.append(product.replay(dict(columns[: 1 + tags]), warmup).sudden[warmup:])
    return np.concatenate(faulty), np.concatenate(alarmed)


def skab(product: Product, folder: Path) -> tuple[float, float]:
    """F1, and the share of healthy rows in alarm."""
    paths = [path for path in sorted(folder.glob("*/*.csv")) if "free" not in path.parent.name]
    faulty, alarmed = labelled_rows(product, paths, ";", 8, 400)
    return 2 * (faulty & alarmed).sum() / (faulty.sum() + alarmed.sum()), alarmed[~faulty].mean()


def tennessee_eastman(product: Product, folder: Path) -> tuple[float, float]:
    """The shares of faulty and of healthy rows in alarm."""
    faulty, alarmed = labelled_rows(product, sorted(folder.glob("d*.csv")), ",", 52, 500)
    return alarmed[faulty].mean(), alarmed[~faulty].mean()


def nab_worth(position: np.ndarray) -> np.ndarray:
    """NAB's scaled sigmoid, of a detection's distance past a window's end in window lengths."""
    return np.where(position > 3, -1, -np.tanh(2.5 * position))


def nab(product: Product, folder: Path) -> float:
    """The standard profile: 0 for a detector that never fires, and 100 for a perfect one."""
    points, windows = 0.0, 0
    for name, spans in json.loads((folder / "windows.json").read_text()).items():
        table = load(folder / name)
        probation = min(750, len(table["time"]) * 15 // 100)
        raised = starts(product.replay(table, probation).sudden)
        # An alarm outside the windows costs less the closer it follows one.
        worth = np.full(len(raised), -1.0)
        for span in np.array(spans, "datetime64[s]").astype(np.int64).reshape(-1, 2):
            first, last = (int(np.argmax(table["time"] == time)) for time in span)
            after, inside = raised > last, (raised >= first) & (raised <= last)
            worth[after] = nab_worth((raised[after] - last) / (last - first))
            worth[inside] = 0
            earliness = nab_worth((raised[inside] - last - 1) / (last - first + 1))
            if last >= probation:
                points += earliness.max() / nab_worth(np.array(-1)) if inside.any() else -1
            windows += 1
        points += 0.11 * worth.sum()
    return 50 * (points / windows + 1)
