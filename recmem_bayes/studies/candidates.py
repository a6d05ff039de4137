"""Choosing the models for a study: the defaults, and hypotheses about conditions."""

import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.words import listed
from recmem_bayes.core.catalog import ModelLike, default_models, get_model, get_models
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design, check_design
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.core.model import Model
from recmem_bayes.engine.identify import why_unidentified

Models = ModelLike | Iterable[ModelLike]
_MAX_DIFFERING = 4


def choose(models: Models | None, design: Design | Data) -> tuple[list[Model], list[str]]:
    """The models to use, and notes on default ones that were left out. Named ones must suit the design."""
    designs = [design] if isinstance(design, Design) else _fullest(design)
    found = default_models(design.layout) if models is None else get_models(models)
    reasons = [max((why_unidentified(model, each) for each in designs), key=len) for model in found]
    if not found:
        raise RecmemError("These data are for a tree model; name its file as the model.")
    if all(reasons) or (models is not None and any(reasons)):
        raise RecmemError(next(filter(None, reasons)))
    kept = [model for model, reason in zip(found, reasons, strict=True) if not reason]
    return kept, [f"Left out. {reason}" for reason in reasons if reason]


def _fullest(data: Data) -> list[Design]:
    """The design of a person with the most kinds of trial, and that of all people together."""
    rows = data.trials[np.count_nonzero(data.trials, axis=1).argmax()], data.trials.max(axis=0)
    return [Design(data.layout, tuple(row)) for row in rows]


def hypotheses(model: ModelLike, design: Design | Data, differ: Sequence[str] | None = None) -> list[Model]:
    """One model for each answer to "which parameters differ between the conditions?".

    Args:
        differ: The parameters in question; by default, all that can differ. Any other shared parameter
            is the same in all conditions.
    """
    found = get_model(model)
    varying = differing_parameters(found, design)
    if not varying:
        raise RecmemError(f"No parameter of {found.name} can differ here: the data have {design.layout}.")
    named = [differ] if isinstance(differ, str) else varying if differ is None else differ
    asked = list(dict.fromkeys(map(str, named)))
    for name in asked:
        if name not in varying:
            raise RecmemError(
                f"{found.name} has no parameter {name!r} that can differ. {suggest(name, varying)}"
            )
    if len(asked) > _MAX_DIFFERING:
        raise RecmemError(
            f"That makes {2 ** len(asked)} hypotheses; name at most {_MAX_DIFFERING} parameters."
        )
    subsets = [free for size in range(len(asked) + 1) for free in itertools.combinations(asked, size)]
    return [
        found.restrict(
            *(f"same({name})" for name in varying if name not in free), name=f"{found.name}: {_claim(free)}"
        )
        for free in subsets
    ]


def all_hypotheses(models: Sequence[Model], design: Design | Data, differ: Sequence[str]) -> list[Model]:
    """The `hypotheses` of several models, each about those of the parameters `differ` that it has."""
    asked = [differ] if isinstance(differ, str) else list(map(str, differ))
    varying = [differing_parameters(model, design) for model in models]
    known = list(dict.fromkeys(itertools.chain(*varying)))
    if known and (unknown := [name for name in asked if name not in known]):
        if any(model.curve and model.curve.bias == unknown[0] for model in models):
            raise RecmemError(
                "Conditions that have their own lures have their own criteria under every hypothesis. "
                f'To test that, compare "{models[0].name}" with "{models[0].name}: same({unknown[0]})".'
            )
        owners = f"{models[0].name} has no" if len(models) == 1 else "None of these models has a"
        raise RecmemError(f"{owners} parameter {unknown[0]!r} that can differ. {suggest(unknown[0], known)}")
    return [
        hypothesis
        for model, own in zip(models, varying, strict=True)
        for hypothesis in hypotheses(model, design, [name for name in asked if name in own])
    ]


def differing_parameters(model: Model, design: Design | Data) -> list[str]:
    """The model's parameters that are free to differ between the conditions."""
    terms = likelihood(model, (design if isinstance(design, Data) else check_design(design)).layout).terms
    names = dict.fromkeys(term.name for term in terms if not term.index and not term.name.endswith("_shift"))
    return [
        name for name in names if len({source for term, source in terms.items() if term.name == name}) > 1
    ]


def _claim(free: Sequence[str]) -> str:
    if len(free) < 2:
        return f"only {free[0]} differs" if free else "nothing differs"
    return f"{listed(free)} differ"
