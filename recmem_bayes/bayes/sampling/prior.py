"""The normalised prior: independent draws from it, and the integral that normalises it."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.base.errors import RecmemError, number, whole_number
from recmem_bayes.base.progress import progress
from recmem_bayes.bayes.compile.density import Density, density
from recmem_bayes.bayes.model.people import Estimable, estimable_part
from recmem_bayes.bayes.model.priors import Priors
from recmem_bayes.bayes.sampling.importance import (
    BATCH,
    Integral,
    StudentMixture,
    Target,
    adapt,
    integrate,
    pareto_k,
    refit,
)
from recmem_bayes.bayes.sampling.placement import propose_criteria
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.design import Design, check_design
from recmem_bayes.core.likelihood import likelihood as apply_model
from recmem_bayes.core.validity import require_in_reach

# Draws are repeated so seldom that their effective number is this share of all.
_EFFECTIVE_SHARE = 0.97
_PILOT, _LEAST_PILOT_ESS = 4 * BATCH, 150
_ADAPTING, _DRAWING, _INTEGRATING = range(3)


def sample_prior(
    model: ModelLike, design: Design, draws: int = 10_000, seed: int = 0, *, piece: int = 0
) -> pd.DataFrame:
    """Draws from the normalised Jeffreys prior, with a column for each parameter and criterion.

    They come from the PyMC model's own density by rejection, so they are independent, but for the few
    that outweigh the envelope and are repeated. `attrs` has their effective number `ess`, the share of
    proposals `accepted`, and the `pareto_k` of the weights. The criteria of a bias level with no trials
    have no prior, and are missing.

    Args:
        piece: Each number gives its own set of draws, independent of the others with the same `seed`.
            A long study can so take its draws a piece at a time, in any order and on any machine.
    """
    draws = whole_number("draws", draws, 1, 10**7)
    rng = stream(seed, _DRAWING, whole_number("piece", piece, 0))
    share = _part(model, design)
    values, quality = prior_of(share).draw(draws, rng)
    frame = pd.DataFrame(share.whole.report(share.widen(values)))
    frame.attrs = quality
    return frame


def potential_integral(model: ModelLike, design: Design, se: float = 0.005, seed: int = 0) -> Integral:
    """log ∫ exp(Potential) over the parameters, from the PyMC model's own density. This is FIA_f."""
    return prior_of(_part(model, design)).integral(number("se", se, 2e-4, 1), stream(seed, _INTEGRATING))


def prior_of(share: Estimable, priors: Priors = ()) -> "Prior":
    """The prior for a design. It depends on the trees' shares of the trials, and not on their number."""
    if share.likelihood.lost_tails and not priors:
        raise RecmemError(share.likelihood.lost_tails)
    common = math.gcd(*share.design.trials)
    trials = tuple(count // common for count in share.design.trials)
    own = density(share.likelihood, priors)
    return _stored(own, trials, not priors and len(set(own.coordinates.set_sizes)) == 1)


@dataclass(frozen=True, eq=False)
class Prior:
    """A prior, and a proposal that fits it. The proposal is the same for every seed.

    Attributes:
        places: Whether criteria are proposed along the curve, leaving the mixture only the rest.
            That takes sets of one size.
    """

    density: Density
    trials: tuple[int, ...]
    places: bool

    def draw(self, count: int, rng: np.random.Generator) -> tuple[dict[str, Floats], dict[str, float]]:
        """Each free parameter's draws, and their quality.

        A proposal of weight w is kept w / envelope times on average, which is exact for any envelope.
        """
        mixture, envelope = self._proposal
        kept, weights, total = list[Floats](), list[Floats](), 0
        with progress("Drawing from the prior", count) as advance:
            while total < count:
                points, log_weights = mixture.weigh(self._target, BATCH, rng)
                copies = np.minimum(np.exp(log_weights - envelope), count) + rng.random(BATCH)
                kept.append(np.repeat(points, copies.astype(int), axis=0))
                weights += [log_weights] if len(weights) < 64 else []
                total += len(kept[-1])
                advance(len(kept[-1]))
        x = np.concatenate(kept)[rng.permutation(total)[:count]]
        repeats = np.unique(x[:, -1], return_counts=True)[1]
        return self.density.coordinates.values(x), {
            "ess": float(count**2 / (repeats @ repeats)),
            "accepted": total / (len(kept) * BATCH),
            "pareto_k": pareto_k(np.concatenate(weights)),
        }

    def integral(self, se: float, rng: np.random.Generator) -> Integral:
        """The log of the unnormalised density's integral."""
        return integrate(self._proposal[0], self._target, se, rng)

    def posterior(self, counts: Ints) -> Target:
        """This prior times the likelihood of `counts`, as importance sampling takes it."""
        return lambda x, _: (x, self.density.log_joint(x, counts))

    def _target(self, x: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        if not self.places:
            return x, self.density.log_prior(x, self.trials)
        x, log_proposal = propose_criteria(self.density.coordinates, x, self.trials, rng)
        return x, self.density.log_prior(x, self.trials) - log_proposal

    @cached_property
    def _proposal(self) -> tuple[StudentMixture, float]:
        """The mixture, and the log of the envelope."""
        coordinates, rng = self.density.coordinates, stream(0, _ADAPTING)
        size = len(coordinates.likelihood.shared) if self.places else coordinates.size
        mixture = adapt(self._target, coordinates.typical[:size], rng)
        for effort in range(4):
            points, log_weights = mixture.weigh(self._target, _PILOT * 2**effort, rng)
            top = log_weights.max()
            weights = np.exp(log_weights - top) if np.isfinite(top) else np.zeros(1)
            effective = weights.sum() ** 2 / max(weights @ weights, 1)
            if effective >= max(_LEAST_PILOT_ESS, len(weights) / 4 ** (effort + 1)):
                if self._strays(points, weights):
                    break
                return mixture, top + math.log(_envelope(weights))
            mixture = refit(mixture, self._target, _PILOT * 2**effort, 6 + 2 * effort, rng)
        raise RecmemError(
            f"The prior of {coordinates.likelihood.model.name} cannot be normalised: its integral is "
            "infinite, or too uneven to find. Give its parameters finite ranges."
        )

    def _strays(self, points: Floats, weights: Floats) -> bool:
        """Whether the mass runs off to where only overflow ends it, as an improper prior's does."""
        criteria = np.abs(points[:, len(self.density.coordinates.likelihood.shared) :])
        far = (self.density.coordinates.remoteness(points) > 0.75) | (criteria > 200).any(axis=1)
        return bool(weights[far].sum() > 0.01 * weights.sum())


_stored = lru_cache(maxsize=1024)(Prior)


def _envelope(weights: Floats) -> float:
    """The lowest envelope, for weights up to 1, at which few enough draws are repeats."""
    for envelope in np.geomspace(weights.mean(), 1, 40):
        whole, rest = np.divmod(weights / envelope, 1)
        if (whole + rest).sum() >= _EFFECTIVE_SHARE * (whole**2 + (2 * whole + 1) * rest).sum():
            break
    return float(envelope)


def _part(model: ModelLike, design: Design) -> Estimable:
    whole = apply_model(get_model(model), check_design(design).layout)
    require_in_reach(whole.model)
    try:
        return estimable_part(whole, design)
    except RecmemError as error:
        raise RecmemError(f"There is no Jeffreys prior: {error}") from None
