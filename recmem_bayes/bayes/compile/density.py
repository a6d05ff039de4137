"""The PyMC model's own log density, compiled once for each likelihood and fed any person's counts."""

import math
from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.replace import clone_replace

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.bayes.compile.kernel import Kernel
from recmem_bayes.bayes.model.backend import without_c
from recmem_bayes.bayes.model.individual import Priors, build, coordinates_for
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.bayes.sampling.importance import Target
from recmem_bayes.core.equations import Abs
from recmem_bayes.core.likelihood import Likelihood


class Compiler:
    """Turns parts of a PyMC model of one person into kernels, each when it is first needed.

    A kernel's point is the model's value variables side by side, and its data the `pm.Data` named here.
    """

    def __init__(self, built: pm.Model, data: Sequence[str]) -> None:
        shapes = built.eval_rv_shapes()
        self.point, values = _joined(built.value_vars, [shapes[value.name] for value in built.value_vars])
        shared = [built[name] for name in data]
        self._data, contents = _joined(shared, [variable.get_value().shape for variable in shared])
        self._inputs, self._kernels = values | contents, dict[str, Kernel]()

    def kernel(self, name: str, outputs: Sequence[Any], gradient: bool = False) -> Kernel:
        """The kernel kept under `name`. It gives `outputs`, then on request the first one's gradient."""
        if name not in self._kernels:
            with without_c():
                if name not in self._kernels:
                    self._kernels[name] = self._compile(outputs, gradient)
        return self._kernels[name]

    def _compile(self, outputs: Sequence[Any], gradient: bool) -> Kernel:
        own = clone_replace(list(outputs), self._inputs, rebuild_strict=False)
        try:
            return Kernel(self.point, self._data, [*own, pt.grad(own[0], self.point)] if gradient else own)
        except RecmemError as error:
            raise RecmemError(
                f"Cannot compile these priors: {error}. Use `pm.sample` on `pymc_model` for them."
            ) from None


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
        return self._at(self._compiler.kernel("prior", [self._prior]), x, counts)

    def log_joint(self, x: Floats, counts: Ints) -> Floats:
        """That density plus `loglik`."""
        return self._at(self._compiler.kernel("joint", [self._joint]), x, counts)

    def posterior(self, counts: Ints) -> Target:
        """That joint density, as importance sampling takes it."""
        return lambda x, _: (x, self.log_joint(x, counts))

    @property
    def is_smooth(self) -> bool:
        """Whether the equations have no corners."""
        model = self.coordinates.likelihood
        return not any(equation.has(Abs) for tree in (*model.rates, *model.cells) for equation in tree)

    def for_sampler(self) -> Kernel:
        """The log joint density and its gradient, at points that are measured from the start."""
        return self._compiler.kernel("gradient", [self._joint], gradient=True)

    def _at(self, kernel: Kernel, x: Floats, counts: np.ndarray) -> Floats:
        """Beyond the reach of doubles, where a proper prior has next to no mass, the density is zero."""
        found = kernel(x - self.coordinates.start, counts)[:, 0]
        return np.where(self.coordinates.remoteness(x) < 1, found, -np.inf)


_stored = lru_cache(maxsize=64)(Density)


def density(model: Likelihood, priors: Priors = ()) -> Density:
    """The density of this likelihood, under the Jeffreys prior unless there are `priors`."""
    with without_c():
        return _stored(model, priors)


def _joined(variables: Sequence[Any], shapes: Sequence[Sequence[int]]) -> tuple[Any, dict[Any, Any]]:
    """One vector, and the piece of it that stands for each variable."""
    sizes = [math.prod(map(int, shape)) for shape in shapes]
    vector = pt.tensor(shape=(sum(sizes),), dtype="float64")
    return vector, {
        variable: vector[end - size : end].reshape(tuple(map(int, shape)))
        for variable, shape, size, end in zip(variables, shapes, sizes, accumulate(sizes), strict=True)
    }
