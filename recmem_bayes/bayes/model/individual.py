"""The PyMC model: flat coordinates, their Jacobian, the Jeffreys Potential, and the counts."""

from collections.abc import Iterable

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.bayes.model.backend import TENSORS, without_gradient
from recmem_bayes.bayes.model.coordinates import Placed, UnconstrainingMap
from recmem_bayes.bayes.model.people import Estimable, estimable_parts
from recmem_bayes.bayes.model.priors import Priors
from recmem_bayes.bayes.model.variables import cell_coords, unused_name, variables
from recmem_bayes.core.data import Data
from recmem_bayes.core.fisher import LikelihoodAt
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.logspace import Array

# Of each coordinate that keeps no Jeffreys prior and was given no other. It is about the Jeffreys prior's.
WEAK_SD = 1.5


def common_part(whole: Likelihood, data: Data) -> Estimable:
    """What everybody's trials can estimate, if that is the same for all, as one PyMC model needs."""
    found = estimable_parts(whole, data)
    for person, share in zip(data.ids, found, strict=True):
        if isinstance(share, str):
            raise RecmemError(f"Person {person}: {share}")
    usable = [share for share in found if isinstance(share, Estimable)]
    if any(share.trees != usable[0].trees for share in usable):
        raise RecmemError(
            "These people differ in which bias levels or blocks have trials, and so in their parameters. "
            "Build a model for each, or use `sample`."
        )
    return usable[0]


def build(
    likelihood: Likelihood,
    counts: Ints,
    priors: Priors = (),
    ids: Iterable[str] | None = None,
    smooth: bool = True,
) -> pm.Model:
    """The model of `counts` with the axes (tree, category), or with `ids` (person, tree, category).

    One that is not `smooth` declares no gradient, so that PyMC picks a sampler that needs none.
    """
    coordinates, people = coordinates_for(likelihood, priors), () if ids is None else ("id",)
    axis = unused_name(likelihood, "coordinate")
    coords = {
        axis: coordinates.labels,
        **cell_coords(likelihood),
        **({} if ids is None else {"id": list(ids)}),
    }
    with pm.Model(coords=coords, model=None) as built:
        free = pm.Flat(unused_name(likelihood, "coordinates"), dims=(*people, axis))
        x = (pt.specify_shape(free, (*counts.shape[:-2], coordinates.size)) + coordinates.start).T
        placed = coordinates.place(x if smooth else without_gradient(x), TENSORS)
        trials = observe(placed.point, counts, people)
        if priors:
            pm.Potential(
                unused_name(likelihood, "prior"), _own_prior(coordinates, x, placed, priors), dims=people
            )
        else:
            pm.Potential("jeffreys", jeffreys(placed.point, trials), dims=people)
            pm.Potential(unused_name(likelihood, "jacobian"), placed.log_jacobian, dims=people)
    return built


def jeffreys(point: LikelihoodAt, trials: Array) -> Array:
    """The log of the unnormalised Jeffreys density."""
    return 0.5 * point.log_det(trials)


def name_parameters(point: LikelihoodAt, people: tuple[str, ...]) -> None:
    """Add the model's parameters to the current PyMC model, as Deterministics."""
    for variable in variables(point.likelihood):
        if variable.dim:
            pm.modelcontext(None).add_coord(variable.dim, variable.labels)
        dims = (*people, variable.dim) if variable.dim else people
        pm.Deterministic(variable.name, variable.gather(point.named, pt), dims=dims)


def observe(point: LikelihoodAt, counts: Ints, people: tuple[str, ...]) -> Array:
    """Add the parameters and the observed counts to the current model. Returns the trials, (tree, …)."""
    likelihood = point.likelihood
    name_parameters(point, people)
    dims = (*people, *cell_coords(likelihood))
    responses = pm.Data(unused_name(likelihood, "responses"), counts.astype(float), dims=dims)
    trials = pt.specify_shape(responses, counts.shape).sum(axis=-1)
    pm.CustomDist(
        unused_name(likelihood, "counts"),
        pt.moveaxis(point.log_cells, (0, 1), (-2, -1)),
        trials,
        logp=_loglik,
        random=_respond,
        signature="(k),()->(k)",
        observed=responses,
        dims=dims,
    )
    return trials.T


def coordinates_for(likelihood: Likelihood, priors: Priors) -> UnconstrainingMap:
    """The coordinates of the model that `build` makes. Its free variable is measured from their `start`."""
    return UnconstrainingMap(likelihood, plain=bool(priors))


def _own_prior(coordinates: UnconstrainingMap, x: Array, placed: Placed, priors: Priors) -> Array:
    given, total = dict(priors), 0.0
    for at, name in enumerate(coordinates.likelihood.free):
        if name in given:
            total += pm.logp(given[name], placed.point.shared[name]) + placed.of_shared[name]
        else:
            total += -0.5 * ((x[at] - coordinates.typical[at]) / WEAK_SD) ** 2
    return total


def _loglik(counts: Array, log_cells: Array, trials: Array) -> Array:
    return (counts * log_cells).sum(axis=-1)


def _respond(
    log_cells: Floats, trials: Floats, rng: np.random.Generator, size: tuple[int, ...] | None = None
) -> Floats:
    cells = np.exp(log_cells)
    return rng.multinomial(trials.astype(np.int64), cells / cells.sum(axis=-1, keepdims=True), size).astype(
        float
    )
