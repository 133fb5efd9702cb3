"""How each track has fared."""

import numpy as np

from cytoloop.tracking.table import Column, Table

LEAST_AIM = 0.08  # sizes

_SCORE_RATE, _AIM_FADING = 0.25, 0.92


class History(Table):
    key = Column(np.int64)  # unlike its row, this never changes
    age = Column()  # intervals since it began
    detections = Column()  # frames on which it had a detection of its own
    undetected = Column()  # intervals since the last of those
    unseen = Column()  # intervals since it was even held
    score = Column()  # of its recent detections, counting 0 for none
    entered = Column(bool)  # it began at an edge, or in a place that had been out of view
    aim = Column(np.complex64)  # from its centre to where it was lately marked, in sizes; or 0
    blind = Column(bool)  # a marked thing that the trunk does not take for a cell

    def record(
        self, elapsed: float, detected: np.ndarray, scores: np.ndarray, seen: np.ndarray
    ) -> None:
        if self.aim.any():
            self.aim[:] *= _AIM_FADING * (np.abs(self.aim) > LEAST_AIM)
        self.age[:] += elapsed
        self.undetected[:] += elapsed
        self.unseen[:] += elapsed
        self.undetected[detected] = self.unseen[seen] = self.blind[detected] = 0
        self.detections[detected] += 1
        self.score[:] *= 1 - _SCORE_RATE
        self.score[detected] += _SCORE_RATE * scores
