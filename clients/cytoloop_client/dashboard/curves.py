"""A cell's measurements over time, for its charts."""

import math

from msgspec import Struct

from cytoloop_client.dashboard.trails import Sample
from cytoloop_client.table import SIGNALS

MAX_POINTS = 250

Curve = list[float]  # NaN where nothing was measured


class Curves(Struct):
    frames: list[int]
    confidence: Curve  # the least since the point before, so that no dip is thinned away
    area: Curve
    mitosis: Curve
    stage_z: Curve
    signals: dict[str, list[Curve]]  # for each channel, in the order of SIGNALS
    updates: list[int]  # the frames on which its model was fitted again


def curves(samples: list[Sample]) -> Curves:
    stride = len(samples) // MAX_POINTS + 1
    ends = range(len(samples), 0, -stride)[::-1]
    groups = [samples[max(end - stride, 0) : end] for end in ends]
    shown = [group[-1] for group in groups]
    channels = dict.fromkeys(name for sample in samples for name in sample.signals)
    return Curves(
        frames=[sample.frame for sample in shown],
        confidence=[min(sample.confidence for sample in group) for group in groups],
        area=[sample.area for sample in shown],
        mitosis=[sample.mitosis for sample in shown],
        stage_z=[sample.stage_z for sample in shown],
        signals={name: _signals(groups, name) for name in channels},
        updates=[sample.frame for sample in samples if sample.updated],
    )


def _signals(groups: list[list[Sample]], channel: str) -> list[Curve]:
    """The last measurement in each group, as a channel may be taken on some frames only."""
    absent = [math.nan] * len(SIGNALS)
    means = [
        next((s.signals[channel] for s in reversed(group) if channel in s.signals), absent)
        for group in groups
    ]
    return [list(curve) for curve in zip(*means, strict=True)]
