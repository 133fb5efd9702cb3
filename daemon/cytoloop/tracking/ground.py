"""Whether the ground between the cells moves with the picture.

Registration follows whatever shows most, which is often the cells. If they move and the
ground stays, they are moving together; if the ground goes along, the stage is drifting.
"""

import math

import cv2
import numpy as np

from cytoloop_client.messages import GroundState, Positions

CELL = 16  # pixels across a cell, after binning
SIDE = 384  # binned pixels: only the frame's middle is looked at
PATCH = 6  # binned pixels on each side of a landmark
LANDMARKS = 24
TRAVEL = 5.0  # binned pixels of shift between two looks
LEAST_FRAMES = 4  # between two looks
LIKENESS = 0.8  # the correlation at which a landmark is found again
LEAST_VOTES = 3
FEWEST_CELLS = 3


class Ground:
    """Keeps small pictures of landmarks. While the field stays put, no pixel is read."""

    def __init__(self) -> None:
        self._landmarks: list[tuple[int, int, np.ndarray]] = []  # x, y and its picture
        self._places: dict[int, complex] = {}  # of the cells, when the landmarks were found
        self._binning, self._shape = 1, (0, 0)
        self._shift, self._frames = 0j, 0

    def check(self, image: np.ndarray, positions: Positions) -> GroundState | None:
        """A verdict now and then, while every cell is tracked and the ground has features."""
        self._shift += complex(*positions.shift)
        self._frames += 1
        if not positions.diameter or positions.flaw or self._frames < LEAST_FRAMES:
            return None
        places = {cell.cell: complex(cell.x, cell.y) for cell in positions.cells}
        shift, self._frames = self._shift or self._common_travel(places), 0
        self._places = self._places or places
        if abs(shift) < TRAVEL * self._binning:
            return None
        same = image.shape == self._shape
        verdict = self._vote(_middle(image, self._binning)[0], shift) if same else None
        self._binning, self._shape = math.ceil(positions.diameter / CELL), image.shape
        self._landmarks = _landmarks(image, positions, self._binning)
        self._shift, self._places = 0j, places
        return verdict

    def _common_travel(self, places: dict[int, complex]) -> complex:
        """The median cell's since the last look, for a drift that registration does not report."""
        moves = np.array([places[cell] - at for cell, at in self._places.items() if cell in places])
        if len(moves) < FEWEST_CELLS:
            self._places, self._landmarks = {}, []
            return 0j
        return complex(np.median(moves.real), np.median(moves.imag))

    def _vote(self, picture: np.ndarray, shift: complex) -> GroundState | None:
        shift /= self._binning
        reach = math.ceil(1.4 * abs(shift)) + PATCH
        moved = still = 0
        for x, y, patch in self._landmarks:
            left, top = max(x - reach, 0), max(y - reach, 0)
            around = picture[top : y + reach + 1, left : x + reach + 1]
            _, best, _, at = cv2.minMaxLoc(cv2.matchTemplate(around, patch, cv2.TM_CCOEFF_NORMED))
            if best >= LIKENESS:
                step = complex(left + at[0] + PATCH - x, top + at[1] + PATCH - y)
                moved += abs(step - shift) < abs(shift) / 3
                still += abs(step) < abs(shift) / 3
        if max(moved, still) < max(LEAST_VOTES, 2 * min(moved, still)):
            return None
        return "moved" if moved > still else "still"


def _middle(image: np.ndarray, binning: int) -> tuple[np.ndarray, int, int]:
    """Binned, without hot pixels, and with its top and left in the frame."""
    height, width = (max(min(side // binning, SIDE), 1) for side in image.shape)
    top, left = (
        max(a - b * binning, 0) // 2 for a, b in zip(image.shape, (height, width), strict=True)
    )
    part = image[top : top + height * binning, left : left + width * binning].astype(np.float32)
    small = cv2.resize(cv2.patchNaNs(part, 0), (width, height), interpolation=cv2.INTER_AREA)
    return cv2.medianBlur(small - small.mean(), 3), top, left


def _landmarks(
    image: np.ndarray, positions: Positions, binning: int
) -> list[tuple[int, int, np.ndarray]]:
    """The strongest corners whose patches are clear of every cell's box and halo."""
    picture, top, left = _middle(image, binning)
    free = np.zeros(picture.shape, np.uint8)
    free[PATCH:-PATCH, PATCH:-PATCH] = 1
    for cell in positions.cells:
        centre = round((cell.x - left) / binning), round((cell.y - top) / binning)
        axes = [round(0.75 * side / binning) + PATCH for side in (cell.width, cell.height)]
        cv2.ellipse(free, centre, axes, 0, 0, 360, (0,), cv2.FILLED)
    corners = cv2.goodFeaturesToTrack(picture, LANDMARKS, 0.01, 2 * PATCH, mask=free)
    return [
        (x, y, picture[y - PATCH : y + PATCH + 1, x - PATCH : x + PATCH + 1].copy())
        for x, y in ([] if corners is None else corners.reshape(-1, 2).astype(int).tolist())
    ]
