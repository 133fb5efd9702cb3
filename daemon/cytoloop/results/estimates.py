"""Summary figures with their 95% confidence intervals."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

Z = 1.96
FEWEST_DIVISIONS = 10  # for a doubling time, which is then known to about a factor of two
_STUDENT = np.array([np.nan, 12.706, 4.303, 3.182, 2.776])  # by degrees of freedom


class Estimate(NamedTuple):
    """A value or a bound that is not known is NaN. `n` counts what the interval rests on."""

    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    n: int = 0


def margin(deviation: ArrayLike, count: ArrayLike) -> np.ndarray:
    """Half the width of Student's interval for a mean. The series is within 0.5% of his t."""
    freedom = np.maximum(np.asarray(count, int) - 1, 0)
    many = np.maximum(freedom, 1)
    t = np.where(freedom < 5, _STUDENT[np.minimum(freedom, 4)], Z + 2.38 / many + 3.3 / many**2)
    return t * np.asarray(deviation) / np.sqrt(freedom + 1)


def mean(values: ArrayLike) -> Estimate:
    known = _known(values)
    if len(known) < 2:
        return Estimate(float(known[0]), n=1) if len(known) else Estimate()
    centre, half = float(known.mean()), float(margin(known.std(ddof=1), len(known)))
    return Estimate(centre, centre - half, centre + half, len(known))


def median(values: ArrayLike) -> Estimate:
    """The interval lies between two of the values, and assumes no distribution."""
    known = np.sort(_known(values))
    rank = math.floor((len(known) + 1 - Z * math.sqrt(len(known))) / 2)
    low, high = (known[rank - 1], known[-rank]) if rank > 0 else (math.nan, math.nan)
    return Estimate(float(np.median(known)) if len(known) else math.nan, low, high, len(known))


def median_time(ages: np.ndarray, ended: np.ndarray) -> Estimate:
    """Kaplan and Meier's, with Greenwood's variance. Those not `ended` lasted longer than seen."""
    times, events = np.unique(ages[ended], return_counts=True)
    at_risk = len(ages) - np.searchsorted(np.sort(ages), times)
    survival = np.cumprod(1 - events / at_risk)
    spread = Z * np.sqrt(np.cumsum(events / at_risk / np.maximum(at_risk - events, 1)))
    with np.errstate(divide="ignore", invalid="ignore"):
        power = np.exp(spread / -np.log(survival))  # on the log-log scale
    curves = survival, survival**power, survival ** (1 / power)
    value, low, high = (np.append(times[curve <= 0.5 + 1e-9], np.nan)[0] for curve in curves)
    if len(ages) < 6:  # five lie on one side of the median more often than one time in twenty
        low = high = math.nan
    return Estimate(value, low, high, int(ended.sum()))


def doubling_time(divisions: int, deaths: int, cell_time: float) -> Estimate:
    """ln 2 over the net rate of births, with both counts taken as Poisson.

    The number of cells in view would also rise as they wander in or come to be detected.
    """
    if divisions < FEWEST_DIVISIONS or divisions <= deaths:
        return Estimate(n=divisions)
    net, error = divisions - deaths, Z * math.sqrt(divisions + deaths)
    value, low, high = (
        math.log(2) * cell_time / count if count > 0 else math.nan
        for count in (net, net + error, net - error)
    )
    return Estimate(value, low, high, divisions)


def _known(values: ArrayLike) -> np.ndarray:
    numbers = np.asarray(values, float)
    return numbers[np.isfinite(numbers)]
