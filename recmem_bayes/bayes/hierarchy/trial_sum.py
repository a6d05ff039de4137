"""The log-likelihood of all single trials, and its gradient, fast.

After its link, a parameter on a trial is linear in one vector: each person's linked parameters and slopes,
then each item's effects. A kernel for each form of cell takes several trials' parameters at once, and gives
their log probabilities and derivatives.
"""

from functools import lru_cache
from typing import NamedTuple

import numba
import numpy as np
import pytensor.tensor as pt
import sympy
from numpy.typing import NDArray
from scipy import sparse

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.bayes.compile.function import Function, checked
from recmem_bayes.bayes.compile.kernel import Kernel, call_kernel, in_blocks
from recmem_bayes.bayes.model.backend import TENSORS, without_c
from recmem_bayes.bayes.model.trials import LEAST_PROBABILITY, TrialModel
from recmem_bayes.core.numeric import evaluate

# Trials that a kernel takes at once: two AVX2 registers' worth, so that one waits while the other works.
LANES = 8


class _Form(NamedTuple):
    """Trials whose cells have one expression, and whose parameters are sums of the same kinds of term.

    Attributes:
        slots: The parameter that each term adds to, by its place among the function's inputs.
        positions: Each term's place in the vector, (block, term, lane); and so are its `weights`.
        trials: The number of trials. Further lanes only fill the last block.
    """

    function: Function
    slots: Ints
    positions: NDArray[np.uint32]
    weights: Floats
    trials: int

    def outputs(self, vector: Floats) -> Floats:
        """Each trial's log probability and its derivatives by the parameters, (block, output, lane)."""
        terms = self.weights * vector[self.positions]
        inputs = np.stack(
            [terms[:, self.slots == slot].sum(axis=1) for slot in np.unique(self.slots)], axis=1
        )
        return self.function.on_blocks(inputs, inputs[:, :1])

    def scores(self, outputs: Floats, size: int) -> sparse.csr_array:
        """Each trial's gradient by the vector, as a row."""
        values, columns = (
            array.transpose(0, 2, 1).reshape(-1, len(self.slots))[: self.trials].ravel()
            for array in (self.weights * outputs[:, 1 + self.slots], self.positions)
        )
        rows = np.repeat(np.arange(self.trials), len(self.slots))
        return sparse.csr_array(
            (np.nan_to_num(values, posinf=0, neginf=0), (rows, columns)), (self.trials, size)
        )


class TrialSum:
    """The sum over a model's trials, as a function of that vector."""

    def __init__(self, model: TrialModel, people: int) -> None:
        self.model, self._person_size = model, len(model.likelihood.free) + len(model.slopes)
        self._first_item = people * self._person_size
        alike: dict[tuple[sympy.Expr, tuple[int, ...]], list[Floats]] = {}
        for tree, category, trials in model.by_cell(np.arange(len(model.tree))):
            cell = model.cells[tree][category]
            names = [name for name in model.likelihood.free if sympy.Symbol(name) in cell.free_symbols]
            terms = [(slot, term) for slot, name in enumerate(names) for term in self._terms(name, trials)]
            numbered = cell.xreplace(
                {sympy.Symbol(name): sympy.Symbol(str(at)) for at, name in enumerate(names)}
            )
            if terms:
                slots, arrays = zip(*terms, strict=True)
                alike.setdefault((numbered, slots), []).append(np.array(arrays).T)
        self._forms = []
        for (expression, slots), parts in alike.items():
            # Shuffled, since adding to one person's gradient many times in a row makes the processor wait.
            rows = stream(0).permutation(np.concatenate(parts))
            positions, weights = in_blocks(rows[:, 0].astype(np.uint32), LANES), in_blocks(rows[:, 1], LANES)
            self._forms.append(
                _Form(_cell_function(expression), np.array(slots), positions, weights, len(rows))
            )

    def __call__(self, vector: Floats) -> tuple[float, Floats]:
        """The log-likelihood and its gradient."""
        total, gradient = 0.0, np.zeros(len(vector))
        for form in self._forms:
            if isinstance(form.function, Kernel):
                _, slots, positions, weights, trials = form
                total += _add_form(form.function.address, slots, positions, weights, trials, vector, gradient)
            else:
                outputs = form.outputs(vector)
                total += outputs[:, 0].ravel()[: form.trials].sum()
                gradient += form.scores(outputs, len(vector)).sum(axis=0)
        return total, gradient

    def scores(self, vector: Floats) -> sparse.csc_array:
        """Each trial's own gradient, as a row."""
        return sparse.vstack([form.scores(form.outputs(vector), len(vector)) for form in self._forms]).tocsc()

    def _terms(self, name: str, trials: Ints) -> list[tuple[Ints, Floats]]:
        """The positions in the vector, and the weights, whose sum is a linked parameter on these trials."""
        model, free, ones = self.model, self.model.likelihood.free, np.ones(len(trials))
        person = model.person[trials] * self._person_size
        item = self._first_item + model.item[trials] * len(model.item_effects)
        return [
            (person + free.index(name), ones),
            *(
                (person + len(free) + at, model.covariates[trials, at])
                for at, slope in enumerate(model.slopes)
                if name in slope.parameters
            ),
            *(
                (item + at, effect.sign * ones)
                for at, effect in enumerate(model.item_effects)
                if name in effect.parameters
            ),
        ]


def linked_people(model: TrialModel, values: Floats) -> Floats:
    """People's free parameters and slopes, along the last axis, with each parameter after its link."""
    linked = values.copy()
    for at, link in enumerate(model.links.values()):
        linked[..., at] = link.linked(values[..., at])
    return linked


@numba.njit(nogil=True, fastmath={"contract"})
def _add_form(
    address: int,
    slots: Ints,
    positions: NDArray[np.uint32],
    weights: Floats,
    trials: int,
    vector: Floats,
    gradient: Floats,
) -> float:
    """One form's log-likelihood, with its gradient added to `gradient`, a block of trials at a time."""
    inputs, outputs, total = np.empty((slots[-1] + 1, LANES)), np.empty((slots[-1] + 2, LANES)), 0.0
    for block in range(len(positions)):
        inputs[:] = 0
        for term in range(len(slots)):
            slot = np.uint64(slots[term])  # unsigned, which spares a test for an index from the end
            for lane in range(LANES):
                inputs[slot, lane] += weights[block, term, lane] * vector[positions[block, term, lane]]
        call_kernel(address, inputs, inputs, outputs)
        for lane in range(trials - block * LANES, LANES):
            outputs[:, lane] = 0
        for lane in range(LANES):
            total += outputs[0, lane]
        for term in range(len(slots)):
            slot = np.uint64(slots[term] + 1)
            for lane in range(LANES):
                gradient[positions[block, term, lane]] += weights[block, term, lane] * outputs[slot, lane]
    return total


@lru_cache(maxsize=256)
def _cell_function(expression: sympy.Expr) -> Function:
    """The log of a cell and its gradient by its numbered symbols."""
    width = len(expression.free_symbols)
    with without_c():
        point, unused = pt.tensor(shape=(width,), dtype="float64"), pt.tensor(shape=(1,), dtype="float64")
        cell = evaluate(expression, {str(at): point[at] for at in range(width)}, TENSORS)
        log = pt.log(pt.maximum(cell, np.float64(LEAST_PROBABILITY)))
        # Criteria rise or fall with their numbers, so one of these points has them in order.
        rising = np.linspace(0.3, 0.8, width)
        return checked(point, unused, [log], True, np.array([rising, rising[::-1]]), np.zeros(1), LANES)
