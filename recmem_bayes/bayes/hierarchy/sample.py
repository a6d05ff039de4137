"""A hierarchy's posterior."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pymc as pm
import xarray as xr
from scipy import stats

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.base.parallel import tracked
from recmem_bayes.base.progress import progress
from recmem_bayes.bayes.compile.sampler import from_python
from recmem_bayes.bayes.hierarchy.density import HierarchyDensity, Members, Whitened
from recmem_bayes.bayes.hierarchy.group import describe_populations
from recmem_bayes.bayes.hierarchy.population import PARTIALS
from recmem_bayes.bayes.hierarchy.structure import Hierarchy
from recmem_bayes.bayes.hierarchy.trial_results import memorability, predicted_counts
from recmem_bayes.bayes.model.backend import without_c
from recmem_bayes.bayes.model.priors import in_words
from recmem_bayes.bayes.model.variables import cell_coords, unused_name
from recmem_bayes.bayes.results.assemble import PRIOR_DRAWS, Person, assemble, finish, statistics
from recmem_bayes.bayes.results.convergence import Diagnosis
from recmem_bayes.bayes.results.datatree import SAMPLE, Posterior, values_in
from recmem_bayes.bayes.results.derived import predicted
from recmem_bayes.bayes.sampling.nuts import Chains, Settings, run_chains

_SAMPLING, _PRIOR, _PREDICTING = range(3)
# Replicating single trials takes about 0.1 µs for each trial and draw, so a large study uses fewer draws.
_MOST_REPLICATED_TRIALS, _FEWEST_REPLICAS = 50_000_000, 500
_WARMUP = 300  # chains start in the bulk of a posterior that is already scaled
_KEPT_MASS = 0.95  # of the normal distribution in `_log_ratios`


def sample_hierarchy(hierarchy: Hierarchy, settings: Settings, seed: int) -> Posterior:
    """The joint posterior of the populations and their members."""
    likelihood = hierarchy.likelihood
    with progress(f"Sampling {likelihood.model.name}"):
        chains, members = sample_members(hierarchy, settings, stream(seed, _SAMPLING))
    with without_c():
        priors = hierarchy.distributions()
        drawn = pm.draw(list(priors.values()), PRIOR_DRAWS, random_seed=stream(seed, _PRIOR))
    prior = {name: values.T[:, None] for name, values in zip(priors, drawn, strict=True)}
    variables = {name: draws for each in members for name, draws in each.variables.items()}
    groups = assemble(
        likelihood, hierarchy.data, _people(hierarchy, chains, members[0], prior, settings.cores, seed)
    )
    for name, values in (("posterior", variables), ("prior", prior)):
        groups[name] = describe_populations(hierarchy, values).merge(
            groups[name], join="exact", compat="equals"
        )
    if hierarchy.trials:
        _add_trials(groups, hierarchy, members, settings.cores, seed)
    overall = _diagnosis_of_populations(groups["posterior"], chains)
    groups["diagnostics"].attrs = {**overall._asdict(), "problem": overall.problem()}
    groups["sample_stats"] = statistics(chains.statistics, SAMPLE)
    ratios = {"log_ratio": ((*SAMPLE, "id"), np.moveaxis(_log_ratios(members[0]), 0, -1))}
    groups["leave_out"] = xr.Dataset(ratios, {"id": list(hierarchy.data.ids)})
    terms = "; ".join(hierarchy.regression.formulas())
    return finish(
        likelihood, groups, prior="hierarchical", priors=_priors_in_words(hierarchy), effects=terms, seed=seed
    )


def sample_members(
    hierarchy: Hierarchy, settings: Settings, rng: np.random.Generator
) -> tuple[Chains, list[Members]]:
    """The chains, and the draws of each population."""
    density, coordinates = HierarchyDensity(hierarchy), hierarchy.coordinates
    whitened, members = Whitened(density), list[Members]()

    def watched(points: Floats) -> Floats:
        members[:] = density.members(whitened.points(points))
        people, *items = (each.coordinates for each in members)
        free = coordinates.values(people[..., : coordinates.size]).values()
        others = [np.moveaxis(x, -1, 0) for x in (people[..., coordinates.size :], *items)]
        arrays = [*(draws for each in members for draws in each.variables.values()), *free, *others]
        return np.concatenate([array.reshape(-1, *points.shape[:2]) for array in arrays])

    # Among thousands of items' effects, R-hat passes 1.01 by chance unless the draws are nearly independent.
    settings = settings._replace(caution=0, warmup=_WARMUP, thinning=2 if hierarchy.items else 1)
    return run_chains(from_python(whitened, density.size), watched, settings, rng), members


def _people(
    hierarchy: Hierarchy, chains: Chains, members: Members, prior: Mapping[str, Floats], cores: int, seed: int
) -> list[Person]:
    coordinates, moments = hierarchy.coordinates, hierarchy.people.moments(prior, np)

    def person(row: int) -> Person:
        rng, (x, slopes) = (
            stream(seed, _PREDICTING, row),
            np.split(members.coordinates[row], [coordinates.size], -1),
        )
        values, normals = coordinates.values(x), rng.standard_normal((hierarchy.people.size, 1, PRIOR_DRAWS))
        expected = moments.member(hierarchy.regression.traits[row], normals)[: coordinates.size]
        draws = np.array([*values.values(), *np.moveaxis(slopes, -1, 0)])
        diagnosis = Diagnosis.of(draws, chains.diagnosis.divergences)
        derived = predicted(hierarchy.likelihood, values, hierarchy.data.counts[row], rng)
        before = coordinates.values(np.stack(expected, axis=-1))
        return Person(values, before, derived, diagnosis, diagnosis.problem(), chains.effort)

    return list(tracked("Predicting", person, [(row,) for row in range(len(hierarchy.data))], cores))


def _add_trials(
    groups: dict[str, xr.Dataset], hierarchy: Hierarchy, members: Sequence[Members], cores: int, seed: int
) -> None:
    """Add the slopes, the items and the trials, and replace the predictions for a typical trial by theirs."""
    model, likelihood, ids = hierarchy.trials, hierarchy.likelihood, list(hierarchy.data.ids)
    assert model is not None
    posterior, name = groups["posterior"], lambda text: unused_name(likelihood, text)
    slopes = members[0].coordinates[..., hierarchy.coordinates.size :]
    effects, shape = members[-1].coordinates, slopes.shape[1:3]
    if model.slopes:
        dim, scales = name("covariate"), hierarchy.people.scales[hierarchy.coordinates.size :]
        coords = {dim: [slope.label for slope in model.slopes], f"{dim}_scale": (dim, scales)}
        posterior[name("slope")] = xr.DataArray(np.moveaxis(slopes, 0, 2), coords, (*SAMPLE, "id", dim))
    if hierarchy.items:
        dims = (*SAMPLE, name("item"), name("item_parameter"))
        labels = {dims[2]: list(model.items), dims[3]: list(hierarchy.items.labels)}
        posterior[name("item_effect")] = xr.DataArray(np.moveaxis(effects, 0, 2), labels, dims)
        medians = {key: draws.ravel() for key, draws in values_in(likelihood, posterior, "_group").items()}
        areas = memorability(model, medians, _draws_last(effects))
        posterior[name("memorability")] = dims[:3], areas.T.reshape(*shape, -1)
    replicas = max(_MOST_REPLICATED_TRIALS // len(model.tree), _FEWEST_REPLICAS)
    kept = slice(None, None, math.ceil(math.prod(shape) / replicas))
    free = {
        key: draws[:, kept].reshape(-1, len(ids)).T.copy()
        for key, draws in values_in(likelihood, posterior).items()
    }
    values = model.values(free, _draws_last(slopes[:, :, kept]), _draws_last(effects[:, :, kept]))
    pieces = [(model, row, values, stream(seed, _PREDICTING, row, 0)) for row in range(len(ids))]
    both = np.stack(list(tracked("Predicting trials", predicted_counts, pieces, cores)), axis=2)
    expected, replicated = both.reshape(2, shape[0], -1, *both.shape[2:])
    cells = cell_coords(likelihood)
    axes, ticks = (*SAMPLE, "id", *cells), {"draw": np.arange(shape[1])[kept], "id": ids, **cells}
    groups["posterior_predictive"] = xr.Dataset({name("counts"): (axes, replicated.astype(np.int32))}, ticks)
    groups["expected_data"] = xr.Dataset({name("counts"): (axes, expected)}, ticks)
    groups["trial_data"] = model.to_dataset(ids)
    del groups["log_likelihood"]


def _draws_last(coordinates: Floats) -> Floats:
    """(member, chain, draw, coordinate) as (member, coordinate, draw)."""
    members, chains, draws, size = coordinates.shape
    return np.moveaxis(coordinates, -1, 1).reshape(members, size, chains * draws).copy()


def _diagnosis_of_populations(posterior: xr.Dataset, chains: Chains) -> Diagnosis:
    """Of all that belongs to no one person, items included."""
    arrays = [array.transpose(..., *SAMPLE).values for array in posterior.values() if "id" not in array.dims]
    rows = np.concatenate([array.reshape(-1, *array.shape[-2:]) for array in arrays])
    return Diagnosis.of(rows[np.ptp(rows, axis=(1, 2)) > 1e-12], chains.diagnosis.divergences)


def _log_ratios(people: Members) -> Floats:
    """log q(z) − log p(z | population) of each person's scores z, which `loo` needs to leave them out.

    q is the normal distribution of their draws, cut so that its tails are the lighter (Geweke, 1999).
    """
    ratios = np.empty(people.log_density.shape)
    for row, scores in enumerate(people.scores):
        z = scores.reshape(-1, scores.shape[-1]) - scores.mean(axis=(0, 1))
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(z.T)))
        variances = np.maximum(variances, np.finfo(float).eps)
        distances = ((z @ axes) ** 2 / variances).sum(axis=1)
        log_q = -0.5 * (distances + np.log(2 * np.pi * variances).sum()) - math.log(_KEPT_MASS)
        inside = distances < stats.chi2.ppf(_KEPT_MASS, len(variances))
        ratios[row] = np.where(inside, log_q, -np.inf).reshape(scores.shape[:2]) - people.log_density[row]
    return ratios


def _priors_in_words(hierarchy: Hierarchy) -> str:
    priors = hierarchy.distributions()
    described = [
        f"{name} ~ {in_words(prior)}" for name, prior in priors.items() if not name.endswith(PARTIALS)
    ]
    correlations = [f"correlations ~ LKJ(eta = {hierarchy.people.eta:g})"] * (len(described) < len(priors))
    return "; ".join(described + correlations)
