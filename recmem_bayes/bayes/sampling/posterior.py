"""The two ways to a posterior: have it sampled, or take the PyMC model."""

from collections.abc import Mapping

import pymc as pm
from pytensor.tensor import TensorVariable

from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.base.notes import tell
from recmem_bayes.base.parallel import workers
from recmem_bayes.bayes.hierarchy.approximation import approximate
from recmem_bayes.bayes.hierarchy.formulas import Effects
from recmem_bayes.bayes.hierarchy.model import hierarchical_model
from recmem_bayes.bayes.hierarchy.sample import sample_hierarchy
from recmem_bayes.bayes.hierarchy.structure import Items, hierarchy
from recmem_bayes.bayes.model.individual import build, common_part
from recmem_bayes.bayes.model.priors import apply_priors
from recmem_bayes.bayes.results.datatree import Posterior
from recmem_bayes.bayes.results.prior_reliance import cautions, prior_flags
from recmem_bayes.bayes.results.verdict import verdict
from recmem_bayes.bayes.sampling.individual import sample_people
from recmem_bayes.bayes.sampling.nuts import Settings
from recmem_bayes.bayes.sampling.prior import prior_of
from recmem_bayes.bayes.sampling.walls import suits_gradients
from recmem_bayes.core.catalog import ModelLike
from recmem_bayes.core.data import Data, check_data

# Each takes a few numbers in memory, so this many take some gigabytes.
_MOST_CELL_DRAWS = 5 * 10**8


def sample(
    data: Data,
    model: ModelLike,
    draws: int = 1000,
    chains: int = 4,
    seed: int = 0,
    jobs: int | None = None,
    priors: Mapping[str, TensorVariable] | None = None,
    *,
    hierarchical: bool = False,
    correlated: bool = False,
    effects: Effects | None = None,
    items: Items = False,
) -> Posterior:
    """Draws from the posterior of `pymc_model`, for one person or many, as the installed ArviZ takes them.

    A run that falls short of R-hat ≤ 1.01, bulk ESS ≥ 400 or under 0.5% divergences is repeated with
    more care. The group `diagnostics` says how each person fared; if anyone still falls short, so does
    a note on standard error. The same `seed` gives the same draws at any `jobs`.

    Args:
        draws: The draws to keep from each chain.
        priors, hierarchical, correlated, effects, items: As for `pymc_model`.
    """
    draws, chains = whole_number("draws", draws, 20, 10**6), whole_number("chains", chains, 1, 64)
    settings, seed = Settings(draws, chains, workers(jobs)), whole_number("seed", seed, 0, 2**63 - 1)
    if (size := check_data(data).counts.size * draws * chains) > _MOST_CELL_DRAWS:
        raise RecmemError(
            f"These draws would hold {size:,} predicted counts; the limit is {_MOST_CELL_DRAWS:,}. "
            "Ask for fewer draws, or sample the people in parts with `data.take`."
        )
    if hierarchical:
        structure = hierarchy(data, model, priors, correlated, effects, items)
        if data.log and data.log.item and not items:
            tell(
                f"The items ({data.log.item}) are added up. To give them effects, "
                "sample with items=True (--items)."
            )
        tree = sample_hierarchy(structure, settings, seed)
    else:
        _require_hierarchical(correlated, effects, items)
        whole, own = apply_priors(model, data.layout, priors)
        tree = sample_people(whole, data, own, settings, seed)
    converged, sentence = verdict(tree)
    notes = [sentence] * (not converged) + list(cautions(prior_flags(tree), len(data)))
    tell(*(f"{tree.attrs['model']}: {note}" for note in notes))
    return tree


def pymc_model(
    data: Data,
    model: ModelLike,
    *,
    priors: Mapping[str, TensorVariable] | None = None,
    hierarchical: bool = False,
    correlated: bool = False,
    effects: Effects | None = None,
    items: Items = False,
) -> pm.Model:
    """A plain `pm.Model` of one person, or of several along the dimension `id`.

    The free variable `coordinates` is flat and unbounded, and the model's parameters are Deterministics
    of it. The Potential `jeffreys` is 0.5·log det I in those parameters, and the Potential `jacobian`
    links the two. `counts` is observed, with a log density on the scale of `loglik`.

    With as many bias levels as shared parameters, and for `2htm_rating`, the Jeffreys prior falls to zero
    between some of its regions, and gradients cannot lead from one to the next. Such a model declares no
    gradient, so `pm.sample` takes its slice sampler, which can. `sample` is much faster.

    Args:
        priors: PyMC distributions for shared parameters, such as `{"R": pm.Beta.dist(2, 5)}`. The
            Jeffreys prior is a joint one, so it then gives way altogether to the Potential `prior`:
            these distributions, and weak normal priors on the other parameters' coordinates. A
            hierarchical model takes "R_mean", "R_sd" and "R_effect" instead, and a number for
            "correlation", the LKJ prior's eta.
        hierarchical: Draw people's coordinates from a normal population, in place of the Jeffreys prior.
        correlated: Let all of a person's coordinates correlate, not only one parameter's across conditions.
        effects: A formula such as `"mu ~ group * condition + lag"`, or a list of them, in people's traits,
            the conditions and columns of trials. A dict such as `{"R": ["group", "age"]}` estimates each
            trait's effect apart in each condition.
        items: Give each item a baseline strength and an effect on the memory parameters, or on the
            parameters in this list. The data must have been read with `item`.
    """
    check_data(data)
    if hierarchical:
        structure = hierarchy(data, model, priors, correlated, effects, items)
        return hierarchical_model(structure, [each.rows for each in approximate(structure)])
    _require_hierarchical(correlated, effects, items)
    whole, own = apply_priors(model, data.layout, priors)
    share = common_part(whole, data)
    counts, ids = data.counts[:, share.trees], data.ids if len(data) > 1 else None
    return build(
        share.likelihood, counts if ids else counts[0], own, ids, suits_gradients(prior_of(share, own))
    )


def _require_hierarchical(*options: object) -> None:
    if any(options):
        raise RecmemError(
            "Correlations, effects and items belong to a population: ask for a hierarchical model."
        )
