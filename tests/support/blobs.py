"""Plain bright blobs on noise: scenes unlike the simulator's, with every position in hand."""

import numpy as np

from cytoloop_client import Mark

DIAMETER = 20


def draw(centres, seed=0, shape=(192, 256), diameter=DIAMETER, brightness=1000, noise=20):
    """A 16-bit frame with a blob at each complex centre, x + iy."""
    image = np.random.default_rng(seed).normal(200, noise, shape)
    sizes = np.broadcast_to(diameter, len(centres))
    for centre, size in zip(centres, sizes, strict=True):
        rows, columns = (
            np.arange(max(int(at - size), 0), min(int(at + size) + 2, limit))
            for at, limit in zip((centre.imag, centre.real), shape, strict=True)
        )
        radius = np.abs(columns + 1j * rows[:, None] - centre) / (size / 2)
        image[np.ix_(rows, columns)] += brightness * np.exp(-(radius**4))
    return image.clip(0).astype(np.uint16)


def scatter(count, seed=0, shape=(192, 256), apart=35, margin=25):
    """Centres at random, no two nearer than `apart`."""
    rng, centres = np.random.default_rng(seed), []
    while len(centres) < count:
        at = complex(rng.uniform(margin, shape[1] - margin), rng.uniform(margin, shape[0] - margin))
        if all(abs(at - other) >= apart for other in centres):
            centres.append(at)
    return np.array(centres)


def mark(at, label="a", diameter=DIAMETER):
    return Mark(x=float(at.real), y=float(at.imag), width=diameter, height=diameter, label=label)


def place(cell):
    return complex(cell.x, cell.y)


def ids_at(positions, centres, within=4):
    """The id of the one visible cell at each centre."""
    visible = [cell for cell in positions.cells if cell.state != "lost"]
    found = [[c.cell for c in visible if abs(place(c) - at) < within] for at in centres]
    assert all(len(ids) == 1 for ids in found), (positions.frame, found)
    return [ids[0] for ids in found]


def events(answers, *kinds):
    return [e for positions in answers for e in positions.events if e.event in kinds]
