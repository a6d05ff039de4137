"""The PyMC model's own log density, compiled once for each likelihood and fed any person's counts."""

from functools import lru_cache

import numpy as np

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.bayes.compile.function import Compiler, Function
from recmem_bayes.bayes.model.backend import without_c
from recmem_bayes.bayes.model.individual import build, coordinates_for
from recmem_bayes.bayes.model.priors import Priors
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.core.functions import Abs
from recmem_bayes.core.likelihood import Likelihood


class Density:
    """One person's density. Rows of `x` are the coordinates themselves, not measured from their start."""

    def __init__(self, model: Likelihood, priors: Priors) -> None:
        self.coordinates = coordinates_for(model, priors)
        self._shape = model.layout.cells.shape
        built = build(model, model.layout.cells.astype(np.int64), priors)
        self._compiler = Compiler(built, [unused_name(model, "responses")])
        self._prior, self._joint = built.logp(vars=built.potentials), built.logp()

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
        model = self.coordinates.likelihood
        return not any(equation.has(Abs) for equation in model.equations)

    def for_sampler(self) -> Function:
        """The log joint density and its gradient, at points that are measured from the start."""
        return self._compiler.function("gradient", [self._joint], gradient=True)

    def _at(self, function: Function, x: Floats, counts: np.ndarray) -> Floats:
        """Beyond the reach of doubles, where a proper prior has next to no mass, the density is zero."""
        found = function(x - self.coordinates.start, counts)[:, 0]
        return np.where(self.coordinates.remoteness(x) < 1, found, -np.inf)


_stored = lru_cache(maxsize=64)(Density)


def density(model: Likelihood, priors: Priors = ()) -> Density:
    """The density of this likelihood, under the Jeffreys prior unless there are `priors`."""
    with without_c():
        return _stored(model, priors)
