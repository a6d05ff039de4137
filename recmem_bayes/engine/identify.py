"""Whether a design can tell a model's parameter values apart."""

import numpy as np

from recmem_bayes.base.arrays import Floats, stream
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core import identify
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.design import Design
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
    try:
        applied = likelihood(model, used.layout)
    except RecmemError as error:
        return str(error)
    return identify.why_unidentified(applied, tuple(trials > 0 for trials in used.trials))


def typical_points(compiled: Program, count: int) -> Floats:
    """Points well inside the parameter space, with each set's criteria in order."""
    x = stream(0).uniform(0.15, 0.7, (count, compiled.size))
    first = 0
    for size in (len(each.criteria) for each in compiled.likelihood.criterion_sets):
        x[:, first : first + size] = (np.arange(size) + x[:, first : first + size] * 1.2) / size
        first += size
    return x
