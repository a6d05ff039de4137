"""An ROC model as two distributions of memory strength, from which any task can draw.

The hit rate H(c) and the false-alarm rate F(c) are the upper tails of the strengths of old and new items.
Where an ROC stops short of a corner, as with recollection or a high threshold, a straight segment closes it.
That segment is a mass at the very top or bottom of the scale, within which ties are broken at random.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.equations import parse
from recmem_bayes.core.functions import Log, Logistic, Max, Min, Phi
from recmem_bayes.core.integral import LATENT, Quadrature, either_side, highest, landmarks, lowest, over_all
from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.core.links import LINKS, Line
from recmem_bayes.core.mixtures import top_mass
from recmem_bayes.core.model import Curve, Model
from recmem_bayes.core.numeric import number
from recmem_bayes.core.parameters import Bounds
from recmem_bayes.core.tails import both_tails
from recmem_bayes.core.validity import rises

# Landmarks for rates whose links do not show where they change: close enough for any logistic-like shape.
_EVEN_MARKS = np.linspace(-25, 25, 21)


class Tails(NamedTuple):
    """The chances of a strength above and below some point. Each is precise where it is small."""

    above: sympy.Expr
    below: sympy.Expr

    def at(self, symbol: sympy.Symbol, value: sympy.Expr) -> Tails:
        """These with `value` in the place of `symbol`."""
        return Tails(*(tail.xreplace({symbol: value}) for tail in self))


class Bias(NamedTuple):
    """A bias parameter. It is `lenient` if larger values mean more "old" responses, as a guessing rate
    does."""

    name: str
    bounds: Bounds
    lenient: bool

    @property
    def symbol(self) -> sympy.Symbol:
        """Its symbol in equations."""
        return sympy.Symbol(self.name)

    def unbounded(self) -> sympy.Expr:
        """A function of the bias that rises with strictness over the whole real line."""
        low, high = (number(end) if math.isfinite(end) else None for end in self.bounds)
        from_low, to_high = (
            (0 if low is None else Log(self.symbol - low)),
            (0 if high is None else Log(high - self.symbol)),
        )
        rising = self.symbol if low is None and high is None else from_low - to_high
        return -rising if self.lenient else rising

    def substitution(
        self, x: sympy.Expr, link: type[Phi | Logistic] = Logistic
    ) -> dict[sympy.Expr, sympy.Expr]:
        """Replaces the bias by its value where `unbounded` is x, and 1 − bias by a form that does not
        cancel."""
        low, high = (number(end) if math.isfinite(end) else None for end in self.bounds)
        x = -x if self.lenient else x
        if low is not None and high is not None:
            return {self.symbol: low + (high - low) * link(x), high - self.symbol: (high - low) * link(-x)}
        return {
            self.symbol: low + sympy.exp(x)
            if low is not None
            else x
            if high is None
            else high - sympy.exp(-x)
        }


Given = Callable[[Tails, Tails], sympy.Expr]


class Strengths:
    """The distributions of a model with a curve. Items are "old", "new", or `OTHER_LURES`."""

    OTHER_LURES = "other_lures"

    def __init__(self, model: Model, curve: Curve) -> None:
        self.curve, self.rule = curve, curve.rule
        self.bias = Bias(curve.bias, curve.bounds, rises(model))
        self.ranges = tuple({**model.shared, **curve.lure_ranges, curve.bias: curve.bounds}.items())

    def tails(self, item: str) -> Tails:
        """The rates above and below the bias parameter."""
        rate = {OLD: self.curve.hit, NEW: self.curve.false_alarm, self.OTHER_LURES: self.curve.other_lures}[
            item
        ]
        if rate is None:
            raise RecmemError(
                "it does not say how a further class of lure differs. Give its file an `other_lures` table."
            )
        return Tails(*both_tails(rate, self.ranges, self.bias.symbol))

    def criteria(self, count: int) -> tuple[sympy.Expr, ...]:
        """Symbols for criteria from the most lenient to the strictest, for cells that are written out."""
        return tuple(sympy.Symbol(f"#criterion {at + 1}") for at in range(count))

    def intervals(self, item: str, criteria: Sequence[sympy.Expr]) -> list[sympy.Expr]:
        """The chance of a strength in each interval that the criteria make."""
        return intervals(self.tails(item), self.bias.symbol, criteria)

    def remember(self, item: str) -> sympy.Expr | None:
        """The chance of "remember" at the bias parameter's strength, if the model says what it is."""
        return self.curve.remember.get(item)

    def equation(self, text: str) -> sympy.Expr:
        """A task's own equation, in which `strength` is the strength at the bias parameter."""
        return parse(text, "a task's equation").xreplace({sympy.Symbol("strength"): self._strength})

    def normal(self) -> tuple[sympy.Expr, sympy.Expr]:
        """The mean and standard deviation of old items, where they are normal and new ones are N(0, 1)."""
        c, hit = self.bias.symbol, self.curve.hit
        line = Line.of(hit.args[0], c) if isinstance(hit, Phi) else None
        if line is None or self.curve.false_alarm != Phi(-c):
            raise RecmemError(
                f"the {self.rule} rule needs the normal rates Phi((mu - c) / sigma) and Phi(-c)."
            )
        return sympy.expand(line.where(0)), -1 / line.slope

    def mean(self, item: str, given: Given) -> sympy.Expr:
        """The mean, over the strength of an `item`, of a function of the old and the new items' tails
        there."""
        marks = self._marks(OLD, NEW)
        bottom, top = lowest(marks), highest(marks)
        inner = over_all(self._density(item) * given(self._latent(OLD), self._latent(NEW)), marks)
        return (
            self._closing(item, OLD, given, bottom, "below")
            + inner
            + self._closing(item, OLD, given, top, "above")
        )

    def cut_mean(self, item: str, rival: str, given: Given) -> Tails:
        """`mean`, in two parts: from strengths above and below the bias parameter. `given` takes the tails of
        `rival` in the place of the old items'."""
        marks = self._marks(rival, NEW)
        inner = Tails(
            *either_side(
                self._density(item) * given(self._latent(rival), self._latent(NEW)), self._strength, marks
            )
        )
        return Tails(
            inner.above + self._closing(item, rival, given, Max(highest(marks), self._strength), "above"),
            inner.below + self._closing(item, rival, given, Min(lowest(marks), self._strength), "below"),
        )

    def divided(self, item: str, chance: sympy.Expr) -> tuple[Tails, Tails]:
        """An item's tails, divided between an event with this `chance` at each strength, and its opposite.
        The mass at the very top of the scale always has the event."""
        own = self.tails(item)
        yes, no = both_tails(chance, self.ranges, self.bias.symbol)
        if not chance.has(self.bias.symbol):
            top = top_mass(self.on_line(item))
            finite = own.above - top
            return Tails(top + yes * finite, yes * own.below), Tails(no * finite, no * own.below)
        marks = self._marks(item)
        top = self._latent(item).at(LATENT, Max(highest(marks), self._strength)).above
        bottom = self._latent(item).at(LATENT, Min(lowest(marks), self._strength)).below
        weights = [weight.xreplace(self._substitution) for weight in (yes, no)]
        all_marks = list(dict.fromkeys([*marks, *landmarks(weights)]))
        event, opposite = (
            Tails(*either_side(self._density(item) * w, self._strength, all_marks)) for w in weights
        )
        return Tails(event.above + top, event.below), Tails(opposite.above, opposite.below + bottom)

    def on_line(self, item: str) -> Tails:
        """An item's tails at the strength `LATENT`, which runs over the whole real line.

        A guessing rate has no scale of strength, so it gets the normal one: g = Phi(−strength).
        """
        values = self.bias.substitution(LATENT, Phi) if self._is_piecewise_linear else self._substitution
        return Tails(*(tail.xreplace(values) for tail in self.tails(item)))

    @cached_property
    def _is_piecewise_linear(self) -> bool:
        """Whether the rates are straight lines over a finite range, so that they can be integrated as they
        are."""
        curvature = [rate.diff(self.bias.symbol, 2) for rate in (self.curve.hit, self.curve.false_alarm)]
        return all(map(math.isfinite, self.bias.bounds)) and not any(curvature)

    @cached_property
    def _strength(self) -> sympy.Expr:
        """The latent variable at the bias parameter."""
        if self._is_piecewise_linear:
            return -self.bias.symbol if self.bias.lenient else self.bias.symbol
        return self.bias.unbounded()

    @cached_property
    def _substitution(self) -> dict[sympy.Expr, sympy.Expr]:
        if self._is_piecewise_linear:
            return {self.bias.symbol: -LATENT if self.bias.lenient else LATENT}
        return self.bias.substitution(LATENT)

    def _latent(self, item: str) -> Tails:
        tails = self.tails(item)
        if tails.above.has(Quadrature):
            raise RecmemError("its rates hold an integral, and this task would need a second one.")
        return Tails(*(tail.xreplace(self._substitution) for tail in tails))

    def _density(self, item: str) -> sympy.Expr:
        return -self._latent(item).above.diff(LATENT)

    def _marks(self, *items: str) -> list[sympy.Expr]:
        tails = [tail for item in items for tail in self._latent(item)]
        if self._is_piecewise_linear:
            ends = sorted(number(-end if self.bias.lenient else end) for end in self.bias.bounds)
            return [ends[0], *landmarks(tails), ends[1]]
        return marks_of(tails)

    def _closing(self, item: str, rival: str, given: Given, point: sympy.Expr, side: str) -> sympy.Expr:
        """The part of a mean that comes from the straight segment between the ROC at `point` and its
        corner."""

        def along(tails: Tails) -> Tails:
            if side == "above":
                return Tails(LATENT * tails.above, 1 - LATENT + LATENT * tails.below)
            return Tails(1 - LATENT + LATENT * tails.above, LATENT * tails.below)

        own, old, new = (self._latent(each).at(LATENT, point) for each in (item, rival, NEW))
        return getattr(own, side) * Quadrature(given(along(old), along(new)), 0, 1)


def intervals(
    tails: Tails, bias: sympy.Symbol, criteria: Sequence[sympy.Expr], whole: bool = True
) -> list[sympy.Expr]:
    """The chance of each interval between criteria. With the tails A, B at one criterion and A′, B′ at the
    next it is (A·B′ − A′·B) / (A + B), which keeps its precision at both ends. A + B is 1 for a `whole`
    tree."""
    at = [tails.at(bias, criterion) for criterion in criteria]
    between = (
        (a.above * b.below - b.above * a.below) / (1 if whole else a.above + a.below)
        for a, b in itertools.pairwise(at)
    )
    return [at[0].below, *between, at[-1].above]


def marks_of(tails: Sequence[sympy.Expr]) -> list[sympy.Expr]:
    """The tails' landmarks, and evenly spaced ones too if their links do not account for all their
    changes."""
    whole = sympy.Tuple(*tails)
    straight = {link: sympy.Dummy() for link in whole.atoms(*LINKS) if Line.of(link.args[0], LATENT)}
    is_hidden = whole.xreplace(straight).has(LATENT) or any(
        power.exp < 0 and power.has(LATENT) for power in whole.atoms(sympy.Pow)
    )
    return list(dict.fromkeys([*map(number, _EVEN_MARKS if is_hidden else ()), *landmarks(tails)]))
