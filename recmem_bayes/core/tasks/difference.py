"""The distribution of an old item's strength less a new one's."""

import itertools
import math

import sympy

from recmem_bayes.core.functions import Phi
from recmem_bayes.core.integral import LATENT, Quadrature, highest, lowest
from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.core.mixtures import Component, normal_mixture
from recmem_bayes.core.strengths import Bias, Strengths, Tails, marks_of


def difference_bias(strengths: Strengths) -> Bias:
    """A criterion on the difference. It is called c, unless the model's own is on the same scale."""
    endless, name = (-math.inf, math.inf), "c"
    while name in dict(strengths.ranges) and name != strengths.bias.name:
        name += "_"
    return Bias(strengths.bias.name if strengths.bias.bounds == endless else name, endless, lenient=False)


def advantage(strengths: Strengths, gap: sympy.Expr) -> Tails:
    """The chances that the old item's strength exceeds the new one's by more, and by less, than `gap`.

    That is ∫ H(x + gap) dF(x). Two strengths at the same end of the scale are a tie, which goes either way.
    """
    old, new = strengths.on_line(OLD), strengths.on_line(NEW)
    olds, news = normal_mixture(old), normal_mixture(new)
    if olds and news:
        pairs = [(a.weight * b.weight, _exceeds(a, b, gap)) for a, b in itertools.product(olds, news)]
        return Tails(*(sympy.Add(*(weight * tails[side] for weight, tails in pairs)) for side in (0, 1)))
    marks = marks_of([*old, *new])
    bottom, top, density = lowest(marks), highest(marks), -new.above.diff(LATENT)
    all_marks = dict.fromkeys([*marks, *(mark - gap for mark in marks)])
    more, less = (
        Quadrature(density * tail, bottom, top, *all_marks) for tail in old.at(LATENT, LATENT + gap)
    )
    old_top, new_top, old_bottom, new_bottom = (
        each.at(LATENT, end) for end in (top, bottom) for each in (old, new)
    )
    ties = (old_top.above * new_top.above + old_bottom.below * new_bottom.below) / 2
    return Tails(
        more + new_bottom.below * old_bottom.above + ties, less + new_top.above * old_top.below + ties
    )


def _exceeds(old: Component, new: Component, gap: sympy.Expr) -> Tails:
    if old.mean.is_infinite or new.mean.is_infinite:
        is_ahead = old.mean == sympy.oo or new.mean == -sympy.oo
        wins = sympy.S.Half if old.mean == new.mean else sympy.Integer(int(is_ahead))
        return Tails(wins, 1 - wins)
    z = (old.mean - new.mean - gap) / sympy.sqrt(old.sd**2 + new.sd**2)
    return Tails(Phi(z), Phi(-z))
