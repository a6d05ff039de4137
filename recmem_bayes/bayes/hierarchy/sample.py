"""The hierarchical model, and its posterior.

A person's coordinate x is sampled as z, its standard score under a normal approximation to its posterior
given the population. If the person's trials have precision h about x, and pull b = h·x̂, and the
population gives x a mean m and a standard deviation τ (given the coordinates before it), then

    x = m + τ·s,    s = τ·(b − h·m) / (1 + hτ²) + z / sqrt(1 + hτ²).

That is the non-centred form for a person who says little, and the centred form for one who says much.
It is an exact change of variables whatever h and b are: they only set the sampler's pace.
"""

from functools import lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.base.parallel import progress, tracked
from recmem_bayes.bayes.compile.function import Compiler, Function
from recmem_bayes.bayes.compile.sampler import summed_over_rows
from recmem_bayes.bayes.hierarchy.group import describe_population
from recmem_bayes.bayes.hierarchy.population import Population, Structure
from recmem_bayes.bayes.model.backend import TENSORS, without_c
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.bayes.model.individual import observe
from recmem_bayes.bayes.model.variables import cell_coords, unused_name
from recmem_bayes.bayes.results.assemble import PRIOR_DRAWS, Person, assemble, finish, statistics
from recmem_bayes.bayes.results.convergence import Diagnosis
from recmem_bayes.bayes.results.datatree import SAMPLE, Posterior
from recmem_bayes.bayes.results.derived import predicted
from recmem_bayes.bayes.sampling.nuts import Chains, Settings, run_chains
from recmem_bayes.core.data import Data
from recmem_bayes.core.fisher import log_probabilities

_SCORING_STEPS, _DIFFERENCE = 30, 1e-5
_SAMPLING, _PRIOR, _PREDICTING = range(3)


def hierarchical_model(group: Population, data: Data) -> pm.Model:
    """The PyMC model of these people."""
    return _build(group.structure, data.counts, _guide(group, data), data.ids)


def sample_hierarchy(group: Population, data: Data, settings: Settings, seed: int) -> Posterior:
    """The joint posterior of the population and its people."""
    structure, coordinates = group.structure, group.structure.coordinates
    with progress(f"Sampling {structure.likelihood.model.name}"):
        chains, variables, x = sample_population(group, data, settings, stream(seed, _SAMPLING))
    with without_c():
        priors = structure.distributions()
        drawn = pm.draw(list(priors.values()), PRIOR_DRAWS, random_seed=stream(seed, _PRIOR))
    prior = {name: values.T[:, None] for name, values in zip(priors, drawn, strict=True)}
    moments = structure.moments(prior, np)

    def person(row: int) -> Person:
        rng, values = stream(seed, _PREDICTING, row), coordinates.values(x[row])
        expected = moments.person(group.columns[row], rng.standard_normal((coordinates.size, 1, PRIOR_DRAWS)))
        diagnosis = Diagnosis.of(np.array(list(values.values())), chains.diagnosis.divergences)
        derived = predicted(structure.likelihood, values, data.counts[row], rng)
        before = coordinates.values(np.stack(expected, axis=-1))
        return Person(values, before, derived, diagnosis, diagnosis.problem(), chains.effort)

    people = list(tracked("Predicting", person, [(row,) for row in range(len(data))], settings.cores))
    groups = assemble(structure.likelihood, data, people)
    for name, values in (("posterior", variables), ("prior", prior)):
        groups[name] = groups[name].merge(describe_population(group, values), join="exact", compat="equals")
    summaries = [array for name, array in groups["posterior"].items() if "id" not in array.dims]
    rows = np.concatenate([a.values.reshape(*a.shape[:2], -1) for a in summaries], axis=-1).transpose(2, 0, 1)
    overall = Diagnosis.of(rows[np.ptp(rows, axis=(1, 2)) > 1e-12], chains.diagnosis.divergences)
    groups["diagnostics"].attrs = {**overall._asdict(), "problem": overall.problem()}
    groups["sample_stats"] = statistics(chains.statistics, SAMPLE)
    return finish(structure.likelihood, groups, prior="hierarchical", seed=seed)


def sample_population(
    group: Population, data: Data, settings: Settings, rng: np.random.Generator
) -> tuple[Chains, dict[str, Floats], Floats]:
    """The chains, the population's variables as (element, chain, draw), and each person's coordinates."""
    size = group.structure.coordinates.size
    with without_c():
        log_density, expand, sizes = _kernels(group.structure)
    weights = np.full(len(data), 1 / len(data))
    rows = np.column_stack([data.counts.reshape(len(data), -1), _guide(group, data), weights])
    common = sum(sizes.values())

    def expanded(points: Floats) -> tuple[Floats, Floats]:
        own, x = np.split(points[..., common:], len(data), axis=-1), []
        for scores, row in zip(own, rows, strict=True):
            outputs = expand(np.concatenate([points[..., :common], scores], axis=-1), row)
            x.append(outputs[:, common:].reshape(*points.shape[:2], size).copy())
        return outputs[:, :common].T.reshape(common, *points.shape[:2]), np.array(x)

    def watched(points: Floats) -> Floats:
        variables, x = expanded(points)
        own = group.structure.coordinates.values
        return np.concatenate([variables, *(list(own(person).values()) for person in x)])

    chains = run_chains(summed_over_rows(log_density, rows, common), watched, settings, rng)
    variables, x = expanded(chains.points)
    return chains, dict(zip(sizes, np.split(variables, np.cumsum(list(sizes.values()))[:-1]), strict=True)), x


def _build(structure: Structure, counts: Ints, guide: Floats, ids: Any = None) -> pm.Model:
    """The model of one person's counts and guide, or with `ids` of everybody's."""
    model, coordinates = structure.likelihood, structure.coordinates
    people, size, axis = () if ids is None else ("id",), coordinates.size, unused_name(model, "coordinate")
    coords = {axis: coordinates.labels, **cell_coords(model), **({} if ids is None else {"id": list(ids)})}
    with pm.Model(coords=coords, model=None) as built:
        variables = {
            name: built.register_rv(prior, name) for name, prior in structure.distributions().items()
        }
        moments = structure.moments(variables, pt)
        free = pm.Flat(unused_name(model, "scores"), dims=(*people, axis))
        z = pt.specify_shape(free, (*counts.shape[:-2], size)).T
        known = pt.specify_shape(pm.Data(unused_name(model, "guide"), guide), guide.shape).T
        x, standard, total = [], list[Any](), 0.0
        for at, (centre, sd) in enumerate(zip(moments.centre(known[2 * size :]), moments.sds, strict=True)):
            precision, pull, row = known[at], known[size + at], moments.factor[at]
            mean = centre + sd * sum(entry * standard[other] for other, entry in row.items() if other != at)
            spread = sd * row[at]
            ratio = 1 + precision * spread**2
            standard.append(spread * (pull - precision * mean) / ratio + z[at] / pt.sqrt(ratio))
            total -= 0.5 * (standard[at] ** 2 + pt.log(2 * np.pi * ratio))
            x.append(mean + spread * standard[at])
        pm.Potential(unused_name(model, "population"), total, dims=people)
        placed = pm.Deterministic(
            unused_name(model, "coordinates"), pt.stack(x, axis=-1), dims=(*people, axis)
        )
        observe(coordinates.place(placed.T, TENSORS).point, counts, people)
    return built


@lru_cache(maxsize=16)
def _kernels(structure: Structure) -> tuple[Function, Function, dict[str, int]]:
    """For one person: their part of the log density; and the population's variables and their coordinates.

    The last of a person's data is their share of the population's log prior.
    """
    model = structure.likelihood
    guide = np.zeros(2 * structure.coordinates.size + structure.columns)
    with _build(structure, model.layout.cells.astype(np.int64), guide) as built:
        share = pm.Data(unused_name(model, "share"), 1.0)
    variables = built.free_RVs[:-1]
    total = built.logp(vars=[*built.potentials, *built.observed_RVs]) + share * built.logp(vars=variables)
    compiler = Compiler(built, [unused_name(model, name) for name in ("responses", "guide", "share")])
    values = built.replace_rvs_by_values([*variables, built[unused_name(model, "coordinates")]])
    sizes = {variable.name: variable.type.shape[0] for variable in variables}
    return compiler.function("density", [total], gradient=True), compiler.function("values", values), sizes


def _guide(group: Population, data: Data) -> Floats:
    """A row for each person: the precisions h, the pulls b, and the traits' columns.

    They come from Fisher scoring, with everybody held near the mean by a prior of precision 2.
    """
    coordinates = group.structure.coordinates
    x, held = np.tile(coordinates.typical, (len(data), 1)), 2 * np.eye(coordinates.size)
    for _ in range(_SCORING_STEPS):
        score, information = _score(coordinates, x, data.counts)
        pulled = score + (x.mean(axis=0) - x) @ held
        step = np.linalg.solve(information + held, pulled[..., None])[..., 0]
        x = (x + 0.7 * step / np.maximum(1, np.abs(step).max(axis=1, keepdims=True))).clip(-8, 8)
    marginal = 1 / np.diagonal(np.linalg.inv(information + held), axis1=1, axis2=2) - np.diag(held)
    precision = np.maximum(marginal, 0)
    return np.hstack([precision, precision * x + score, group.columns])


def _score(coordinates: UnconstrainingMap, x: Floats, counts: Ints) -> tuple[Floats, Floats]:
    """Each person's gradient of `loglik`, and Fisher information, in the coordinates."""
    steps = np.vstack([np.zeros(coordinates.size), _DIFFERENCE * np.eye(coordinates.size)])
    logs = log_probabilities(coordinates.likelihood, coordinates.values(x[:, None] + steps))
    slopes = np.nan_to_num((logs[:, 1:] - logs[:, :1]) / _DIFFERENCE, posinf=0, neginf=0)
    expected = np.nan_to_num(np.exp(logs[:, 0])) * counts.sum(axis=2, keepdims=True)
    return np.einsum("pktc,ptc->pk", slopes, counts), np.einsum(
        "pktc,pltc,ptc->pkl", slopes, slopes, expected
    )
