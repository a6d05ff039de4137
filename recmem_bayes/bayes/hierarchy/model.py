"""A hierarchy as a PyMC model.

A member's coordinates are sampled as z, their standard scores under a normal approximation to their posterior
given the population. They are taken a set at a time, each given the sets before it. If the member's trials
have precision H about a set x, and pull b = H·x̂, and the population gives x a mean m and a covariance LLᵀ,

    x = m + L·s,    s = C⁻ᵀ(C⁻¹Lᵀ(b − H·m) + z),    where CCᵀ = I + LᵀHL.

That is the non-centred form for someone who says little, and the centred form for one who says much.
It is an exact change of variables whatever H and b are: they only set the sampler's pace.
"""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from recmem_bayes.base.arrays import Floats
from recmem_bayes.bayes.compile.function import Compiler, Function
from recmem_bayes.bayes.hierarchy.population import Population
from recmem_bayes.bayes.hierarchy.structure import Hierarchy
from recmem_bayes.bayes.model.backend import TENSORS, without_c
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.bayes.model.individual import name_parameters, observe
from recmem_bayes.bayes.model.variables import cell_coords, unused_name
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.logspace import Array

_Vector = Sequence[Array]


class MemberFunctions(NamedTuple):
    """Functions of one member of a population. Their point is the population's variables, then the scores.

    Their data are the member's row of the approximation, their share of the population's log prior, and
    either their counts or the gradient of the trials' log-likelihood by their `values`.

    Attributes:
        density: The member's part of the log density, and its gradient. Without counts, the trials' part
            is that gradient times the values: it has the right slope, and the caller mends its height.
        values: A person's free parameters and slopes, or an item's effects.
        record: The population's variables, the member's coordinates, and the log density of their scores.
        sizes: The length of each of the population's variables.
    """

    density: Function
    values: Callable[[], Function]
    record: Function
    sizes: dict[str, int]


def hierarchical_model(hierarchy: Hierarchy, approximations: Sequence[Floats]) -> pm.Model:
    """The PyMC model of all people and items, given the rows of each population's approximation."""
    likelihood, trials, size = hierarchy.likelihood, hierarchy.trials, hierarchy.coordinates.size
    name = partial(unused_name, likelihood)
    with pm.Model(coords={"id": list(hierarchy.data.ids), **cell_coords(likelihood)}, model=None) as built:
        x = _add_population(hierarchy.people, approximations[0], ("id",), name)
        point = hierarchy.coordinates.place(x.T[:size], TENSORS).point
        if trials is None:
            observe(point, hierarchy.data.counts, ("id",))
            return built
        name_parameters(point, ("id",))
        effects = None
        if hierarchy.items:
            built.add_coord(name("item"), trials.items)
            effects = _add_population(hierarchy.items, approximations[1], (name("item"),), name)
        values = trials.values(point.named, x[:, size:], effects, TENSORS)
        pm.Potential(name("trials"), trials.log_likelihood(np.arange(len(trials.tree)), values, TENSORS))
    return built


@lru_cache(maxsize=32)
def member_functions(population: Population, likelihood: Likelihood, of_counts: bool) -> MemberFunctions:
    """The functions of one person, with or without their counts, or of one item."""
    name, size = partial(unused_name, likelihood), population.size
    coordinates, prefix = UnconstrainingMap(likelihood, plain=True), population.prefix
    with without_c(), pm.Model(model=None) as built:
        values = x = _add_population(
            population, np.full(size * (1 + size) + population.columns, 0.1), (), name
        )
        variables, scores = built.free_RVs[:-1], built.potentials[0]
        share = pm.Data(name("share"), 1.0)
        if not prefix:
            point = coordinates.place(x[: coordinates.size], TENSORS).point
            values = pt.concatenate(
                [pt.stack([point.named[each] for each in likelihood.free]), x[coordinates.size :]]
            )
        if of_counts:
            counts = pm.Data(name("responses"), likelihood.layout.cells.astype(float))
            pm.Potential(
                name("trials"),
                (pt.specify_shape(counts, likelihood.layout.cells.shape) * point.log_cells).sum(),
            )
        else:
            slopes = pt.specify_shape(pm.Data(name("responses"), np.ones(size)), (size,))
            pm.Potential(name("trials"), (slopes * values).sum())
        total = built.logp(vars=built.potentials) + share * built.logp(vars=variables)
        compiler = Compiler(built, [name(each) for each in (f"{prefix}approximation", "share", "responses")])
        values, *record = built.replace_rvs_by_values([values, *variables, x, scores])
    return MemberFunctions(
        compiler.function("density", [total], gradient=True),
        partial(compiler.function, "values", [values]),
        compiler.function("record", record),
        {variable.name: variable.type.shape[0] for variable in variables},
    )


def _add_population(
    population: Population, approximation: Floats, members: tuple[str, ...], unused: Callable[[str], str]
) -> TensorVariable:
    """Add a population and its members to the current model. Returns their coordinates, (…, coordinate)."""
    built, size = pm.modelcontext(None), population.size
    axis, scores, data, density, coordinates = (
        unused(population.prefix + name)
        for name in ("coordinate", "scores", "approximation", "population", "coordinates")
    )
    built.add_coord(axis, population.labels)
    variables = {name: built.register_rv(prior, name) for name, prior in population.distributions().items()}
    moments = population.moments(variables, pt)
    z = pt.specify_shape(pm.Flat(scores, dims=(*members, axis)), (*approximation.shape[:-1], size)).T
    known = pt.specify_shape(pm.Data(data, approximation), approximation.shape).T
    pulls, traits = known[:size], known[size * (1 + size) :]
    rows = [known[size * (1 + at) : size * (2 + at)] for at in range(size)]
    centres, total = moments.centre(traits), 0.0
    x, standard = dict[int, TensorVariable](), dict[int, TensorVariable]()
    for own in population.sets:
        loadings = [{k: moments.sds[i] * entry for k, entry in moments.factor[i].items()} for i in own]
        means = [
            centres[i] + sum(entry * standard[k] for k, entry in row.items() if k not in own)
            for i, row in zip(own, loadings, strict=True)
        ]
        spreads = [[row[k] for k in own[: rank + 1]] for rank, row in enumerate(loadings)]
        precision = [[rows[i][k] for k in own] for i in own]
        s, log_determinant = _standardised(
            spreads, precision, [pulls[i] for i in own], means, [z[i] for i in own]
        )
        total -= log_determinant + sum(0.5 * (each**2 + math.log(2 * math.pi)) for each in s)
        for i, mean, spread, each in zip(own, means, spreads, s, strict=True):
            standard[i], x[i] = each, mean + _dot(spread, s)
            pulls = pulls - rows[i] * x[i]
    pm.Potential(density, total, dims=members)
    return pm.Deterministic(
        coordinates, pt.stack([x[at] for at in range(size)], axis=-1), dims=(*members, axis)
    )


def _standardised(
    spreads: Sequence[_Vector], precision: Sequence[_Vector], pulls: _Vector, means: _Vector, z: _Vector
) -> tuple[_Vector, Array]:
    """s and log det C of the formula above. `spreads` has the rows of L to its diagonal."""
    size = len(z)
    columns = [[row[k] for row in spreads[k:]] for k in range(size)]  # those of L, from its diagonal down
    products = [[_dot(row[k:], columns[k]) for row in precision] for k in range(size)]  # the columns of HL
    residuals = [pull - _dot(row, means) for pull, row in zip(pulls, precision, strict=True)]
    factor: list[list[TensorVariable]] = []
    forward: list[TensorVariable] = []
    for i in range(size):
        row: list[TensorVariable] = []
        for k in range(i):
            row.append((_dot(columns[i], products[k][i:]) - _dot(row, factor[k])) / factor[k][k])
        diagonal = pt.sqrt(1 + _dot(columns[i], products[i][i:]) - _dot(row, row))
        forward.append((_dot(columns[i], residuals[i:]) - _dot(row, forward)) / diagonal)
        factor.append([*row, diagonal])
    s: list[TensorVariable] = []
    for i in reversed(range(size)):
        s.insert(0, (forward[i] + z[i] - _dot([row[i] for row in factor[i + 1 :]], s)) / factor[i][i])
    return s, sum(pt.log(row[-1]) for row in factor)


def _dot(first: _Vector, second: _Vector) -> Array:
    """The sum of products, as far as the shorter goes."""
    return sum(a * b for a, b in zip(first, second, strict=False))
