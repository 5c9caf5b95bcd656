"""The clients that the service is measured against. usage: peers.py parse|river|echo PORT

Each listens to plant/#, and answers a message on plant/sync once it has dealt with all before it.
"""

import json
import sys
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import wire


def serve(port: int, is_anomaly: Callable[[str, dict[str, float]], bool]) -> None:
    import paho.mqtt.client as mqtt

    def on_message(client: Any, _: object, message: Any) -> None:
        if message.topic == "plant/sync":
            client.publish("out/sync", message.payload)
        elif is_anomaly(message.topic, json.loads(message.payload)):
            client.publish(f"out/anomaly/{message.topic}", message.payload, 1)

    client = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2)
    client.on_message = on_message
    client.connect("127.0.0.1", port)
    client.subscribe("plant/#")
    client.loop_forever()


def half_space_trees() -> Callable[[str, dict[str, float]], bool]:
    """River's streaming detector with its default settings, one for each asset."""
    from river import anomaly, preprocessing

    models: dict[str, Any] = defaultdict(
        lambda: preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=1)
    )

    def is_anomaly(asset: str, reading: dict[str, float]) -> bool:
        del reading["timestamp"]
        score = models[asset].score_one(reading)
        models[asset].learn_one(reading)
        return bool(score > 0.99)

    return is_anomaly


def echo(port: int) -> None:
    """The floor for latency: it parses nothing, and sends each marked reading straight back."""
    link, packet_id = wire.Link(port, b"echo", b"plant/#"), 0
    while True:
        for topic, payload in link.receive():
            if topic == b"plant/sync":
                link.socket.sendall(wire.publish(b"out/sync", payload))
            elif payload.endswith(b" "):
                packet_id = packet_id % 65_535 + 1
                link.socket.sendall(wire.publish(b"out/anomaly/" + topic, payload, packet_id))


if __name__ == "__main__":
    kind, port = sys.argv[1], int(sys.argv[2])
    if kind == "echo":
        echo(port)
    serve(port, half_space_trees() if kind == "river" else lambda *_: False)
