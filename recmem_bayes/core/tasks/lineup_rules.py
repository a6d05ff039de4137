"""Decision rules for simultaneous lineups (Wixted, Vul, Mickes and Wilson, 2018).

Under each, the witness would pick the strongest face. They differ in what is set against the criteria. Each
gives the chances that the strongest face is the suspect, or a filler, and that this value lies above and
below the criterion c.
"""

import math
from collections.abc import Mapping
from functools import cache

import numpy as np
import sympy
from scipy import integrate

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.functions import Max, Min, NormalDensity, OneMinusExp, Phi, Sign
from recmem_bayes.core.integral import LATENT, either_side, highest, integral, landmarks, lowest
from recmem_bayes.core.layout import NEW
from recmem_bayes.core.parameters import Bounds
from recmem_bayes.core.strengths import Bias, Strengths, Tails
from recmem_bayes.core.tasks.lineup import CORRELATED, ENSEMBLE, INTEGRATION

_FARTHEST = 8  # no face's strength exceeds the fillers' mean by more, to double precision
_DEVIATION_MARKS = (
    0,
    1.2,
    2.6,
    4.5,
    _FARTHEST,
)  # between these, the distribution of the largest deviation is smooth
_DEGREE = 7  # of the polynomial in its approximation, which is then right to 2e-5


class Independent:
    """The strongest face's own strength. This needs only the model's ROC."""

    ranges: Mapping[str, Bounds] = {}

    def __init__(self, strengths: Strengths, size: int) -> None:
        self.strengths, self.size, self.fillers = strengths, size, size - 1
        self.bias = strengths.bias

    def share(self, faces: int) -> sympy.Expr:
        """The chance that the strongest of equally familiar faces is one of so many."""
        return sympy.Rational(faces, self.size)

    def anybody(self) -> Tails:
        """Where all faces are new: 1 − (1 − F)^k, as a sum that does not cancel, and (1 − F)^k."""
        above, below = self.strengths.tails(NEW)
        return Tails(above * sum(below**before for before in range(self.size)), below**self.size)

    def suspect(self, item: str) -> Tails:
        """∫ (1 − F)^(k − 1) dH."""
        if not self.fillers:
            return self.strengths.tails(item)
        return self.strengths.cut_mean(item, item, lambda own, new: new.below**self.fillers)

    def filler(self, item: str) -> Tails:
        """(k − 1) ∫ (1 − H)·(1 − F)^(k − 2) dF."""
        return self.strengths.cut_mean(
            NEW, item, lambda own, new: self.fillers * own.below * new.below ** (self.fillers - 1)
        )


class _Normal(Independent):
    """A rule for fillers that are N(0, 1) and a culprit who is N(mean, sd²)."""

    def __init__(self, strengths: Strengths, size: int) -> None:
        super().__init__(strengths, size)
        if size == 1:
            raise RecmemError(f"the {strengths.rule} rule needs fillers, and a showup has none.")
        self.mean, self.sd = strengths.normal()
        self.c = self.bias.symbol


class Correlated(_Normal):
    """As `Independent`, but all faces share a part b·Z of their strength, and have sqrt(1 − b²) of their
    own."""

    ranges: Mapping[str, Bounds] = {"b": (0.0, 1.0)}
    shared = sympy.Symbol("b")
    own = sympy.sqrt((1 - shared) * (1 + shared))

    def anybody(self) -> Tails:
        return self._cut(self.size * Phi(LATENT) ** self.fillers, self.own * LATENT)

    def suspect(self, item: str) -> Tails:
        lead = self.mean / self.own + self.sd * LATENT
        return self._cut(Phi(lead) ** self.fillers, self.mean + self.own * self.sd * LATENT)

    def filler(self, item: str) -> Tails:
        beats_culprit = Phi((LATENT - self.mean / self.own) / self.sd)
        return self._cut(self.fillers * Phi(LATENT) ** (self.fillers - 1) * beats_culprit, self.own * LATENT)

    def _cut(self, wins: sympy.Expr, strength: sympy.Expr) -> Tails:
        """The mean over a face's own standard normal part, given its chance to win and its `strength`
        there."""
        z, density = (strength - self.c) / self.shared, NormalDensity(LATENT)
        marks = landmarks(
            [density, Phi(z), *[wins] * (self.sd != 1)]
        )  # with sd = 1, `wins` is as wide as the density
        low, *_, high = sorted(landmarks([density]))
        return Tails(*(integral(density * wins * Phi(side * z), low, high, marks) for side in (1, -1)))


class _AgainstFillers(_Normal):
    """With n fillers of mean M, the culprit's lead Y = T − M is normal with the variance sd² + 1/n. It is
    independent of D, the largest of the fillers' deviations from M. The culprit is strongest if Y > D."""

    def __init__(self, strengths: Strengths, size: int) -> None:
        super().__init__(strengths, size)
        self.variance = self.sd**2 + sympy.Rational(1, self.fillers)
        self.density = NormalDensity((LATENT - self.mean) / sympy.sqrt(self.variance)) / sympy.sqrt(
            self.variance
        )
        self.marks = [*landmarks([self.density]), *map(sympy.sympify, _DEVIATION_MARKS)]
        self.beaten, self.leads = largest_deviation(self.fillers, LATENT)


class Ensemble(_AgainstFillers):
    """The strongest face less the mean of all k: Y·n/k for the culprit, and D − Y/k for a filler."""

    def __init__(self, strengths: Strengths, size: int) -> None:
        super().__init__(strengths, size)
        self.bias = Bias(self.bias.name, (0.0, math.inf), lenient=False)
        self.needed = self.c * size / self.fillers  # the lead at which the culprit reaches the criterion

    def anybody(self) -> Tails:
        return largest_deviation(self.size, self.c)

    def suspect(self, item: str) -> Tails:
        return Tails(*either_side(self.density * self.leads, self.needed, self.marks))

    def filler(self, item: str) -> Tails:
        """A filler wins and passes where D exceeds both Y and c + Y/k. Below Y = −c·k it always does.

        The rest of its wins are rejections. That difference is of terms that all shrink with its chance to
        win.
        """
        bottom, *inner, top = landmarks([self.density])
        bottom, top = lowest([bottom, top]), highest([bottom, top])
        sure, needed = -self.c * self.size, Min(self.needed, top)
        start = Min(Max(sure, bottom), needed)
        passes, _ = largest_deviation(self.fillers, self.c + LATENT / self.size)
        marks = [
            *inner,
            self.size * (_DEVIATION_MARKS[2] - self.c),
        ]  # c + Y/k moves k times more slowly than Y
        wins_above, wins_below = either_side(self.density * self.beaten, self.needed, self.marks)
        passing = Phi((sure - self.mean) / sympy.sqrt(self.variance)) + integral(
            self.density * passes, start, needed, marks
        )
        return Tails(passing + wins_above, Max(wins_below - passing, 0))


class Integration(_AgainstFillers):
    """The sum of all faces' strengths, which is normal given Y, and independent of D."""

    def anybody(self) -> Tails:
        z = self.c / sympy.sqrt(self.size)
        return Tails(Phi(-z), Phi(z))

    def suspect(self, item: str) -> Tails:
        return self._cut(self.leads)

    def filler(self, item: str) -> Tails:
        return self._cut(self.beaten)

    def _cut(self, wins: sympy.Expr) -> Tails:
        expected = self.mean + (self.sd**2 - 1) / self.variance * (LATENT - self.mean)
        z = (expected - self.c) * sympy.sqrt(self.fillers * self.variance) / (self.sd * self.size)
        if not z.has(LATENT):
            chance = integral(self.density * wins, marks=self.marks)
            return Tails(chance * Phi(z), chance * Phi(-z))
        marks = [*self.marks, *landmarks([Phi(z)])]
        return Tails(*(integral(self.density * wins * Phi(side * z), marks=marks) for side in (1, -1)))


def rule_of(strengths: Strengths, size: int) -> Independent:
    """The model's rule for lineups of this size."""
    rules = {CORRELATED: Correlated, ENSEMBLE: Ensemble, INTEGRATION: Integration}
    return rules.get(strengths.rule, Independent)(strengths, size)


def largest_deviation(count: int, x: sympy.Expr) -> Tails:
    """The chances that the largest of `count` standard normals exceeds their mean by more, and by less, than
    x.

    They are exp(−Λ) and 1 − exp(−Λ), where Λ = t^(count − 1)·(1 + x)²·exp(polynomial in t), t = x / (1 + x).
    That form has the right power of x at 0 and in the tail, so a low degree suffices.
    """
    if count == 1:
        below = (1 + Sign(x)) / 2
        return Tails(1 - below, below)
    inside = Min(Max(x, 0), _FARTHEST)
    t, polynomial = inside / (1 + inside), sympy.S.Zero
    for coefficient in _hazard_polynomial(count):
        polynomial = polynomial * t + coefficient
    hazard = t ** (count - 1) * (1 + inside) ** 2 * sympy.exp(polynomial)
    return Tails(sympy.exp(-hazard), OneMinusExp(-hazard))


@cache
def _hazard_polynomial(count: int) -> list[float]:
    """Its coefficients, highest first, fitted to the exact distribution function Gₙ. That follows from
    Grubbs's (1950) recursion: Gₙ′(x) is proportional to exp(−n·x² / (2n − 2))·Gₙ₋₁(n·x / (n − 1))."""
    x = np.linspace(0, _FARTHEST, 16_001)
    below = np.ones(len(x))
    for n in range(2, count + 1):
        density = np.exp(-n * x**2 / (2 * n - 2)) * np.interp(n * x / (n - 1), x, below)
        below = integrate.cumulative_trapezoid(density, x, initial=0)
        below /= below[-1]
    usable = (below > 1e-7) & (below < 1 - 1e-9)
    x, below, t = x[usable], below[usable], (x / (1 + x))[usable]
    hazard = -np.log1p(-below)
    rest = np.log(hazard) - (count - 1) * np.log(t) - 2 * np.log1p(x)
    return np.polyfit(t, rest, _DEGREE, w=hazard * (1 - below) + 1e-4).tolist()
