"""How often the alerts on score drift, staleness and wear would fire on recorded plants.

usage: alerts.py BINARY LOG.csv.gz...

Each log has a first column of Unix seconds. It is sent to the service, whose metrics are read after
every six hours of the log's time. The first two weeks are left out.
"""

import csv
import gzip
import json
import math
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from itertools import groupby

import numpy as np
import wire
from live import free_port, running, until

HOUR, DAY = 3_600, 86_400
STEP, YOUTH = 6 * HOUR, 14 * DAY
LIMITS: dict[str, list[float]] = {
    "score_drift": [0.1, 0.15, 0.2],
    "model_staleness": [2, 5],
    "wear": [1, 2, 4],
}
LASTING = [0, DAY, 3 * DAY]

Scrape = dict[str, float]


def scrape(port: int) -> Scrape:
    with closing(HTTPConnection("127.0.0.1", port)) as connection:
        connection.request("GET", "/metrics")
        lines = connection.getresponse().read().decode().splitlines()
    series = (line.rsplit(" ", 1) for line in lines if line.startswith("isowatch_"))
    return {name.split("{")[0].removeprefix("isowatch_"): float(value) for name, value in series}


def readings(path: str) -> Iterator[dict[str, float]]:
    with gzip.open(path, "rt") as file:
        for row in csv.DictReader(file):
            values = {tag: float(text) for tag, text in row.items() if text}
            yield {tag: value for tag, value in values.items() if math.isfinite(value)}


def watch(binary: str, path: str) -> list[Scrape]:
    """The metrics after each step of a log, from the end of its youth."""
    broker, http, scrapes = free_port(), free_port(), []
    with tempfile.TemporaryDirectory() as state:
        settings = ["--set", f"embedded_broker.listen=127.0.0.1:{broker}", "--state", state]
        with running(binary, "run", "--listen", f"127.0.0.1:{http}", *settings):
            until("its broker", lambda: scrape(http)["broker_connected"])
            link = wire.Link(broker, b"plant", b"none")
            for _, step in groupby(readings(path), lambda reading: reading["time"] // STEP):
                payloads = [json.dumps(reading).encode() for reading in step]
                for number, payload in enumerate(payloads, 1):
                    link.socket.sendall(wire.publish(b"plant/machine", payload, number))
                # The service's own broker confirms a reading once it is scored.
                while len(link.confirmed) < len(payloads):
                    list(link.receive())
                link.confirmed.clear()
                scrapes.append(scrape(http))
    return [metrics for metrics in scrapes[YOUTH // STEP :] if "wear" in metrics]


def firings(values: list[float], limit: float, lasting: int) -> int:
    spells = groupby(values, lambda value: value > limit)
    return sum(above and len(list(spell)) > lasting // STEP for above, spell in spells)


def main(binary: str, paths: list[str]) -> None:
    logs = [watch(binary, path) for path in paths]
    months = sum(map(len, logs)) * STEP / (30 * DAY)
    print(f"{len(logs)} logs, {months:.0f} months")
    for metric, limits in LIMITS.items():
        series = [[metrics[metric] for metrics in log] for log in logs]
        pooled = np.concatenate(series)
        median, high, most = np.median(pooled), np.percentile(pooled, 99), pooled.max()
        print(f"{metric}: median {median:.3f}, 99th percentile {high:.3f}, most {most:.3f}")
        for limit in limits:
            for lasting in LASTING:
                counts = [firings(values, limit, lasting) for values in series]
                rate = sum(counts) / months
                print(f"  above {limit} for {lasting // HOUR} h: {rate:.2f} a month {counts}")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    main(sys.argv[1], sys.argv[2:])
