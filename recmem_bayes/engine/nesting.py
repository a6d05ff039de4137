"""Whether one model contains another."""

import numpy as np

from recmem_bayes.base.cache import Entry, stored
from recmem_bayes.core.catalog import get_model
from recmem_bayes.core.model import Model
from recmem_bayes.engine.estimators import ENGINE_VERSION
from recmem_bayes.engine.identify import typical_points
from recmem_bayes.engine.maximum import maximise
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.search import saturated_loglik

_TRIALS = 1e5


def declared(model: Model) -> list[Model]:
    """The models that a model's file says it contains, and those that they contain."""
    names = list(model.contains)
    for name in names:
        names += [inner for inner in get_model(name).contains if inner not in names]
    return [get_model(name) for name in names]


def contains(outer: Program, inner: Program) -> bool:
    """Whether `outer` fits exactly whatever `inner` predicts, at points spread over its parameters."""

    def misfits() -> Entry:
        x = typical_points(inner, 24)
        x[:, inner.criteria :] = (x[:, inner.criteria :] - 0.14) * 1.5
        expected = inner.evaluate(x).probabilities * _TRIALS
        return {"misfit": saturated_loglik(expected) - maximise([outer], expected)[0].loglik}

    key = outer.likelihood.key, inner.likelihood.key, ENGINE_VERSION
    return bool(np.all(stored("nesting", key, misfits)["misfit"] < 0.01))
