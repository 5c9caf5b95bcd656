#!/usr/bin/env python3
"""Measures isowatch beside its peers in one run, and prints a Markdown table.

    pip install -r benches/requirements.txt    # and have mosquitto on the PATH
    benches/compare.py

It takes about three minutes once the release build is there. Run it on an idle Linux machine.
"""

import argparse
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

import batch
import live
from figures import ROOT, Row

PARTS = ("forest", "score", "replay", "service")


def processor() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def measure(part: str, binary: Path, folder: Path, table: Path | None) -> list[Row]:
    print(f"measuring: {part}", file=sys.stderr)
    if part == "forest":
        return batch.forest()
    if part == "score":
        return batch.score(binary, table or batch.integer_table(folder))
    if part == "replay":
        return batch.replay(binary, folder)
    return live.service(binary, folder)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--table", type=Path, help="a plain CSV for `score` [default: generated]")
    parser.add_argument("--binary", type=Path, help="the binary to time [default: build it]")
    args = parser.parse_args()
    if not args.binary:
        subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    binary = args.binary or ROOT / "target/release/isowatch"
    print(f"{processor()}, {os.cpu_count()} cores\n")
    print("| Path | isowatch | Peer | Peer's figure | Peer ÷ isowatch |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for part in args.only:
            for row in measure(part, binary, Path(folder), args.table):
                print(row.markdown(), flush=True)


if __name__ == "__main__":
    main()
