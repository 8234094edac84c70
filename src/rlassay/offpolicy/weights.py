"""How evenly an estimate rests on its decisions."""

import math
from dataclasses import dataclass

import numpy as np

from rlassay.stats.scores import Floats, steady_sum

_MOST_BINS = 20


@dataclass(frozen=True)
class Weights:
    """The importance weights behind an estimate.

    Attributes:
        effective_sample_size: How many equally weighted decisions would be as precise.
        mean: Near 1 in a large log that covers all that the new policy does.
        edges: Of a histogram with one fewer `counts`. The first bin starts at 0, and the rest grow by a
            constant factor.
    """

    effective_sample_size: float
    largest: float
    mean: float
    edges: tuple[float, ...] = ()
    counts: tuple[int, ...] = ()


def summarise(weights: Floats) -> Weights:
    largest = float(weights.max(initial=0.0))
    if largest == 0:
        return Weights(0.0, 0.0, 0.0, (0.0, 1.0), (len(weights),))
    relative = weights / largest
    total = steady_sum(relative)
    first, last = -3, max(1, math.floor(math.log2(largest)) + 1)
    stride = math.ceil((last - first) / _MOST_BINS)
    edges = np.append(0.0, 2.0 ** np.arange(first, last + stride, stride))
    return Weights(
        effective_sample_size=total**2 / steady_sum(relative**2),
        largest=largest,
        mean=total * largest / len(weights),
        edges=tuple(edges.tolist()),
        counts=tuple(np.histogram(weights, edges)[0].tolist()),
    )
