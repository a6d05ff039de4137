"""A posterior in the container that the installed ArviZ takes, and in a netCDF file.

A file has a group for each of the posterior's, as docs/bayes.md lists them, and the root attribute
`recmem_format`. A file of format 1 has no such attribute, and lacks only what was added since.
"""

import warnings
from collections.abc import Mapping
from importlib import metadata
from typing import Any

import numpy as np
import xarray as xr

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.files import PathLike, replacing
from recmem_bayes.bayes.model.variables import unused_name
from recmem_bayes.bayes.results.datatree import MODEL_RECORD, Posterior, group_of, likelihood_of
from recmem_bayes.bayes.results.pointwise import TRIALS, log_likelihood_of_trials

FORMAT, FORMAT_RECORD = 2, "recmem_format"
# Single trials' log-likelihoods follow from the draws. A file holds them, for ArviZ, up to 200 MB unpacked.
_MOST_SAVED_VALUES = 25_000_000


def for_arviz(groups: Mapping[str, xr.Dataset], attrs: Mapping[Any, Any]) -> Posterior:
    """These groups and each trial's log-likelihood, as `pm.sample` would return them here."""
    bare = _datatree(groups, attrs)
    by_tree = groups.get("log_likelihood", xr.Dataset())
    # ArviZ wants a single variable here, so the sums by tree stand beside it as a coordinate.
    pointwise = by_tree.set_coords(list(by_tree)).assign({TRIALS: log_likelihood_of_trials(bare)})
    groups = {**groups, "log_likelihood": pointwise}
    if not metadata.version("arviz").startswith("0."):
        return _datatree(groups, attrs)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # its daily notice of ArviZ 1
        from arviz import InferenceData
    return InferenceData(attrs=attrs, **groups)  # type: ignore[arg-type]


def save_posterior(tree: Posterior, path: PathLike) -> None:
    """Write a posterior to a netCDF file, which appears whole or not at all."""
    likelihood_of(tree)
    groups = {name: group_of(tree, name) for name in tree}
    pointwise, encoding = groups.pop("log_likelihood", xr.Dataset()), {}
    if TRIALS in pointwise and pointwise[TRIALS].size <= _MOST_SAVED_VALUES:
        encoding["/log_likelihood"] = {TRIALS: {"zlib": True, "complevel": 1, "shuffle": False}}
    else:
        pointwise = pointwise.drop_vars(TRIALS, errors="ignore")
    whole = _datatree(groups | {"log_likelihood": pointwise}, tree.attrs)
    with replacing(path) as scratch:
        # By way of memory, because HDF5 crashes the process if the disk fills.
        scratch.write_bytes(whole.to_netcdf(None, engine="h5netcdf", encoding=encoding))


def load_posterior(path: PathLike) -> Posterior:
    """The posterior in a file that `save_posterior` wrote, in this release or any earlier one."""
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            groups = {name: group_of(opened, name) for name in opened}
            groups["log_likelihood"] = groups["log_likelihood"].drop_vars(TRIALS, errors="ignore")
            groups = {name: group.load() for name, group in groups.items()}
            groups["observed_data"].attrs[MODEL_RECORD]
    except FileNotFoundError as error:
        raise RecmemError(f"Cannot read {path}: there is no such file.") from error
    except (OSError, ValueError, KeyError) as error:
        raise RecmemError(f"Cannot read {path}: it holds no saved posterior.") from error
    if opened.attrs.get(FORMAT_RECORD, 1) > FORMAT:
        raise RecmemError(f"Cannot read {path}: it was saved by a later version of recmem-bayes.")
    name = unused_name(likelihood_of(opened), "counts")
    replicas = groups["posterior_predictive"][name]
    if replicas.dtype.kind == "f" and replicas.notnull().all():  # as format 1 has them
        groups["posterior_predictive"][name] = replicas.astype(np.int64)
    return for_arviz(groups, opened.attrs)


def _datatree(groups: Mapping[str, xr.Dataset], attrs: Mapping[Any, Any]) -> xr.DataTree:
    datatree = xr.DataTree.from_dict(groups)
    datatree.attrs = attrs
    return datatree
