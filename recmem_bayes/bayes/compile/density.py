"""The PyMC model's own log density, compiled once for each likelihood and fed any person's counts."""

from functools import lru_cache

import numpy as np
import pymc as pm

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.bayes.compile.function import Compiler, Function
from recmem_bayes.bayes.model.backend import without_c
from recmem_bayes.bayes.model.individual import build, coordinates_for
from recmem_bayes.bayes.model.priors import Priors
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.core.functions import Abs, Max, Min
from recmem_bayes.core.likelihood import Likelihood

_POINTS_AT_ONCE = 128  # with an integral's nodes, arrays of so many still fit the processor's cache


class Density:
    """One person's density. Rows of `x` are the coordinates themselves, not measured from their start."""

    def __init__(self, likelihood: Likelihood, priors: Priors) -> None:
        self.coordinates = coordinates_for(likelihood, priors)
        self._shape = likelihood.layout.cells.shape
        built = build(likelihood, likelihood.layout.cells.astype(np.int64), priors)
        self._compiler = Compiler(built, [unused_name(likelihood, "responses")])
        # The sum that `built.logp()` gives, without its search of the graph for derived random variables,
        # which takes most of the time to compile.
        loglik = pm.logp(built.observed_RVs[0], built[unused_name(likelihood, "responses")]).sum()
        self._prior = built.logp(vars=built.potentials)
        self._joint = self._prior + built.replace_rvs_by_values([loglik])[0]

    def log_prior(self, x: Floats, trials: tuple[int, ...]) -> Floats:
        """The unnormalised log prior density."""
        counts = np.zeros(self._shape)
        counts[:, 0] = trials
        return self._at(self._compiler.function("prior", [self._prior]), x, counts)

    def log_joint(self, x: Floats, counts: Ints) -> Floats:
        """That density plus `loglik`."""
        return self._at(self._compiler.function("joint", [self._joint]), x, counts)

    @property
    def is_smooth(self) -> bool:
        """Whether the equations have no corners."""
        likelihood = self.coordinates.likelihood
        # An integral smooths the corners of what it integrates.
        return likelihood.has_integral or not any(each.has(Abs, Max, Min) for each in likelihood.equations)

    def for_sampler(self) -> Function:
        """The log joint density and its gradient, at points that are measured from the start."""
        return self._compiler.function("gradient", [self._joint], gradient=True)

    def _at(self, function: Function, x: Floats, counts: np.ndarray) -> Floats:
        """Beyond the reach of doubles, where a proper prior has next to no mass, the density is zero."""
        found = function(x - self.coordinates.start, counts)[:, 0]
        return np.where(self.coordinates.remoteness(x) < 1, found, -np.inf)


class ArrayDensity(Density):
    """The Jeffreys density evaluated by NumPy, without a gradient.

    It is for trees whose criteria cut integrals: their graph would take PyTensor many minutes to compile.
    """

    def __init__(self, model: Likelihood) -> None:
        self.coordinates = coordinates_for(model, ())

    def log_prior(self, x: Floats, trials: tuple[int, ...]) -> Floats:
        return self._evaluated(x, np.array(trials, dtype=float), None)

    def log_joint(self, x: Floats, counts: Ints) -> Floats:
        return self._evaluated(x, counts.sum(axis=1).astype(float), counts)

    @property
    def is_smooth(self) -> bool:
        return False

    def _evaluated(self, x: Floats, trials: Floats, counts: Ints | None) -> Floats:
        found = np.full(len(x), -np.inf)
        with np.errstate(all="ignore"):
            reachable = np.flatnonzero(self.coordinates.remoteness(x) < 1)
            for start in range(0, len(reachable), _POINTS_AT_ONCE):
                rows = reachable[start : start + _POINTS_AT_ONCE]
                placed = self.coordinates.place(x[rows].T)
                found[rows] = 0.5 * placed.point.log_det(trials[:, None]) + placed.log_jacobian
                if counts is not None:
                    found[rows] += np.tensordot(counts[counts > 0], placed.point.log_cells[counts > 0], 1)
        return found


@lru_cache(maxsize=64)
def _stored(model: Likelihood, priors: Priors) -> Density:
    is_heavy = model.has_integral and bool(model.criterion_sets) and not priors
    return ArrayDensity(model) if is_heavy else Density(model, priors)


def density(likelihood: Likelihood, priors: Priors = ()) -> Density:
    """The density of this likelihood, under the Jeffreys prior unless there are `priors`."""
    with without_c():
        return _stored(likelihood, priors)
