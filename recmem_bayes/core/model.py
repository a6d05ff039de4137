"""A model: equations in one of three forms, the ranges of their parameters, and restrictions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import sympy

from recmem_bayes.core.layout import Layout
from recmem_bayes.core.parameters import Bounds
from recmem_bayes.core.restrictions import Restriction, parse_restriction

Cells = tuple[sympy.Expr, ...]
SIZE = sympy.Symbol("size")  # in written trees, the number of faces shown, unless a parameter has this name


@dataclass(frozen=True)
class Curve:
    """An ROC: the two rates as functions of one bias parameter and the shared ones.

    Attributes:
        other_lures: The false-alarm rate of each further class of lure, if the model says what it is.
        lure_ranges: The parameters that only those lures have.
        remember: For old and for new items, the chance of "remember" at the strength `bias`, if the model
            says what it is.
        rule: The name of a decision rule, for tasks that know several; "" for each task's usual one.
    """

    hit: sympy.Expr
    false_alarm: sympy.Expr
    bias: str
    bounds: Bounds
    other_lures: sympy.Expr | None = None
    lure_ranges: Mapping[str, Bounds] = field(default_factory=dict)
    remember: Mapping[str, sympy.Expr] = field(default_factory=dict)
    rule: str = ""

    @property
    def rates(self) -> tuple[sympy.Expr, sympy.Expr]:
        """The hit and false-alarm rates."""
        return self.hit, self.false_alarm

    def equations(self) -> dict[str, sympy.Expr]:
        """Each probability, by name."""
        named = {"hit": self.hit, "false_alarm": self.false_alarm, "other_lures": self.other_lures}
        named |= {f"remember.{stimulus}": chance for stimulus, chance in self.remember.items()}
        return {name: equation for name, equation in named.items() if equation is not None}


@dataclass(frozen=True)
class Scales:
    """For each length of rating scale, the cell probabilities of "old" and of "new" items."""

    cells: Mapping[int, Mapping[str, Cells]]

    def equations(self) -> dict[str, sympy.Expr]:
        """Each probability, by name."""
        return {
            f"{stimulus} {rating + 1}/{points}": cell
            for points, trees in self.cells.items()
            for stimulus, cells in trees.items()
            for rating, cell in enumerate(cells)
        }


class Trees(NamedTuple):
    """Named trees, and the cell probabilities of each."""

    layout: Layout
    cells: tuple[Cells, ...]

    def equations(self) -> dict[str, sympy.Expr]:
        """Each probability, by name."""
        return {
            f"{tree.stimulus} {category}": cell
            for tree, cells in zip(self.layout.trees, self.cells, strict=True)
            for category, cell in zip(tree.categories, cells, strict=True)
        }


Form = Curve | Scales | Trees


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A model. `likelihood` applies it to a layout.

    Attributes:
        shared: The range of each parameter other than a curve's bias.
        keys: The keys of its model file, as they were given.
        per_bias_level: Parameters of written cells that take a value for each bias level.
        per_lure_class: Parameters of written cells that take a value for each class of lure.
        default_for: The tasks for which the model runs without being named, each with any restrictions
            that it gets there, as in "lineup: sigma <= 5".
        contains: Models that are special cases or limits of this one. Each comes with the values that
            this model's parameters then take, in terms of the smaller model's.
    """

    name: str
    title: str
    shared: Mapping[str, Bounds]
    form: Form
    keys: Mapping[str, object]
    restrictions: tuple[Restriction, ...] = ()
    per_bias_level: tuple[str, ...] = ()
    per_lure_class: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    references: tuple[str, ...] = ()
    default_for: tuple[str, ...] = ()
    contains: Mapping[str, Mapping[str, sympy.Expr]] = field(default_factory=dict)

    @classmethod
    def define(cls, name: str, /, **keys: object) -> Model:
        """A model from the keys of a model file: `title`, `hit`, `false_alarm`, `bias`, `shared`, …"""
        from recmem_bayes.core.model_file import model_from  # It builds on this module.

        return model_from(name, keys)

    def definition(self) -> dict[str, object]:
        """The keys from which `define` makes this model again, as plain values."""
        return {**self.keys, "restrictions": list(dict.fromkeys(each.text for each in self.restrictions))}

    @property
    def curve(self) -> Curve | None:
        """The model's ROC, if it is written as one."""
        return self.form if isinstance(self.form, Curve) else None

    @property
    def ratings(self) -> Mapping[int, Mapping[str, Cells]]:
        """The model's cells for each length of scale, if it is written as those."""
        return self.form.cells if isinstance(self.form, Scales) else {}

    @property
    def trees(self) -> Trees | None:
        """The model's trees, if it is written as named trees."""
        return self.form if isinstance(self.form, Trees) else None

    def restrict(self, *restrictions: str, name: str | None = None) -> Model:
        """This model with further restrictions, such as "sigma = 1.25", "same(mu)" or "R[a] >= R[b]"."""
        if not restrictions and name in (None, self.name):
            return self
        parsed = tuple(part for text in restrictions for part in parse_restriction(text))
        label = name or f"{self.name}: {'; '.join(restrictions)}"
        return replace(self, name=label, restrictions=self.restrictions + parsed)

    def restricts(self, other: Model) -> bool:
        """Whether this model is `other` with further restrictions."""
        ours, theirs = (
            {(r.relation, r.left, r.right) for r in model.restrictions} for model in (self, other)
        )
        return ours > theirs and (self.form, self.shared) == (other.form, other.shared)

    def equations(self) -> dict[str, str]:
        """Each probability of the model, as text."""
        return {name: str(expression) for name, expression in self.form.equations().items()}

    def __repr__(self) -> str:
        ranges = dict(self.shared)
        if self.curve:
            ranges |= {**self.curve.lure_ranges, self.curve.bias: self.curve.bounds}
        lines = [f"{name} = {text}" for name, text in self.equations().items()]
        lines += [f"decision rule: {self.curve.rule}"] if self.curve and self.curve.rule else []
        lines.append(", ".join(f"{name} in [{low:g}, {high:g}]" for name, (low, high) in ranges.items()))
        lines += [restriction.text for restriction in self.restrictions]
        return "\n  ".join([f"{self.name}: {self.title}", *dict.fromkeys(lines)])
