"""The marginal likelihood under the normalised Jeffreys prior."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Bools, Ints, stream
from recmem_bayes.base.errors import number
from recmem_bayes.base.parallel import spread, tracked
from recmem_bayes.base.result import Result, Section
from recmem_bayes.bayes.model.people import Estimable, estimable_parts
from recmem_bayes.bayes.sampling.importance import Integral, adapt, integrate
from recmem_bayes.bayes.sampling.prior import Prior, prior_of
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.core.likelihood import likelihood as apply_model
from recmem_bayes.core.validity import require_in_reach

# The normalising constant's share of the error. It is small because people who share a design share it.
_PRIOR_SHARE = 0.3
_NORMALISING, _PERSON = range(2)


@dataclass(frozen=True, eq=False, repr=False)
class Evidence(Result):
    """Each person's log marginal likelihood, on the scale of `loglik`."""

    model: str
    _table: pd.DataFrame
    _errors: pd.DataFrame

    @property
    def total(self) -> float:
        """The sum over the people who have one."""
        return float(self._table["log_marginal"].sum())

    @property
    def total_se(self) -> float:
        """That sum's error."""
        return self.error_of_sum(np.ones(len(self._table), dtype=bool))

    def error_of_sum(self, people: Bools) -> float:
        """The error of the sum over the people in this mask.

        Their own errors are independent. That of a normalising constant which they share adds up linearly.
        """
        errors = self._errors[people[self._errors.index]]
        return math.hypot(*errors["own"], *errors.groupby("prior")["shared"].sum())

    def to_frame(self) -> pd.DataFrame:
        """A row per person: id, log_marginal, se, pareto_k, flags."""
        return self._table.copy()

    def sections(self) -> list[Section]:
        return [(f"{self.model}: log marginal likelihood under the Jeffreys prior", self.to_frame())]

    def remarks(self) -> list[str]:
        count = self._table["log_marginal"].count()
        return [f"Sum over {count} people: {self.total:.2f} ± {self.total_se:.2f}."] if count > 1 else []


def marginal_likelihood(
    data: Data, model: ModelLike, se: float = 0.02, seed: int = 0, jobs: int | None = None
) -> Evidence:
    """log ∫ likelihood · prior for each person, to a standard error `se`.

    It is the ratio of two integrals of the PyMC model's density, with and without the counts, each by
    adaptive importance sampling. Where `se` is not reached or cannot be trusted, `flags` says so. A person
    whose trials do not identify the model has no value, and the reason in `flags`.
    """
    se, whole = number("se", se, 0.001, 1), apply_model(get_model(model), check_data(data).layout)
    require_in_reach(whole.model)
    shares = estimable_parts(whole, data)
    usable = {row: share for row, share in enumerate(shares) if isinstance(share, Estimable)}
    priors = {row: prior_of(share) for row, share in usable.items()}
    distinct = list(dict.fromkeys(priors.values()))
    own_se = se * math.sqrt(1 - _PRIOR_SHARE**2)
    pieces = [(share, data.counts[row], own_se, stream(seed, _PERSON, row)) for row, share in usable.items()]
    normalising = [(p, se * _PRIOR_SHARE, stream(seed, _NORMALISING, at)) for at, p in enumerate(distinct)]
    constants = dict(zip(distinct, spread(Prior.integral, normalising, jobs), strict=True))
    joints = dict(zip(usable, tracked(f"Evidence for {whole.model.name}", _joint, pieces, jobs), strict=True))
    rows = [
        (person, *_ratio(joints[row], constants[priors[row]]))
        if row in usable
        else (person, *[np.nan] * 3, share)
        for row, (person, share) in enumerate(zip(data.ids, shares, strict=True))
    ]
    table = pd.DataFrame(rows, columns=["id", "log_marginal", "se", "pareto_k", "flags"])
    errors = {row: (joints[row].se, constants[p].se, distinct.index(p)) for row, p in priors.items()}
    return Evidence(
        whole.model.name, table, pd.DataFrame.from_dict(errors, "index", columns=["own", "shared", "prior"])
    )


def _joint(share: Estimable, counts: Ints, se: float, rng: np.random.Generator) -> Integral:
    prior = prior_of(share)
    target = prior.posterior(counts[share.trees])
    return integrate(adapt(target, prior.density.coordinates.typical, rng), target, se, rng)


def _ratio(joint: Integral, constant: Integral) -> tuple[float, float, float, str]:
    flag = "" if joint.sound and constant.sound else "uneven weights: the error may be larger than stated"
    shape = max(joint.pareto_k, constant.pareto_k)
    return joint.value - constant.value, math.hypot(joint.se, constant.se), shape, flag
