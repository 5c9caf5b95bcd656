"""Replays a table through the binary, and holds its verdicts as arrays."""

import csv
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

DAY = 86_400

# Columns by name. `time` is in seconds since 1970.
Table = dict[str, np.ndarray]


@dataclass
class Verdicts:
    """An element for each row of the table."""

    time: np.ndarray
    process: np.ndarray
    sensor: np.ndarray
    drift: np.ndarray
    high: np.ndarray
    call: np.ndarray
    cause: np.ndarray

    @property
    def shown(self) -> np.ndarray:
        return self.process | self.sensor | self.drift

    @property
    def sudden(self) -> np.ndarray:
        """What the short benchmarks count: any alarm but drift, at either priority."""
        return self.process | self.sensor

    def blames(self, tags: list[str]) -> np.ndarray:
        return self.high & np.isin(self.cause, tags)

    def nuisance(self) -> tuple[float, float, float]:
        """After the first two weeks: calls in 30 days, and the shares at high and at any priority.

        A gap in the log counts as three days at most.
        """
        grown = self.time >= self.time[0] + 14 * DAY
        watched = np.diff(self.time[grown]).clip(0, 3 * DAY).sum()
        rate = self.call[grown].sum() / watched * 30 * DAY
        return rate, self.high[grown].mean(), self.shown[grown].mean()


@dataclass
class Product:
    """The binary, with the evidence that it is to do without."""

    binary: Path
    without: tuple[str, ...] = ()

    def replay(self, table: Table, warmup: int | None = None) -> Verdicts:
        names = ", ".join(f'"{name}"' for name in self.without)
        flags = ["--set", f"detection.without=[{names}]", "--time-zone", "UTC"]
        flags += ["--warmup", str(warmup)] if warmup else []
        columns = {**table, "time": table["time"].astype(np.int64)}
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "machine.csv")
            with path.open("w", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(columns)
                writer.writerows(zip(*(column.tolist() for column in columns.values())))
            command = [str(self.binary), "replay", str(path), *flags]
            output = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        header, *rows = csv.reader(output.splitlines())
        out = dict(zip(header, np.array(rows).T))
        process, sensor, drift, call = (
            out[name] == "1" for name in ("alarm", "sensor_fault", "drift", "call")
        )
        high = out["priority"] == "high"
        return Verdicts(table["time"], process, sensor, drift, high, call, out["cause"])


def starts(active: np.ndarray) -> np.ndarray:
    """The rows at which something turns on."""
    return np.flatnonzero(np.diff(active.astype(int), prepend=0) > 0)
