"""Seeded mutations of good messages: each is answered, and none makes the daemon fail."""

import json
import random

from cytoloop.service.record import find_run, read_positions
from support.live import image, message, plain_requests

ODD_VALUES = [
    *(None, True, 0, -1, 1, 3, 2**53, 2**64, 0.5, 1e-300, 1e9, 1e300, -1e300, float("nan")),
    *("", "auto", "YX", "ZYX", "\0", "\ud800", "é\n", "x" * 300, [], {}, [[]], [1, 2], ["a"]),
]
MARK = {"x": 20, "y": 20, "width": 16, "height": 16, "label": "a"}
HEADER = {"dtype": "uint16", "shape": [48, 48], "axes": "YX", "channels": ["a"], "marks": [MARK]}
HEADER |= dict.fromkeys(["frame", "time", "pixel_size"]) | {"stage_x": 1, "stage_y": 2}
REQUESTS = [
    {"op": "mark", "marks": [MARK], "stream": "default", "frame": None},
    {"op": "forget", "cell": "a", "stream": "default"},
    {"op": "calibrate", "calibration": {"matrix": [[1, 0], [0, 1]]}},
    {"op": "history", "after": 10**6, "stream": None},
    {"op": "preview", "size": 16},
    {"op": "patches", "cell": 1},
]


def mutated(value, rng):
    if not isinstance(value, dict | list) or rng.random() < 0.05:
        return rng.choice(ODD_VALUES)
    copy = value.copy()
    key = rng.choice(list(copy) if isinstance(copy, dict) else range(len(copy)))
    copy[key] = mutated(copy[key], rng)
    return copy


def scrambled(text, rng):
    at = rng.randrange(len(text))
    return text[:at] + rng.randbytes(rng.randrange(2)) + text[at + rng.randrange(3) :]


def test_mutated_messages_get_an_answer_and_leave_a_readable_record(daemon):
    rng = random.Random(0)
    _, pixels = message(image(0)[:48, :48])
    tracked = 0
    with plain_requests(daemon) as ask:
        for _ in range(1500):
            good, rest = (HEADER, [pixels]) if rng.random() < 0.6 else (rng.choice(REQUESTS), [])
            text = json.dumps(mutated(good, rng)).encode()
            reply = ask(scrambled(text, rng) if rng.random() < 0.2 else text, *rest)
            assert "daemon failed" not in reply.get("error", ""), text
            tracked = max(tracked, reply.get("sequence", 0))
    assert sum(not each.edits for each in read_positions(find_run(daemon.data))) == tracked > 50
