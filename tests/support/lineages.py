"""Small runs written out by hand, and random forests of cells."""

import numpy as np
import pandas as pd

from cytoloop_client.messages import Cell, Event, Positions

AWKWARD = '=1+1, "<b>é</b>" & co'


def cell(number, x, y, parent=0, label=None, state="tracking", **fields):
    confidence = {"tracking": 0.95, "uncertain": 0.5, "lost": 0.1}[state]
    return Cell(number, parent, label, float(x), float(y), 8.0, 6.0, confidence, state, **fields)


def positions(frame, cells, events=(), **fields):
    known = {"time": 1.7e9 + 60.0 * frame, "pixel_size": 0.5, "shape": (60, 80)} | fields
    return Positions(frame=frame, cells=cells, events=list(events), **known)


def family_run(stream="default", base=0):
    """Six frames, a minute apart, at half a micrometre to the pixel.

    Cell 1 moves 2 px a frame and divides into 4 and 5 at frame 3. Cell 2 is unseen on frames
    2 and 3. Cell 3 dies after frame 1.
    """
    one, two, three, four, five = range(base + 1, base + 6)
    events = {2: [Event("died", three)], 3: [Event("divided", one, AWKWARD, (four, five))]}
    run = []
    for frame in range(6):
        cells = [cell(two, 60, 10 + frame, state="lost" if frame in (2, 3) else "tracking")]
        if frame < 2:
            cells.append(cell(three, 40, 50))
        if frame < 3:
            cells.append(cell(one, 10 + 2 * frame, 30, label=AWKWARD))
        else:
            cells += [cell(four, 16, 27 - frame, one, AWKWARD), cell(five, 16, 33 + frame, one)]
        run.append(positions(frame, cells, events.get(frame, ()), stream=stream))
    return run


def outlined(run):
    """Give each seen cell half of its box as an outline, and signals that rise with the frame."""
    for at in run:
        for one in (one for one in at.cells if one.state != "lost"):
            one.outline = [(one.x - 4, one.y - 3), (one.x + 4, one.y - 3), (one.x - 4, one.y + 3)]
            one.area, one.orientation = 24.0, -30.0
            levels = (150.0 + 10 * at.frame, 120.0, 100.0)
            one.intensity, one.ring, one.background = ({"H2B-GFP": level} for level in levels)
    return run


# As (cell, frame) pairs.
FAMILY_LINKS = {
    *(((c, f), (c, f + 1)) for c, f in [(1, 0), (1, 1), (2, 0), (2, 4), (3, 0)]),
    *(((c, f), (c, f + 1)) for c in (4, 5) for f in (3, 4)),
    ((2, 1), (2, 4)),
    ((1, 2), (4, 3)),
    ((1, 2), (5, 3)),
}


def random_forest(seed, frames=12):
    """Shuffled rows of crowded cells that divide, end and miss frames, and their true links."""
    rng = np.random.default_rng(seed)
    ids = iter(rng.permutation(5000) + 1)
    alive = [(next(ids), 0, None) for _ in range(4)]  # cell, parent, its latest sighting
    rows, links = [], set()
    for frame in range(frames):
        later = []
        for number, parent, before in alive:
            if before and before[0] == number and rng.random() < 0.15:
                later.append((number, parent, before))
                continue
            rows.append((frame, number, parent, *rng.uniform(-2, 12, 2), *rng.uniform(1, 12, 2)))
            if before:
                links.add((before, (number, frame)))
            daughters = rng.choice([0, 1, 2, 3], p=[0.03, 0.04, 0.1, 0.83])
            if daughters == 3:
                later.append((number, parent, (number, frame)))
            else:
                later += [(next(ids), number, (number, frame)) for _ in range(daughters)]
        alive = later
    table = pd.DataFrame(rows, columns=["frame", "cell", "parent", "x", "y", "width", "height"])
    return table.sample(frac=1, random_state=seed), links
