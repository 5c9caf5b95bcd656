#!/usr/bin/env python3
"""Times the page on a large fleet and over a long period. Needs mosquitto on the PATH."""

import argparse
import json
import statistics
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

from durability import Fleet, service
from live import free_port, metric, mosquitto, running, until

DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))
WARMUP, DAY = 40, 86_400


def show(http: int, paths: list[str]) -> None:
    for path in paths:
        took = []
        for _ in range(9):
            began = time.perf_counter()
            size = len(DIRECT.open(f"http://127.0.0.1:{http}/{path}").read())
            took.append(1e3 * (time.perf_counter() - began))
        print(f"{statistics.median(took):6.0f} ms, at most {max(took):4.0f}, {size // 1000:5} KB  /{path}")


def fleet(broker: int, http: int) -> None:
    """10,000 assets of 8 tags, each of which has crossed a hard limit ten times."""
    plant = Fleet(broker, http, 10_000, 8)
    healthy, second = plant.tags, 0
    beyond = [b'"tag0":54.6,' + tags.split(b",", 1)[1] for tags in healthy]
    # Readings are an hour apart, so that a few calm ones clear an alarm.
    for tags in [healthy] * WARMUP + ([beyond] + [healthy] * 7) * 10:
        plant.tags, second = tags, second + 3_600
        plant.send(range(second, second + 1))
    print(json.load(DIRECT.open(f"http://127.0.0.1:{http}/api/inbox"))["alarms"], "alarms to review")
    time.sleep(10)
    show(http, ["api/siblings", "", "api/assets", "inbox", "inbox?search=pump77", "api/inbox"])
    show(http, ["health", "alarm?asset=plant/pump7&id=3", "asset?name=plant/pump7"])


def year(broker: int, http: int) -> None:
    """A year of a 50-tag asset at a reading a minute, with every reading still in the archive."""
    plant = Fleet(broker, http, 1, 50)
    for day in range(365):
        plant.send(range(day * DAY, (day + 1) * DAY, 60))
    time.sleep(5)
    pages = [f"asset?name=plant/pump0&from={period}" for period in ("365d", "30d", "1d", "all")]
    show(http, [*pages, "api/readings?asset=plant/pump0"])


def main() -> None:
    cases: dict[str, Callable[[int, int], None]] = {"fleet": fleet, "year": year}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help="fleet or year [default: both]")
    parser.add_argument("--binary", type=Path, default=Path("target/release/isowatch"))
    args = parser.parse_args()
    for name in args.cases or cases:
        print(cases[name].__doc__)
        with tempfile.TemporaryDirectory() as scratch, mosquitto(Path(scratch)) as broker:
            http, settings = free_port(), Path(scratch, "isowatch.toml")
            settings.write_text('[[detection.tag]]\nname = "tag0"\nmax = 54.5\n')
            state = Path(scratch, "state")
            command = service(args.binary, state, broker, http, f"detection.warmup={WARMUP}")
            with running(*command, f"--config={settings}"):
                until("the service", lambda: metric(http, "broker_connected"))  # noqa: B023
                cases[name](broker, http)


if __name__ == "__main__":
    main()
