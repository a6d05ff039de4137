"""The log-likelihood of single trials at each draw, computed when it is asked for.

Written out, it would take 32 kB a trial: 1.5 GB for a study of a hundred people.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.bayes.model.trials import TrialModel, TrialValues
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.bayes.results.datatree import (
    SAMPLE,
    Posterior,
    data_of,
    group_of,
    likelihood_of,
    values_of,
    with_people,
)
from recmem_bayes.core.fisher import log_probabilities

TRIALS = "trials"
# People with fewer trials are padded with trials of probability 1. ArviZ can fit no tail to a constant,
# so these vary by a negligible amount.
_PADDING = 1e-9


class Observations(NamedTuple):
    """One person's trials in order of tree and category, with those that the model treats alike as one.

    Attributes:
        logs: The log probability of one such trial, (chain, draw, observation).
        repeats: The number of trials that each observation stands for.
    """

    logs: Floats
    repeats: Ints


class Pointwise:
    """What is needed to find any person's observations."""

    def __init__(self, posterior: Posterior) -> None:
        self.data, self._likelihood = data_of(posterior), likelihood_of(posterior)
        self._values = values_of(posterior)
        self.shape = next(iter(self._values.values())).shape
        self.trials = None
        if "trial_data" in posterior:
            self.trials = TrialModel.from_dataset(
                self._likelihood, group_of(posterior, "trial_data"), self.data.ids
            )
            self._slopes, self._items = (
                self._by_member(posterior, name) for name in ("slope", "item_effect")
            )

    @cached_property
    def trial_values(self) -> TrialValues:
        """The draws of a model of single trials, with chains end to end along the last axis."""
        assert self.trials is not None
        free = {name: draws.reshape(-1, self.shape[2]).T.copy() for name, draws in self._values.items()}
        return self.trials.values(free, self._slopes, self._items)

    def _by_member(self, posterior: Posterior, name: str) -> Floats | None:
        if (name := unused_name(self._likelihood, name)) not in posterior["posterior"]:
            return None
        array = posterior["posterior"][name]
        array = (with_people(array) if name == unused_name(self._likelihood, "slope") else array).transpose(
            ..., *SAMPLE
        )
        return np.ascontiguousarray(array.values.reshape(*array.shape[:2], -1))

    def observations(self, row: int) -> Observations:
        """Those of the person at this position."""
        if self.trials:
            own = self.trials.of_person(row)
            logs = self.trials.log_likelihood(own, self.trial_values).T if len(own) else np.zeros(0)
            return Observations(logs.reshape(*self.shape[:2], len(own)), np.ones(len(own), dtype=np.int64))
        counts, values = self.data.counts[row], {name: all_[..., row] for name, all_ in self._values.items()}
        return Observations(log_probabilities(self._likelihood, values)[..., counts > 0], counts[counts > 0])

    def at_own_mean(self, row: int) -> Floats:
        """A person's log probabilities, (trial, draw), as they vary with the items' effects alone.

        Without such effects there are no rows.
        """
        if not (self.trials and self.trials.item_effects):
            return np.zeros((0, self.shape[0] * self.shape[1]))
        linked, slopes, items = self.trial_values

        def mean(draws: Floats) -> Floats:
            return np.broadcast_to(draws.mean(axis=-1, keepdims=True), draws.shape)

        still = TrialValues(
            {name: mean(draws) for name, draws in linked.items()},
            slopes if slopes is None else mean(slopes),
            items,
        )
        return self.trials.log_likelihood(self.trials.of_person(row), still)


def log_likelihood_of_trials(posterior: Posterior) -> xr.DataArray:
    """An array with the dimensions (chain, draw, id, trial) that takes no memory until it is read."""
    pointwise = Pointwise(posterior)
    lazy = indexing.LazilyIndexedArray(_Trials(pointwise))
    coords = {dim: posterior["posterior"][dim].values for dim in SAMPLE} | {"id": list(pointwise.data.ids)}
    array = xr.DataArray(xr.Variable((*SAMPLE, "id", "trial"), lazy), coords)
    return array if "id" in posterior["posterior"].dims else array.isel(id=0)


class _Trials(BackendArray):
    """xarray's protocol for arrays that are read in parts."""

    def __init__(self, pointwise: Pointwise) -> None:
        self._pointwise, self.dtype = pointwise, np.dtype(float)
        self.shape = (*pointwise.shape, int(pointwise.data.trials.sum(axis=1).max()))

    def __deepcopy__(self, memo: object) -> "_Trials":
        return self

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Floats:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER, self._read)

    def _read(self, key: tuple[int | slice | Ints, ...]) -> Floats:
        wanted = [
            np.arange(*part.indices(size)) if isinstance(part, slice) else np.asarray(part)
            for part, size in zip(key, self.shape, strict=True)
        ]
        chains, draws, people, trials = map(np.atleast_1d, wanted)
        padding = -_PADDING * stream(0).random((*self.shape[:2], 1))
        found = np.empty((len(chains), len(draws), len(people), len(trials)))
        for at, row in enumerate(people):
            logs, repeats = self._pointwise.observations(row)
            columns = np.searchsorted(repeats.cumsum(), trials, side="right")
            found[:, :, at] = np.concatenate([logs, padding], axis=-1)[np.ix_(chains, draws, columns)]
        return found.reshape([len(positions) for positions in wanted if positions.ndim])
