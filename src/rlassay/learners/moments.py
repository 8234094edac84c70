"""Running means and standard deviations."""

import numpy as np

from rlassay.rollout.policy import Floats


class Moments:
    """Of each column of all the rows added so far, merged in batches (Chan, Golub and LeVeque 1979)."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self._mean = np.zeros(width)
        self._squares = np.zeros(width)

    def add(self, rows: Floats) -> None:
        mean = rows.mean(axis=0, dtype=np.float64)
        gap, share = mean - self._mean, len(rows) / (self.count + len(rows))
        self._squares += np.square(rows - mean).sum(axis=0) + gap**2 * self.count * share
        self._mean += gap * share
        self.count += len(rows)

    @property
    def mean(self) -> Floats:
        return self._mean.astype(np.float32)

    @property
    def deviation(self) -> Floats:
        return np.sqrt(self._squares / max(self.count, 1)).astype(np.float32)
