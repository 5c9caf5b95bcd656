"""Writes a first corpus for each target from the tests' data. usage: seed.py FOLDER"""

import json
import re
import sys
from pathlib import Path

DATA = Path(__file__).parent.parent / "data"
TIMESTAMPS = [
    "2024-01-31T18:35:00.123+05:30",
    "2024-01-31T14:05:00+01:00[Europe/Berlin]",
    "20240131T130500Z",
    "Wed, 31 Jan 2024 13:05:00 GMT",
    "Wed Jan 31 13:05:00 UTC 2024",
    "January 31, 2024 1:05 PM",
    "13:05:00 31/01/2024",
    "2024年1月31日 13:05",
]
# CONNACK, PUBLISH, PUBACK, SUBACK and DISCONNECT, with and without properties.
PACKETS = ["20020000", "2006000003210014", "3209000161000100313233", "4003000187",
           "4008000187041f000178", "9004ffff0001", "e0018e", "e0068e041f000178"]


def main(folder: Path) -> None:
    lines = [line for file in DATA.glob("payloads*.jsonl") for line in file.read_text().splitlines()]
    quoted = [text for line in lines for text in re.findall(r'"payload": *("(?:[^"\\]|\\.)*")', line)]
    payloads = [json.loads(text).encode(errors="replace") for text in quoted]
    seeds = {
        "json": [payload for payload in payloads if payload.startswith((b"{", b"["))],
        "lines": [payload for payload in payloads if not payload.startswith((b"{", b"["))],
        "mqtt": [bytes.fromhex(packet) for packet in PACKETS],
        "tables": [file.read_bytes()[:1500] for file in (DATA / "exports").iterdir()],
        "timestamps": [text.encode() for text in TIMESTAMPS],
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, content in enumerate(inputs):
            (folder / target / f"seed-{number}").write_bytes(content)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
