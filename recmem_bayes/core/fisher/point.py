"""A likelihood at given values: its log cell probabilities."""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy
from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Floats
from recmem_bayes.core.fisher import determinant
from recmem_bayes.core.fisher.groups import (
    NEVER,
    ROUNDING,
    SetGroup,
    cell_sources,
    reshaped,
    set_groups,
    take,
    written,
)
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.logspace import ARRAYS, Array, Backend, Scaled


@dataclass(frozen=True, eq=False)
class LikelihoodAt:
    """A likelihood at one point, or at a batch of them.

    Attributes:
        shared: An array of the batch's shape for each shared parameter.
        criteria: An array with the axes (set, criterion, …), or None where there are no sets. Sets with fewer
            criteria than the largest are padded at their end.
    """

    likelihood: Likelihood
    shared: Mapping[str, Array]
    criteria: Array
    backend: Backend = ARRAYS

    @classmethod
    def at(cls, likelihood: Likelihood, values: Mapping[str, ArrayLike]) -> LikelihoodAt:
        """The point with these NumPy values of the free parameters."""
        arrays = np.broadcast_arrays(*(np.asarray(values[name], dtype=float) for name in likelihood.free))
        named = dict(zip(likelihood.free, arrays, strict=True))
        sets = [[named.pop(name) for name in each.criteria] for each in likelihood.criterion_sets]
        padded = [each + each[-1:] * (max(map(len, sets)) - len(each)) for each in sets]
        return cls(likelihood, named, np.array(padded) if sets else None)

    @cached_property
    def named(self) -> dict[str, Array]:
        """An array for each free parameter."""
        criteria = {
            name: self.criteria[at, rank]
            for at, each in enumerate(self.likelihood.criterion_sets)
            for rank, name in enumerate(each.criteria)
        }
        return {**self.shared, **criteria}

    @cached_property
    def blank(self) -> Array:
        """Zeros of the batch's shape."""
        return self.backend.xp.zeros_like(
            next(iter(self.shared.values())) if self.shared else self.criteria[0, 0]
        )

    def constant(self, array: Floats) -> Floats:
        """`array`, with axes added so that it is the same at every point of the batch."""
        return array.reshape(array.shape + (1,) * self.blank.ndim)

    def values(self, group: SetGroup) -> dict[str, Array]:
        """The shared parameters, and a group's criteria as the bias, with the axes (set, criterion, …)."""
        assert self.likelihood.bias is not None
        return {**self.shared, self.likelihood.bias.name: self.criteria[group.sets, : group.size]}

    @cached_property
    def log_cells(self) -> Array:
        """Log cell probabilities with the axes (tree, category, …)."""
        terms = self.by_cell(self.log_pieces, self.log_written, NEVER)
        total = (
            terms[0]
            if len(terms) == 1
            else self.backend.log(self.backend.add(*(Scaled(1.0, each) for each in terms)))
        )
        return reshaped(total, 1, self.likelihood.layout.cells.shape)

    def by_cell(self, of_groups: list[Array], of_written: list[Array], zero: float) -> list[Array]:
        """Values of each group's pieces, (set, split, interval, …), and of the written cells, as the terms of
        each cell's sum: arrays (cell, …), with `zero` for a cell that has fewer terms."""
        xp, pieces = self.backend.xp, cell_sources(self.likelihood).pieces
        counts = [group.trees.size * (group.size + 1) for group in set_groups(self.likelihood)]
        parts = [reshaped(array, 3, (count,)) for array, count in zip(of_groups, counts, strict=True)]
        others = of_written + [self.blank + zero] * (pieces.size - sum(counts) - len(of_written))
        flat = xp.concatenate([*parts, xp.stack(others)] if others else parts)
        return [take(flat, places) for places in pieces]

    def log_det(self, trials: Array) -> Array:
        """log det I of one trial, given the `trials` with the axes (tree, …)."""
        return determinant.log_det(self, trials)

    def log_det_of_scales(self, trials: Array) -> Array:
        """For ratings, the log determinant of each set's own block of I, with the axes (set, …)."""
        return determinant.log_det_of_scales(self, trials)

    @cached_property
    def log_tails(self) -> list[list[tuple[Array, Array]]]:
        """For each group and split, the log rates above and below the criteria: (set, criterion, …)."""
        tails = []
        for group in set_groups(self.likelihood):
            rates = self.backend.evaluate(itertools.chain(*group.rates), self.values(group))
            blank = self.backend.xp.zeros_like(self.criteria[group.sets, : group.size])
            logs = [blank + (NEVER if rate.is_zero else self.backend.log(rate)) for rate in rates]
            tails.append(list(zip(logs[::2], logs[1::2], strict=True)))
        return tails

    @cached_property
    def log_pieces(self) -> list[Array]:
        """For each group, the log probability of each interval, with the axes (set, split, interval, …).

        Between criteria with rates A, A′ above and B, B′ below lies (A·B′ − A′·B) / (A + B). That form keeps
        its precision in both tails. An interval that rounding cannot tell from zero gets that rounding error.
        """
        xp, pieces = self.backend.xp, []
        for group, tails in zip(set_groups(self.likelihood), self.log_tails, strict=True):
            above, below = (xp.stack(logs, axis=1) for logs in zip(*tails, strict=True))
            if group.size == 1:
                pieces.append(xp.concatenate([below, above], axis=2))
                continue
            outer = above[:, :, :-1] + below[:, :, 1:]
            inner = above[:, :, 1:] + below[:, :, :-1]
            between = outer + xp.log(-xp.expm1(xp.minimum(inner - outer, -ROUNDING)))
            if not group.has_whole_trees:
                between -= self.backend.log(self.backend.add(Scaled(1.0, above), Scaled(1.0, below)))[
                    :, :, :-1
                ]
            pieces.append(xp.concatenate([below[:, :, :1], between, above[:, :, -1:]], axis=2))
        return pieces

    @cached_property
    def log_written(self) -> list[Array]:
        """The log of each cell that is written out. A sum counts as no less than its rounding error."""
        backend, logs = self.backend, []
        sums = [sympy.Add.make_args(cell) for cell in written(self.likelihood)]
        values = iter(backend.evaluate(itertools.chain(*sums), self.shared))
        for terms in sums:
            parts = list(itertools.islice(values, len(terms)))
            total = backend.add(*parts) if len(parts) > 1 else parts[0]
            if any(term.could_extract_minus_sign() for term in terms):
                size = backend.add(*(Scaled(abs(part.factor), part.exponent) for part in parts))
                floor = ROUNDING * backend.stop_gradient(backend.plain(size, -total.exponent))
                total = Scaled(backend.xp.maximum(total.factor, floor), total.exponent)
            logs.append(self.blank + (NEVER if total.is_zero else backend.log(total)))
        return logs
