#!/usr/bin/env python3
"""Measures the service on many kinds of traffic and on a large fleet, and prints Markdown tables.

    benches/sizing.py [--only traffic fleet]    # needs numpy, mosquitto and openssl

It takes about five minutes once the release build is there, and 3 GB of memory.
"""

import argparse
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import wire
from figures import ROOT, digits
from live import cpu_seconds, free_port, metric, resident_kb, running, until

FLEET, FLEET_WARMUP = 10_000, 300
# Readings of each asset: until its windows are full, and then while the CPU is measured.
WARMUP, MEASURED = 2_500, 1_500
BURST_MESSAGES = 25_000


@dataclass
class Traffic:
    name: str
    assets: int = 200
    tags: int = 8
    qos_1: bool = False
    scores: bool = False
    tls: bool = False
    topic_per_tag: bool = False


TRAFFIC = [
    Traffic("8 tags, QoS 0"),
    Traffic("QoS 1", qos_1=True),
    Traffic("QoS 0, `--publish-scores`", scores=True),
    Traffic("QoS 1, `--publish-scores`", qos_1=True, scores=True),
    Traffic("QoS 0, TLS", tls=True),
    Traffic("QoS 0, a topic per tag", assets=50, topic_per_tag=True),
    Traffic("1 tag", tags=1),
    Traffic("64 tags", assets=50, tags=64),
    Traffic("500 tags", assets=10, tags=500),
]


class Rig:
    """A broker set as the documentation advises, and a plant that publishes noise to it."""

    def __init__(self, binary: Path, folder: Path, traffic: Traffic, ports: list[int]) -> None:
        self.folder, self.traffic, self.http = folder, traffic, free_port()
        url = f"mqtts://127.0.0.1:{ports[1]}" if traffic.tls else f"mqtt://127.0.0.1:{ports[0]}"
        self.command = [binary, "run", "--broker", url, "--topic", "plant/#"]
        self.command += ["--listen", f"127.0.0.1:{self.http}", "--state", str(folder / "state")]
        self.command += ["--publish-scores"] * traffic.scores
        self.command += ["--set", f"broker.ca_file={folder}/cert.pem"] * traffic.tls
        self.link, self.alarms = wire.Link(ports[0], b"plant", b"isowatch/alarm/#"), set[bytes]()
        threading.Thread(target=self.listen, daemon=True).start()
        self.second, self.random = 0, np.random.default_rng(3)
        rows = 50 + self.random.standard_normal((400_000 // traffic.tags, traffic.tags))
        cells = [[b'"tag%d":%.3f' % cell for cell in enumerate(row)] for row in rows]
        self.rows = [b",".join(row) for row in cells]

    def listen(self) -> None:
        with suppress(OSError):
            while True:
                self.alarms.update(topic for topic, _ in self.link.receive())

    def messages(self, seconds: int, fault: bool) -> Iterator[tuple[bytes, bytes]]:
        for _ in range(seconds):
            self.second += 1
            stamp = b'{"timestamp":%d,' % (1_780_000_000 + self.second)
            picks = self.random.integers(len(self.rows), size=self.traffic.assets).tolist()
            for asset, pick in enumerate(picks):
                topic, row = b"plant/pump%d" % asset, self.rows[pick]
                if self.traffic.topic_per_tag:
                    for tag, cell in enumerate(row.split(b",")):
                        yield b"%s/tag%d" % (topic, tag), b'%s"value":%s}' % (stamp, cell[7:])
                else:
                    yield topic, stamp + (row.replace(b":", b":1", 1) if fault else row) + b"}"

    def packets(self, seconds: int, fault: bool = False) -> bytes:
        return b"".join(
            wire.publish(topic, payload, nth % 65_535 + 1 if self.traffic.qos_1 else None)
            for nth, (topic, payload) in enumerate(self.messages(seconds, fault))
        )

    def send(self, packets: bytes) -> None:
        """Publishes, and waits until all but each asset's unfinished reading is scored."""
        self.link.socket.sendall(packets)
        due = (self.second - self.traffic.topic_per_tag) * self.traffic.assets
        until("a burst to be read", lambda: metric(self.http, "readings_total") >= due)
        if self.traffic.scores:
            until("its scores", lambda: metric(self.http, "messages_published_total") >= due)

    def feed(self, seconds: int) -> None:
        messages = self.traffic.assets * (self.traffic.tags if self.traffic.topic_per_tag else 1)
        burst = max(1, BURST_MESSAGES // messages)
        for first in range(0, seconds, burst):
            self.send(self.packets(min(burst, seconds - first)))

    @contextmanager
    def service(self, *flags: str) -> Iterator[subprocess.Popen[bytes]]:
        with running(*self.command, *flags) as process:
            until("the service", lambda: metric(self.http, "broker_connected"))
            yield process


@contextmanager
def rigged(binary: Path, traffic: Traffic) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory() as name:
        folder, ports = Path(name), [free_port(), free_port()]
        certify = (
            "openssl req -x509 -newkey ed25519 -nodes -keyout key.pem -out cert.pem -subj /CN=a"
        )
        certify += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
        subprocess.run(certify.split(), cwd=folder, check=True, capture_output=True)
        (folder / "broker.conf").write_text(
            "user root\nallow_anonymous true\nset_tcp_nodelay true\nmax_queued_messages 0\n"
            f"max_inflight_messages 1000\nlistener {ports[0]} 127.0.0.1\n"
            f"listener {ports[1]} 127.0.0.1\ncertfile {folder}/cert.pem\nkeyfile {folder}/key.pem\n"
        )
        with running("mosquitto", "-c", folder / "broker.conf"):
            time.sleep(0.3)
            yield Rig(binary, folder, traffic, ports)


def traffic_row(binary: Path, traffic: Traffic) -> str:
    with rigged(binary, traffic) as rig, rig.service() as process:
        empty = resident_kb(process)
        rig.feed(WARMUP)
        before = cpu_seconds(process)
        rig.feed(MEASURED)
        cpu = 1e6 * (cpu_seconds(process) - before) / (MEASURED * traffic.assets)
        memory = (resident_kb(process) - empty) / traffic.assets
    return f"| {traffic.name} | {traffic.assets} | {digits(cpu)} µs | {digits(memory)} KB |"


@contextmanager
def timed(what: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"| {what} | {digits(time.perf_counter() - start)} s |", flush=True)


def fleet(binary: Path) -> None:
    print(f"| {FLEET:,} assets of 8 tags | Figure |\n|---|---|")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with rigged(binary, Traffic("fleet", assets=FLEET)) as rig:
        with rig.service("--warmup", str(FLEET_WARMUP)) as process:
            rig.feed(FLEET_WARMUP - 1)
            packets, before, start = rig.packets(2), cpu_seconds(process), time.perf_counter()
            with timed("All finish learning at once, until each has a score"):
                rig.send(packets)
            cores = (cpu_seconds(process) - before) / (time.perf_counter() - start)
            print(f"| Cores in use meanwhile | {digits(cores)} |")
            rig.feed(10)
            packets = rig.packets(10, fault=True)
            with timed("All fail at once, until each alarm is saved and heard"):
                rig.link.socket.sendall(packets)
                until("the alarms", lambda: len(rig.alarms) == FLEET)
            rig.send(b"")
            time.sleep(5)
            for what, path in (("A scrape", "metrics"), ("The fleet's page", "")):
                with timed(what):
                    direct.open(f"http://127.0.0.1:{rig.http}/{path}").read()
            before = cpu_seconds(process)
            time.sleep(10)
            print(f"| Idle | {digits(10 * (cpu_seconds(process) - before))}% of a core |")
            print(f"| Memory | {digits(resident_kb(process) / 1024)} MB |")
            with timed("A stop, which saves all"):
                process.terminate()
                process.wait()
        size = sum(file.stat().st_blocks for file in (rig.folder / "state").iterdir()) / 2048
        print(f"| The state folder | {digits(size)} MB |")
        with timed("A start, which restores all"), rig.service():
            pass


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", nargs="+", choices=["traffic", "fleet"])
    parser.add_argument("--binary", type=Path, help="the binary to time [default: build it]")
    args = parser.parse_args()
    if not args.binary:
        subprocess.run(["cargo", "build", "--release", "--quiet"], cwd=ROOT, check=True)
    binary = args.binary or ROOT / "target/release/isowatch"
    if not args.only or "traffic" in args.only:
        print("| Traffic | Assets | CPU a reading | Memory an asset |\n|---|---|---|---|")
        for traffic in TRAFFIC:
            print(traffic_row(binary, traffic), flush=True)
        print()
    if not args.only or "fleet" in args.only:
        fleet(binary)


if __name__ == "__main__":
    main()
