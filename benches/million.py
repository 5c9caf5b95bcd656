#!/usr/bin/env python3
"""Measures one service on a million tags, each read once in ten seconds, in real time.

    benches/million.py [--assets 10000]    # needs numpy and mosquitto

It takes about four minutes, 10 GB of memory and 10 GB of disk under TMPDIR.

The plant is 10,000 assets of 100 related tags. To see them at their full size without running for
hours, 100 assets of different ages learn by `replay`, and their saved state is copied under the
other names.
"""

import argparse
import sqlite3
import struct
import subprocess
import tempfile
import time
import zlib
from contextlib import closing
from pathlib import Path

import numpy as np
import numpy.typing as npt
import wire
from figures import ROOT, digits
from live import cpu_seconds, free_port, metric, mosquitto, resident_kb, running, until

TAGS, INTERVAL, ROUNDS = 100, 10, 9
ORIGINALS = 100
# Their ages in readings, which spread their retraining.
AGES = range(2_000, 2_000 + 5 * ORIGINALS, 5)
END = 1_780_000_000
TICKS_A_SECOND = 10
# The number of the table of learning in the store.
LEARNING = 0

random = np.random.default_rng(4)


def values(rows: int) -> npt.NDArray[np.float64]:
    """Noisy tags that follow five loads."""
    loads = random.uniform(-5, 5, (rows, 5))
    return np.asarray(50 + loads[:, np.arange(TAGS) % 5] + random.standard_normal((rows, TAGS)))


def learn_originals(binary: Path, state: Path) -> None:
    table = state.with_name("history.csv")
    with table.open("w") as file:
        print("timestamp,machine", *(f"tag{tag}" for tag in range(TAGS)), sep=",", file=file)
        for asset, age in enumerate(AGES):
            rows = np.column_stack([END - INTERVAL * np.arange(age)[::-1], values(age)])
            np.savetxt(file, rows, f"%d,plant/{asset}" + ",%.3f" * TAGS)
    replay = [binary, "replay", table, "--state", state, "--set", "archive.enabled=false"]
    quiet = subprocess.DEVNULL
    subprocess.run([str(word) for word in replay], stdout=quiet, stderr=quiet, check=True)
    table.unlink()


def renamed(sealed: bytes, name: str) -> bytes:
    """A stored value under another key, in the envelope of src/state/seal.rs."""
    mark, kind, length = sealed[:4], sealed[12], sealed[13]
    body = bytes([kind, len(name)]) + name.encode() + sealed[14 + length :]
    return mark + struct.pack("<II", zlib.crc32(body), len(body)) + body


def copy_originals(state: Path, assets: int) -> None:
    with closing(sqlite3.connect(state / "state.sqlite", isolation_level=None)) as store:
        query = "SELECT sealed FROM entries WHERE kind = ?"
        originals = [sealed for (sealed,) in store.execute(query, [LEARNING])]
        store.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
        for asset in range(ORIGINALS, assets):
            name = f"plant/{asset}"
            row = [LEARNING, name, renamed(originals[asset % ORIGINALS], name)]
            store.execute("INSERT INTO entries (kind, key, sealed) VALUES (?, ?, ?)", row)
        store.execute("PRAGMA journal_mode = WAL")


def publish(link: wire.Link, assets: int) -> None:
    """Publishes every asset once in each interval at QoS 1, evenly spread."""
    members = b",".join(b'"tag%d":%%.3f' % tag for tag in range(TAGS))
    ticks, start = INTERVAL * TICKS_A_SECOND, time.perf_counter()
    for nth in range(ROUNDS * ticks):
        turn, tick = divmod(nth, ticks)
        stamp = b'{"timestamp":%d,' % (END + INTERVAL * (1 + turn))
        due = range(tick, assets, ticks)
        for asset, row in zip(due, values(len(due)).tolist()):
            payload = stamp + members % tuple(row) + b"}"
            link.socket.sendall(wire.publish(b"plant/%d" % asset, payload, asset % 65_535 + 1))
        list(link.receive())
        time.sleep(max(0, start + (1 + nth) / TICKS_A_SECOND - time.perf_counter()))


def written_bytes(process: subprocess.Popen[bytes]) -> int:
    return int(Path(f"/proc/{process.pid}/io").read_text().split("write_bytes:")[1].split()[0])


def measure(binary: Path, folder: Path, assets: int) -> dict[str, str]:
    state, http = folder / "state", free_port()
    learn_originals(binary, state)
    copy_originals(state, assets)
    flags = ["--topic", "plant/#", "--listen", f"127.0.0.1:{http}", "--state", str(state)]
    flags += ["--set", f"limits.assets={assets}", "--set", "limits.memory=1TB"]
    with mosquitto(folder) as broker:
        began = time.perf_counter()
        with running(binary, "run", "--broker", f"mqtt://127.0.0.1:{broker}", *flags) as process:
            until("the service", lambda: metric(http, "broker_connected"))
            start = time.perf_counter() - began
            time.sleep(1)
            cpu, written, began = cpu_seconds(process), written_bytes(process), time.perf_counter()
            publish(wire.Link(broker, b"plant", b"nothing"), assets)
            sent = time.perf_counter()
            until("the readings", lambda: metric(http, "readings_total") >= ROUNDS * assets)
            behind, seconds = time.perf_counter() - sent, time.perf_counter() - began
            cpu, written = cpu_seconds(process) - cpu, written_bytes(process) - written
            stored = (state / "state.sqlite").stat().st_size
            return {
                "CPU, with retraining, saves and the archive": f"{digits(cpu / seconds)} cores",
                "CPU a reading": f"{digits(1e6 * cpu / (ROUNDS * assets))} µs",
                "Models retrained meanwhile": f"{metric(http, 'training_seconds_count'):.0f}",
                "From the last message until all are scored": f"{digits(behind)} s",
                "Memory": f"{digits(resident_kb(process) * 1024 / 1e9)} GB",
                "The saved learning": f"{digits(stored / 1e9)} GB",
                "Written to the disk": f"{digits(written / seconds / 1e6)} MB a second",
                "A start, which restores all": f"{digits(start)} s",
            }


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--assets", type=int, default=10_000, help=f"at least {ORIGINALS}")
    parser.add_argument("--binary", type=Path, default=ROOT / "target/release/isowatch")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        figures = measure(args.binary, Path(folder), args.assets)
    print(f"| {args.assets * TAGS:,} tags, each once in {INTERVAL} s | Figure |\n|---|---|")
    for name, figure in figures.items():
        print(f"| {name} | {figure} |")


if __name__ == "__main__":
    main()
