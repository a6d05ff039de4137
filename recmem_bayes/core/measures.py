"""The summary measures that papers report, for observed or predicted ROC points."""

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats


def roc_measures(false_alarms: Floats, hits: Floats) -> dict[str, Floats]:
    """`d_prime`, `d_a`, `z_slope` and `auc` of the points along the last axis.

    d′ is the mean of z(hit) − z(false alarm). The z-ROC is the line z(hit) = a + b·z(false alarm)
    with b = sd(z(hit)) / sd(z(false alarm)), which treats both axes alike; d_a = a·sqrt(2 / (1 + b²)).
    Points with a rate of 0 or 1 have no z and are left out of these three. `auc` is `area`.
    """
    z = special.ndtri(np.stack(np.broadcast_arrays(false_alarms, hits)))
    usable = np.isfinite(z).all(axis=0)
    with np.errstate(all="ignore"):
        centre = np.where(usable, z, 0).sum(axis=-1) / usable.sum(axis=-1)
        deviation = np.where(usable, z - centre[..., None], 0)
        spread = (deviation**2).sum(axis=-1)
        slope = np.sign((deviation[0] * deviation[1]).sum(axis=-1)) * np.sqrt(spread[1] / spread[0])
        slope = np.where(spread[0] > 1e-20, slope, np.nan)
        d_a = (centre[1] - slope * centre[0]) * np.sqrt(2 / (1 + slope**2))
    return {"d_prime": centre[1] - centre[0], "d_a": d_a, "z_slope": slope, "auc": area(false_alarms, hits)}


def criterion(false_alarms: Floats, hits: Floats) -> Floats:
    """The mean of −(z(hit) + z(false alarm)) / 2 over the points along the last axis that have a z."""
    with np.errstate(all="ignore"):
        each = -(special.ndtri(hits) + special.ndtri(false_alarms)) / 2
        return np.where(np.isfinite(each), each, 0).sum(axis=-1) / np.isfinite(each).sum(axis=-1)


def area(false_alarms: Floats, hits: Floats) -> Floats:
    """The area under straight lines through (0, 0), the points in order of bias, and (1, 1)."""
    points = np.nan_to_num(np.stack(np.broadcast_arrays(false_alarms, hits)))
    points = np.where(np.isnan(false_alarms + hits), 0, points)
    points = np.take_along_axis(points, np.argsort(points.sum(axis=0), axis=-1)[None], axis=-1)
    x, y = np.pad(points, [*[(0, 0)] * (points.ndim - 1), (1, 1)], constant_values=(0, 1))
    return np.where(np.isnan(false_alarms + hits).all(axis=-1), np.nan, np.trapezoid(y, x))
