"""Whether a design can tell a model's parameter values apart."""

from functools import lru_cache

import numpy as np

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.design import Design, Layout
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.model import Model
from recmem_bayes.engine.program import Program, program


def identified_program(model: ModelLike, design: Design) -> Program:
    """The program for a model and design, or an error with the reason that they do not go together."""
    found = get_model(model)
    if reason := why_unidentified(found, design):
        raise RecmemError(reason)
    return program(likelihood(found, design.layout))


def why_unidentified(model: Model, design: Design) -> str:
    """The reason that a design cannot identify a model, or "" if it can."""
    used = design.without_empty_levels()
    return _reason(model, used.layout, tuple(trials > 0 for trials in used.trials))


def typical_points(compiled: Program, count: int) -> Floats:
    """Points well inside the parameter space, with each chain's criteria in order."""
    x = stream(0).uniform(0.15, 0.7, (count, compiled.size))
    for first, criteria in compiled.code.sets[["first_criterion", "criteria"]].tolist():
        x[:, first : first + criteria] = (
            np.arange(criteria) + x[:, first : first + criteria] * 1.2
        ) / criteria
    return x


@lru_cache(maxsize=1024)
def _reason(model: Model, layout: Layout, has_trials: tuple[bool, ...]) -> str:
    """Identified means that the Fisher information has full rank at typical points."""
    try:
        compiled = program(likelihood(model, layout))
    except RecmemError as error:
        return str(error)
    rates = int((layout.cells.sum(axis=1) - 1) @ has_trials)
    if compiled.size > rates:
        return (
            f"This design ({layout}) cannot identify {model.name}: "
            f"it has {compiled.size} parameters, and the data have {rates} free response rates."
        )
    if compiled.size == 0:
        return f"The restrictions leave {model.name} no free parameter."
    information = compiled.evaluate(typical_points(compiled, 32), has_trials, matrices=True).information
    scale = np.sqrt(np.maximum(information.diagonal(axis1=1, axis2=2), 1e-12))
    values, vectors = np.linalg.eigh(information / scale[:, :, None] / scale[:, None, :])
    if values[:, 0].max() > 1e-11:
        return ""
    names = np.array([*compiled.likelihood.criteria, *(p.name for p in compiled.likelihood.shared)])
    loose = names[(vectors[0][:, values[0] <= 1e-11] ** 2).sum(axis=1) > 1e-6]
    return (
        f"This design ({layout}) cannot identify {model.name}: the data do not determine {', '.join(loose)}."
    )
