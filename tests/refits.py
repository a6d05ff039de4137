"""Checks of a fit against fits of the same model with one parameter fixed."""

import numpy as np

import recmem_bayes as rb

CRITICAL = 3.8415  # χ²(1) at 95%
SLACK = 0.03  # in G²: a limit is found to 0.002 in its root
_FAR = 300.0  # stands for an infinite limit


def rise(fit, name, value, rows=slice(None)):
    """How much G² rises with one parameter fixed. It is infinite where that rules out a response."""
    data = fit.data.take(np.arange(len(fit.data))[rows])
    try:
        return rb.fit(data, fit.likelihood.fixed({name: value}).model, jobs=1).g2 - fit.g2[rows]
    except rb.RecmemError as error:
        if "rules out" in str(error):
            return np.full(len(data), np.inf)
        if "cannot identify" in str(error):  # the value leaves another parameter without effect
            return np.full(len(data), np.nan)
        raise


def grid_faults(fit, points):
    """Where a fixed value fits better than the maximum, or well enough though it is outside the interval."""
    faults = []
    for index, parameter in enumerate(fit.likelihood.shared):
        shares = (np.arange(points) + 0.5) / points
        bounded = np.isfinite(parameter.high)
        for value in parameter.low + (
            shares * (parameter.high - parameter.low) if bounded else shares / (1 - shares)
        ):
            more, (low, high) = rise(fit, parameter.name, value), fit.limits[:, index].T
            for kind, wrong in (
                ("missed maximum", more < -0.005),
                ("too narrow", (more < CRITICAL - SLACK) & ((value < low) | (value > high))),
            ):
                faults += [
                    (kind, fit.data.ids[row], parameter.name, value, more[row])
                    for row in np.flatnonzero(wrong)
                ]
    return faults


def end_faults(fit, row):
    """Where a value just inside an end of a person's interval fits badly, or one just outside fits well."""
    faults = []
    for index, parameter in enumerate(fit.likelihood.shared):
        low, high = np.clip(fit.limits[row, index], -_FAR, _FAR)
        step = 1e-3 * min(high - low, 1)
        for inside, outside in ((low + step, low - step), (high - step, high + step)):
            if (more := rise(fit, parameter.name, inside, [row])[0]) > CRITICAL + SLACK:
                faults.append(("too wide", fit.data.ids[row], parameter.name, inside, more))
            possible = parameter.low < outside < min(parameter.high, _FAR)
            if possible and (more := rise(fit, parameter.name, outside, [row])[0]) < CRITICAL - SLACK:
                faults.append(("too narrow", fit.data.ids[row], parameter.name, outside, more))
    return faults
