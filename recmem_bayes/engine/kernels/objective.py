"""What is maximised: the log-likelihood with its gradient and information, and two optional terms."""

from recmem_bayes.engine.kernels.functions import log
from recmem_bayes.engine.kernels.jit import inner
from recmem_bayes.engine.kernels.lanes import LaneArray, Lanes, any_of, lanes, least, most, sqrt, where
from recmem_bayes.engine.kernels.state import NONE, Code, Point

_MOST_SURPRISE = 4.0  # a count above its expectation raises its cell's weight by at most this factor
_FADING_COUNT = 0.01  # the expected count at which an empty cell's weight fades out
_LEAST_GAP = 1e-100
# Between a rating scale's criteria, the Jeffreys prior already has half of the barrier, and the information
# at the moved point has most of its curvature.
_GAP_WEIGHT, _GAP_CURVATURE = 0.5, 0.3


@inner
def accumulate(code: Code, point: Point, observed: bool) -> Lanes:
    """Return Σ count · ln p, and fill in its gradient and an information matrix Σ weight · p′p′ᵀ.

    The weight N/p gives Fisher's matrix. The `observed` one is count/p², which converges faster near a
    maximum. An empty cell's weight then fades out as its expected count nears 0: Fisher's would grow
    without limit and hold the search on a boundary that it should leave.
    """
    slopes, gradient, hessian = point.cell_slopes, point.gradient, point.hessian
    n, m, loglik = len(point.bias), len(code.shared), lanes(0.0)
    for a in range(n + m):
        gradient[a] = 0.0
        for b in range(a + 1):
            hessian[a, b] = 0.0
    for cell in range(len(code.cells)):
        tree, left, right = code.cells[cell].tree, code.cells[cell].left, code.cells[cell].right
        if tree == NONE:
            continue
        p, count, trials = point.probabilities[cell], point.counts[cell], point.trials[tree]
        inverse = 1 / p
        score, weight = count * inverse - trials, trials * inverse
        if any_of(count > 0):
            loglik += where(count > 0, count * log(p), 0.0)
        if observed:
            fading = trials * p / (trials * p + _FADING_COUNT)
            weight = where(
                count > 0, least(count * inverse * inverse, _MOST_SURPRISE * weight), weight * fading * fading
            )
        if left != NONE:
            gradient[left] += score * slopes[cell, m]
            hessian[left, left] += weight * slopes[cell, m] * slopes[cell, m]
        if right != NONE:
            gradient[right] += score * slopes[cell, m + 1]
            hessian[right, right] += weight * slopes[cell, m + 1] * slopes[cell, m + 1]
            if left != NONE:
                hessian[right, left] += weight * slopes[cell, m] * slopes[cell, m + 1]
        for k in range(m):
            if not any_of(slopes[cell, k] != 0):
                continue
            gradient[n + k] += score * slopes[cell, k]
            weighted = weight * slopes[cell, k]
            if left != NONE:
                hessian[n + k, left] += weighted * slopes[cell, m]
            if right != NONE:
                hessian[n + k, right] += weighted * slopes[cell, m + 1]
            for other in range(k + 1):
                hessian[n + k, n + other] += weighted * slopes[cell, other]
    return loglik


@inner
def tie_unused(code: Code, point: Point) -> None:
    """Give equal criteria to both sides of a rating that nobody used: any gap would waste probability."""
    for j in range(len(point.tied)):
        point.tied[j] = 1.0 if j > 0 and code.followed[j - 1] else 0.0
    for cell in range(len(code.cells)):
        if code.cells[cell].left != NONE and code.cells[cell].right != NONE:
            j = code.cells[cell].right
            point.tied[j] = where(point.counts[cell] > 0, 0.0, point.tied[j])


@inner
def merge_tied(point: Point) -> None:
    """Hand each tied criterion's gradient and information to the one before it, which moves both."""
    gradient, hessian = point.gradient, point.hessian
    for j in range(len(point.tied) - 1, 0, -1):
        tied = point.tied[j] > 0
        if any_of(tied):
            gradient[j - 1] += where(tied, gradient[j], 0.0)
            hessian[j - 1, j - 1] += where(tied, hessian[j, j], 0.0)
            gradient[j], hessian[j, j] = where(tied, 0.0, gradient[j]), where(tied, 0.0, hessian[j, j])
            for a in range(j + 1, len(gradient)):
                hessian[a, j - 1] += where(tied, hessian[a, j], 0.0)
                hessian[a, j] = where(tied, 0.0, hessian[a, j])


@inner
def add_barrier(code: Code, point: Point) -> Lanes:
    """Add the logs of the distances to the cube's faces and between criteria, and return their sum.

    The maximum is then a posterior's mode, and lies inside the cube.
    """
    x, gradient, hessian, total = point.x, point.gradient, point.hessian, lanes(0.0)
    for a in range(len(x)):
        follows, followed = a > 0 and code.followed[a - 1], code.followed[a]
        weight = _GAP_WEIGHT if follows or followed else 1.0
        curvature = weight * _GAP_CURVATURE if follows or followed else 1.0
        below = 1 / most(x[a] - x[a - 1] if follows else x[a], _LEAST_GAP)
        above = 1 / most(x[a + 1] - x[a] if followed else 1 - x[a], _LEAST_GAP)
        total -= weight * log(below if followed else below * above)
        gradient[a] += weight * (below - above)
        hessian[a, a] += curvature * (below * below + above * above)
        if follows:
            hessian[a, a - 1] -= curvature * below * below
    return total


@inner
def add_spring(
    code: Code, point: Point, place: Lanes, anchor: Lanes, stiffness: Lanes, slopes: LaneArray
) -> Lanes:
    """Add −stiffness · (asinh(value) − anchor)² / 2 for one parameter, and return it.

    The parameter has this `place` in `x`. A criterion's value is its bias coordinate.
    `slopes` is working space.
    """
    n, m, value = len(point.bias), len(code.shared), lanes(0.0)
    for a in range(n + m):
        slopes[a] = 0.0
    for a in range(n + m):
        chosen, listed = place == a, 0 if a < n else code.shared[a - n].value
        if any_of(chosen):
            value = where(chosen, point.bias[a] if a < n else point.registers[code.lists[listed]], value)
            if a < n:
                slopes[a] = where(chosen, point.bias_slopes[a, m], 0.0)
            for k in range(m):
                slope = point.bias_slopes[a, k] if a < n else point.registers[code.lists[listed + 1 + k]]
                slopes[n + k] = where(chosen, slope, slopes[n + k])
    root = sqrt(1 + value * value)
    stretch = where(value < 0, -1.0, 1.0) * log(abs(value) + root) - anchor
    for a in range(n + m):
        slopes[a] /= root
        point.gradient[a] -= stiffness * stretch * slopes[a]
        for b in range(a + 1):
            point.hessian[a, b] += stiffness * slopes[a] * slopes[b]
    return -0.5 * stiffness * stretch * stretch
