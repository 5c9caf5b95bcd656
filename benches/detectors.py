#!/usr/bin/env python3
"""Prints a Markdown table of every detector's AUPRC and AUROC on labelled tables.

usage: detectors.py BINARY TABLE...
"""

import csv
import subprocess
import sys
from pathlib import Path
from statistics import fmean

# AUPRC and AUROC, by detector.
Figures = dict[str, tuple[float, float]]


def evaluate(binary: str, table: Path) -> Figures:
    done = subprocess.run([binary, "evaluate", table, "--csv"], capture_output=True, check=True)
    rows = csv.DictReader(done.stdout.decode().split("\n\n")[0].splitlines())
    return {row["detector"]: (float(row["AUPRC"]), float(row["AUROC"])) for row in rows}


def main(binary: str, *tables: str) -> None:
    results = {Path(table).name.split(".")[0]: evaluate(binary, Path(table)) for table in tables}
    detectors = list(next(iter(results.values())))

    def mean(detector: str, figure: int) -> float:
        return fmean(figures[detector][figure] for figures in results.values())

    results["**mean**"] = {name: (mean(name, 0), mean(name, 1)) for name in detectors}
    print(f"| Set | {' | '.join(detectors)} |\n|---|{'---|' * len(detectors)}")
    for name, figures in results.items():
        cells = (f"{pr:.2f}<br>{roc:.2f}" for pr, roc in figures.values())
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    if len(sys.argv) < 3:
        raise SystemExit(__doc__)
    main(*sys.argv[1:])
