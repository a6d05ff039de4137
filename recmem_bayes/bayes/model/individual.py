"""The PyMC model: flat coordinates, their Jacobian, the Jeffreys Potential, and the counts."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.bayes.model.backend import TENSORS, without_c
from recmem_bayes.bayes.model.coordinates import Placed, UnconstrainingMap
from recmem_bayes.bayes.model.people import Estimable, estimable_parts
from recmem_bayes.bayes.model.variables import cell_coords, unused_name, variables
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Layout
from recmem_bayes.core.fisher import Point
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model

Priors = tuple[tuple[str, Any], ...]
# Of each coordinate that keeps no Jeffreys prior and was given no other. It is about the Jeffreys prior's.
WEAK_SD = 1.5


def individual_model(data: Data, model: ModelLike, priors: Mapping[str, Any] | None) -> pm.Model:
    """The model of one person, or of several who are independent of each other."""
    whole, own = apply_priors(model, data.layout, priors)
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
    counts = data.counts[:, usable[0].trees]
    if len(data) == 1:
        return build(usable[0].likelihood, counts[0], own)
    return build(usable[0].likelihood, counts, own, data.ids)


def build(model: Likelihood, counts: Ints, priors: Priors = (), ids: Iterable[str] | None = None) -> pm.Model:
    """The model of `counts` with the axes (tree, category), or with `ids` (person, tree, category)."""
    coordinates, people = coordinates_for(model, priors), () if ids is None else ("id",)
    axis = unused_name(model, "coordinate")
    coords = {axis: coordinates.labels, **cell_coords(model), **({} if ids is None else {"id": list(ids)})}
    with pm.Model(coords=coords, model=None) as built:
        free = pm.Flat(unused_name(model, "coordinates"), dims=(*people, axis))
        x = (pt.specify_shape(free, (*counts.shape[:-2], coordinates.size)) + coordinates.start).T
        placed = coordinates.place(x, TENSORS)
        trials = observe(placed.point, counts, people)
        if priors:
            pm.Potential(unused_name(model, "prior"), _own_prior(coordinates, x, placed, priors), dims=people)
        else:
            pm.Potential("jeffreys", jeffreys(placed.point, trials), dims=people)
            pm.Potential(unused_name(model, "jacobian"), placed.log_jacobian, dims=people)
    return built


def jeffreys(point: Point, trials: Any) -> Any:
    """The log of the unnormalised Jeffreys density."""
    return 0.5 * point.log_det(trials)


def observe(point: Point, counts: Ints, people: tuple[str, ...]) -> Any:
    """Add the parameters and the observed counts to the current model. Returns the trials, (tree, …)."""
    model, built = point.likelihood, pm.modelcontext(None)
    for variable in variables(model):
        if variable.dim:
            built.add_coord(variable.dim, variable.labels)
        dims = (*people, variable.dim) if variable.dim else people
        pm.Deterministic(variable.name, variable.gather(point.named, pt), dims=dims)
    dims = (*people, *cell_coords(model))
    responses = pm.Data(unused_name(model, "responses"), counts.astype(float), dims=dims)
    trials = pt.specify_shape(responses, counts.shape).sum(axis=-1)
    pm.CustomDist(
        unused_name(model, "counts"),
        pt.moveaxis(point.log_cells, (0, 1), (-2, -1)),
        trials,
        logp=_loglik,
        random=_respond,
        signature="(k),()->(k)",
        observed=responses,
        dims=dims,
    )
    return trials.T


def coordinates_for(model: Likelihood, priors: Priors) -> UnconstrainingMap:
    """The coordinates of the model that `build` makes. Its free variable is measured from their `start`."""
    return UnconstrainingMap(model, plain=bool(priors))


def check_priors(priors: Mapping[str, Any] | None, names: Iterable[str]) -> dict[str, Any]:
    """`priors`, if each has one of these names and is a distribution of one real number."""
    if not isinstance(priors, Mapping | None):
        raise RecmemError("priors: expected a dict from names to PyMC distributions.")
    known = list(names)
    for name, prior in (priors or {}).items():
        if name not in known:
            raise RecmemError(f"priors: {name!r} cannot be given a prior. {suggest(str(name), known)}")
        is_distribution = isinstance(getattr(getattr(prior, "owner", None), "op", None), pm.Distribution)
        if not is_distribution or prior.name or prior.ndim or not prior.dtype.startswith("float"):
            raise RecmemError(
                f"priors[{name!r}]: expected a continuous distribution of one number, "
                "made with `.dist`, as in pm.Beta.dist(2, 5)."
            )
        if pm.pytensorf.rvs_in_graph(prior.owner.inputs):
            raise RecmemError(f"priors[{name!r}]: its own parameters must be numbers, not random variables.")
    return dict(priors or {})


def apply_priors(
    model: ModelLike, layout: Layout, priors: Mapping[str, Any] | None
) -> tuple[Likelihood, Priors]:
    """The likelihood, with ranges narrowed to where the priors have mass, and each free parameter's prior.

    A parameter's bare name stands for it in every condition.
    """
    whole = apply_model(get_model(model), layout)
    members: dict[str, list[str]] = {}
    for variable in variables(whole):
        for column, source in zip(variable.columns, variable.sources, strict=True):
            if isinstance(source, str) and source not in whole.criteria:
                members.setdefault(variable.name, []).append(source)
                members[column] = [source]
    given = check_priors(priors, members)
    own: dict[str, Any] = {}
    for name, prior in given.items():
        for source in members[name]:
            if own.setdefault(source, prior) is not prior:
                raise RecmemError(f"priors: {source} is given two priors.")
    limits = []
    for parameter in whole.shared:
        if parameter.name in own:
            low, high = support(own[parameter.name])
            limits += [f"{parameter.name} >= {low!r}"] if low > parameter.low else []
            limits += [f"{parameter.name} <= {high!r}"] if high < parameter.high else []
    return apply_model(whole.model.restrict(*limits, name=whole.model.name), layout), tuple(own.items())


def support(prior: Any) -> list[float]:
    """The ends of a distribution's range, from the transform that PyMC would sample it under."""
    with without_c(), pm.Model(model=None) as scratch:
        variable = scratch.register_rv(prior.owner.clone().outputs[prior.index], "variable")
        transform, ends = scratch.rvs_to_transforms[variable], np.array([-np.inf, np.inf])
        if transform is not None:
            with np.errstate(all="ignore"):
                ends = transform.backward(
                    pt.constant([-1e3, 1e3], dtype="float64"), *variable.owner.inputs
                ).eval()
    return sorted(map(float, ends))


def _own_prior(coordinates: UnconstrainingMap, x: Any, placed: Placed, priors: Priors) -> Any:
    given, total = dict(priors), 0.0
    for at, name in enumerate(coordinates.likelihood.free):
        if name in given:
            total += pm.logp(given[name], placed.point.shared[name]) + placed.of_shared[name]
        else:
            total += -0.5 * ((x[at] - coordinates.typical[at]) / WEAK_SD) ** 2
    return total


def _loglik(counts: Any, log_cells: Any, trials: Any) -> Any:
    return (counts * log_cells).sum(axis=-1)


def _respond(log_cells: Floats, trials: Floats, rng: np.random.Generator, size: Any = None) -> Floats:
    cells = np.exp(log_cells)
    return rng.multinomial(trials.astype(np.int64), cells / cells.sum(axis=-1, keepdims=True), size).astype(
        float
    )
