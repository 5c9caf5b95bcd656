#!/usr/bin/env python3
"""Prints the figures of docs/detection.md as Markdown tables. It needs numpy.

    benches/detection.py DATA                the results
    benches/detection.py DATA --ablations    and what each kind of evidence is worth

DATA holds field/, skab/, nab/ and tep/, as docs/detection.md describes.
"""

import argparse
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import machines
import numpy as np
import recordings
from figures import ROOT
from verdicts import Product

ABLATIONS = [
    ("relation",), ("baseline", "scatter"), ("idle", "cycle"), ("activity",), ("step",),
    ("value", "level"), ("time_of_day",), ("forest", "joint"),
]  # fmt: skip

Nuisance = tuple[float, float, float]


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells: str) -> None:
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def in_words(costs: list[Nuisance]) -> list[str]:
    calls, high, shown = np.mean(costs, axis=0)
    return [f"{calls:.2f}", f"{high:.0%}", f"{shown:.0%}"]


def share(found: list[tuple[str, bool]], kind: str | None = None) -> str:
    hits = [hit for own, hit in found if kind in (None, own)]
    return f"{np.mean(hits):.0%} of {len(hits)}"


def real_logs(
    product: Product, data: Path, seed: int
) -> dict[str, tuple[Nuisance, list[tuple[str, bool]]]]:
    """For each log: what it costs as it is, and which planted faults are found."""

    def measure(name: str) -> tuple[Nuisance, list[tuple[str, bool]]]:
        log = recordings.load(data / f"field/{name}.csv.gz")
        clean = product.replay(log)
        return clean.nuisance(), list(recordings.planted(product, name, log, clean, seed))

    with ThreadPoolExecutor() as pool:
        return dict(zip(recordings.PLANTS, pool.map(measure, recordings.PLANTS)))


def simulated(product: Product, seeds: range) -> tuple[list[Nuisance], dict[str, list[bool]]]:
    """What healthy machines cost, and for each fault whether it called in time and stayed shown."""
    costs: list[Nuisance] = []
    found: dict[str, list[bool]] = {}
    for machine in machines.MACHINES:
        for seed in seeds:
            healthy = product.replay(machines.simulate(machine, seed, False)[0])
            table, faults = machines.simulate(machine, seed, True)
            faulty = product.replay(table)
            costs.append(healthy.nuisance())
            for fault in faults:
                blamed = fault.rows() & faulty.blames(fault.tags) & ~healthy.blames(fault.tags)
                first = faulty.time[blamed].min(initial=np.iinfo(np.int64).max)
                later = faulty.shown[fault.rows() & (faulty.time >= first)]
                name = f"{machine.__name__.replace('_', ' ')}: {fault.name}"
                found.setdefault(name, []).append(first <= fault.due() and later.mean() >= 0.8)
    return costs, found


def short_sets(product: Product, data: Path) -> list[str]:
    f1, healthy = recordings.skab(product, data / "skab")
    found, false = recordings.tennessee_eastman(product, data / "tep")
    score = recordings.nab(product, data / "nab")
    return [f"{f1:.3f}, {healthy:.1%}", f"{found:.1%}, {false:.1%}", f"{score:.1f}"]


def results(product: Product, data: Path, seed: int) -> None:
    logs = real_logs(product, data, seed)
    heading("Log", "Calls a month", "At high priority", "In any alarm", "Planted faults found")
    for name, (cost, found) in logs.items():
        row(name, *in_words([cost]), share(found))
    everything = [hit for _, found in logs.values() for hit in found]
    row("All nine", *in_words([cost for cost, _ in logs.values()]), share(everything))
    print("\nBy kind:", ", ".join(f"{kind} {share(everything, kind)}" for kind in recordings.PLANTED))

    for path in sorted(data.glob("field/bearings_*")):
        last_day, early = recordings.bearing(product, path)
        print(f"{path.name}: {last_day:.0%} of the last day at high priority, {early} early calls")
    events, total, other = recordings.waterworks(product, data / "field/waterworks.csv.gz")
    print(f"waterworks: {events} of {total} events, {other:.1%} of other time in a process alarm")

    costs, faults = simulated(product, range(seed, seed + 3))
    heading("Simulated fault", "Called in time and kept in sight")
    for name, hits in faults.items():
        row(name, f"{sum(hits)} of {len(hits)}")
    print("\nHealthy: {} calls a month, {} at high priority, {} in any".format(*in_words(costs)))

    heading("SKAB: F1, false", "Tennessee Eastman: found, false", "NAB")
    row(*short_sets(product, data))


def ablations(binary: Path, data: Path, seed: int) -> None:
    heading(
        "Without", "Real logs: calls", "Planted", "Simulated faults", "SKAB", "Tennessee Eastman", "NAB"
    )
    for without in [(), *ABLATIONS]:
        product = Product(binary, without)
        logs = real_logs(product, data, seed).values()
        faults = np.array(list(simulated(product, range(seed, seed + 1))[1].values()))
        row(
            ", ".join(f"`{name}`" for name in without) or "Nothing",
            in_words([cost for cost, _ in logs])[0],
            share([hit for _, found in logs for hit in found]).split()[0],
            f"{faults.sum()} of {faults.size}",
            *(figures.split(",")[0] for figures in short_sets(product, data)),
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("--ablations", action="store_true")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--binary", type=Path, help="the binary to measure [default: build it]")
    args = parser.parse_args()
    if not args.binary:
        subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    binary = args.binary or ROOT / "target/release/isowatch"
    results(Product(binary), args.data, args.seed)
    if args.ablations:
        ablations(binary, args.data, args.seed)


if __name__ == "__main__":
    main()
