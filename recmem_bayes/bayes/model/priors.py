"""Users' own priors: checking them, applying them to a model, and putting them in words."""

import inspect
from collections.abc import Iterable, Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.logprob.utils import ParameterValueError
from pytensor.tensor import TensorVariable

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.bayes.model.backend import without_c
from recmem_bayes.bayes.model.variables import variables
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.design import Layout
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model

Priors = tuple[tuple[str, TensorVariable], ...]
_DESCRIBED_DRAWS = 100_000


def check_priors(
    priors: Mapping[str, TensorVariable] | None, names: Iterable[str]
) -> dict[str, TensorVariable]:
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
        _require_valid(name, prior)
    return dict(priors or {})


def apply_priors(
    model: ModelLike, layout: Layout, priors: Mapping[str, TensorVariable] | None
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
    own: dict[str, TensorVariable] = {}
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


def support(prior: TensorVariable) -> list[float]:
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


def in_words(prior: TensorVariable) -> str:
    """A distribution such as "Normal(mu = 0, sigma = 1)". A composed one is given by its quantiles."""
    op = prior.owner.op
    with without_c():
        for name in pm.distributions.continuous.__all__:
            family = getattr(pm, name)
            if type(op) is getattr(family, "rv_type", None) and "logp" in vars(family):
                names = list(inspect.signature(family.logp).parameters)[1:]
                values = (np.unique(value.eval()) for value in op.dist_params(prior.owner))
                texts = (" or ".join(f"{each:.3g}" for each in value) for value in values)
                return f"{name}({', '.join(f'{n} = {v}' for n, v in zip(names, texts, strict=False))})"
        low, middle, high = np.quantile(_drawn(prior, _DESCRIBED_DRAWS), [0.025, 0.5, 0.975])
    return f"a distribution with a median of {middle:.2g} and 95% of its mass from {low:.2g} to {high:.2g}"


def _drawn(prior: TensorVariable, count: int) -> np.ndarray:
    return pm.draw(change_dist_size(prior, (count,), expand=True), random_seed=0)


def _require_valid(name: str, prior: TensorVariable) -> None:
    """Refuse a distribution whose own parameters PyMC rejects, such as a negative standard deviation."""
    try:
        with without_c(), np.errstate(all="ignore"):
            if np.isnan(pm.logp(prior, np.ones(1) / 2).eval()).any():
                raise ParameterValueError("finite parameters")
    except ParameterValueError as error:
        raise RecmemError(
            f"priors[{name!r}]: this is no valid distribution. It needs {str(error).splitlines()[0]}."
        ) from None
