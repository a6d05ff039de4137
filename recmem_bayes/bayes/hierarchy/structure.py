"""The hierarchy that the arguments of `sample` describe: its people, its items and its effects."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError, number, suggest
from recmem_bayes.base.notes import tell
from recmem_bayes.base.words import listed
from recmem_bayes.bayes.hierarchy.confounds import bias_note, items_note, terms_on_bias
from recmem_bayes.bayes.hierarchy.factors import Scope
from recmem_bayes.bayes.hierarchy.formulas import Effects, predictors
from recmem_bayes.bayes.hierarchy.population import ETA, PARTIALS, Coefficient, Family, Population
from recmem_bayes.bayes.hierarchy.regression import Regression
from recmem_bayes.bayes.model.coordinates import UnconstrainingMap
from recmem_bayes.bayes.model.people import require_identified
from recmem_bayes.bayes.model.priors import check_priors, support
from recmem_bayes.bayes.model.trials import MODEL_SCALE, Offset, TrialModel, link_of
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.data import Data
from recmem_bayes.core.identify import require_possible
from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.core.likelihood import Likelihood
from recmem_bayes.core.likelihood import likelihood as apply_model
from recmem_bayes.core.parameters import Parameter
from recmem_bayes.core.predictions import probabilities

Items = bool | str | Sequence[str]
BASELINE, GAP = "baseline", "_gap"
_FEWEST = 3  # people, or items, from which to learn a mean and a spread
_MOST_TRIALS, _MOST_ITEMS = 2_000_000, 20_000
_SCALES = {"Phi": "probit", "softplus": "inverse softplus", "exp": "log", "linear": MODEL_SCALE}
_STEP, _NEGLIGIBLE = 1e-4, 1e-12  # of the difference that finds what a parameter moves


@dataclass(frozen=True, eq=False)
class Hierarchy:
    """A hierarchical model of some data.

    Attributes:
        people: Its coordinates are the likelihood's `coordinates`, then the slopes of covariates.
        trials: What tells single trials apart, if anything does.
    """

    data: Data
    coordinates: UnconstrainingMap
    people: Population
    regression: Regression
    items: Population | None
    trials: TrialModel | None

    @property
    def likelihood(self) -> Likelihood:
        """That of one person, on a typical trial."""
        return self.coordinates.likelihood

    @property
    def populations(self) -> list[Population]:
        """The people's, and the items' if they have one."""
        return [self.people, self.items] if self.items else [self.people]

    def distributions(self) -> dict[str, TensorVariable]:
        """The priors of all their variables."""
        return {name: prior for each in self.populations for name, prior in each.distributions().items()}


def hierarchy(
    data: Data,
    model: ModelLike,
    priors: Mapping[str, TensorVariable] | None = None,
    correlated: bool = False,
    effects: Effects | None = None,
    items: Items = False,
) -> Hierarchy:
    """The hierarchy that these arguments of `sample` describe."""
    likelihood = apply_model(get_model(model), data.layout)
    if len(data) < _FEWEST:
        raise RecmemError(f"A hierarchical model needs three people or more, not {len(data)}.")
    require_identified(likelihood, data.pooled().design)
    require_possible(likelihood, data.counts.sum(axis=0))
    coordinates = UnconstrainingMap(likelihood, plain=True)
    families, moves = _families(coordinates), _moves(coordinates)
    terms = predictors(effects, families)
    scopes = {name: _scope(likelihood, family, moves) for name, family in families.items()}
    bias = _bias_family(likelihood, families, moves)
    if bias and (added := terms_on_bias(data, scopes[bias], terms)):
        tell(bias_note(added))
        terms += added
    regression = Regression(data, scopes, terms)
    if regression.slopes and not items and (note := items_note(data, terms)):
        tell(note)
    slopes = [Offset(slope.label, _moved(likelihood, families[slope.family])) for slope in regression.slopes]
    people = _people(coordinates, families, regression, correlated)
    of_items = _item_effects(coordinates, families, moves, items) if items else []
    trials = _trials(data, likelihood, regression, slopes, of_items) if slopes or of_items else None
    found = Hierarchy(data, coordinates, people, regression, _items(likelihood, of_items), trials)
    return _with_priors(found, priors)


def _width(scale: str) -> float:
    """On a probit scale, a prior of width 1 makes a probability uniform. A log scale needs half of that."""
    return 0.5 if scale == "log" else 1.0


def _families(coordinates: UnconstrainingMap) -> dict[str, Family]:
    """Each parameter's coordinates in all conditions; the bias's; and the gaps between criteria."""
    likelihood, members = coordinates.likelihood, dict[tuple[str, str], list[int]]()
    scales: dict[str, str] = {}
    for at, (name, label) in enumerate(zip(likelihood.free, coordinates.labels, strict=True)):
        if likelihood.bias is None or at < len(likelihood.shared):
            family, scale = likelihood.shared[at].term.name, _SCALES[coordinates.link(likelihood.shared[at])]
        elif label != name:
            family, scale = likelihood.bias.name + GAP, _SCALES["softplus"]
        else:
            scale = link_of(likelihood, name).scale
            family, scale = likelihood.bias.name, "along the z-ROC" if scale == MODEL_SCALE else scale
            scale += ", reversed" * likelihood.lenient
        members.setdefault((family, scales.setdefault(family, scale)), []).append(at)
    exact = [_exact_scale(each, _SCALES[coordinates.link(each)]) for each in likelihood.shared]
    return {
        name: Family(
            name,
            tuple(own),
            tuple(coordinates.typical[own]),
            _width(scale),
            scale,
            exact_scales=tuple(exact[at] for at in own if at < len(exact)),
        )
        for (name, scale), own in members.items()
    }


def _exact_scale(parameter: Parameter, scale: str) -> str:
    """What the `scale` is taken of, if that is not the parameter itself."""
    top = listed(parameter.upper_neighbours) if parameter.upper_neighbours else f"{parameter.high:g}"
    if scale == "probit":
        is_probability = (parameter.low, top) == (0, "1")
        return scale if is_probability else f"probit of its place from {parameter.low:g} to {top}"
    if top != "inf":
        return f"minus {scale} of its distance below {top}"
    return scale if parameter.low in (0, -math.inf) else f"{scale} of its distance above {parameter.low:g}"


def _moves(coordinates: UnconstrainingMap) -> Floats:
    """How each free parameter moves an ordinary person's cells: (parameter, tree, category)."""
    likelihood, values = coordinates.likelihood, coordinates.values(coordinates.start)
    stepped = {
        name: values[name] + step
        for name, step in zip(likelihood.free, _STEP * np.eye(len(values)), strict=True)
    }
    moves = probabilities(likelihood, stepped) - probabilities(likelihood, values)
    return np.where(np.abs(moves) > _NEGLIGIBLE, moves, 0)


def _scope(likelihood: Likelihood, family: Family, moves: Floats) -> Scope:
    acts, trees = np.abs(moves[list(family.members)]).sum(axis=2) > 0, likelihood.layout.trees

    def shared(labels: Sequence[str], own: Floats) -> str:
        found = {labels[tree] for tree in np.flatnonzero(own).tolist()}
        return found.pop() if len(found) == 1 else ""

    conditions, blocks, levels = zip(
        *((tree.condition, tree.block, tree.bias) for tree in trees), strict=True
    )
    labels = {
        "condition": [shared(conditions, own) or shared(blocks, own) for own in acts],
        "bias": [shared(levels, own) for own in acts],
    }
    return Scope(family.name, labels, np.where(acts.any(axis=0), acts.argmax(axis=0), -1))


def _directions(likelihood: Likelihood, family: Family, moves: Floats) -> tuple[float, ...]:
    """Which way a family moves hits, and false alarms: 1, −1 or 0."""
    layout = likelihood.layout
    says_old = moves[list(family.members), :, layout.width // 2 :]
    hits, false_alarms = (says_old[:, layout.of(kind)].sum() for kind in (OLD, NEW))
    return tuple(0 if abs(move) < _NEGLIGIBLE else np.sign(move) for move in (hits, false_alarms))


def _bias_family(likelihood: Likelihood, families: Mapping[str, Family], moves: Floats) -> str | None:
    """In an old/new test, the family that moves hits and false alarms together: criteria, or guessing."""
    if not likelihood.layout.is_roc:
        return None
    if likelihood.bias:
        return likelihood.bias.name
    directions = {name: _directions(likelihood, family, moves) for name, family in families.items()}
    return next((name for name, (hits, alarms) in directions.items() if hits and hits == alarms), None)


def _moved(likelihood: Likelihood, family: Family) -> tuple[str, ...]:
    """The free parameters that a shift of this family moves on a trial."""
    if family.members[0] < len(likelihood.shared):
        return tuple(likelihood.free[at] for at in family.members)
    if family.name.endswith(GAP):
        raise RecmemError(
            f"effects: a covariate of trials can shift the criteria together, but not {family.name}."
        )
    return likelihood.criteria


def _people(
    coordinates: UnconstrainingMap, own: Mapping[str, Family], regression: Regression, correlated: bool
) -> Population:
    """One parameter always correlates across conditions and bias levels."""
    families, size = [], coordinates.size
    for name, family in own.items():
        coefficients = tuple(
            Coefficient(column, tuple((family.members[at], weight) for at, weight in loadings))
            for column, loadings in regression.coefficients[name]
        )
        families.append(family._replace(coefficients=coefficients))
    fixed = _fixed(coordinates.likelihood)
    blocks = [family.members for family in families if not family.name.endswith(GAP)]
    for name, family in own.items():
        if members := tuple(size + at for at, slope in enumerate(regression.slopes) if slope.family == name):
            coefficients = tuple(
                Coefficient(column, ((size + at, weight),))
                for column, ((at, weight),) in regression.slope_coefficients[name]
            )
            scale = link_of(coordinates.likelihood, coordinates.likelihood.free[family.members[0]]).scale
            families.append(
                Family(
                    f"{name}_slope", members, (0.0,) * len(members), _width(scale) / 2, scale, coefficients
                )
            )
    labels = (*coordinates.labels, *(slope.label for slope in regression.slopes))
    blocks = [tuple(range(len(labels)))] if correlated else blocks
    varying = (tuple(at for at in block if at not in fixed) for block in blocks)
    return Population(
        labels, tuple(families), tuple(filter(None, varying)), regression.traits.shape[1], fixed
    )


def _fixed(likelihood: Likelihood) -> tuple[int, ...]:
    """The coordinates of the parameters that the model declares the same for all people."""
    for parameter in likelihood.shared:
        if parameter.name in likelihood.fixed_effects and set(parameter.upper_neighbours) - set(
            likelihood.fixed_effects
        ):
            raise RecmemError(
                f"{parameter.name} cannot be the same for all people and below a parameter that is not."
            )
    return tuple(map(likelihood.free.index, likelihood.fixed_effects))


def _item_effects(
    coordinates: UnconstrainingMap, families: Mapping[str, Family], moves: Floats, items: Items
) -> list[Offset]:
    """A baseline, which makes an item seem older whether or not it is, and effects on memory.

    A memory parameter moves hits and false alarms apart. One that sets a spread, as sigma does, gets an
    effect only when it is named, or is the model's only one.
    """
    likelihood, layout = coordinates.likelihood, coordinates.likelihood.layout
    if not layout.is_roc:
        raise RecmemError(f"Effects of items need old/new responses or ratings, not {layout}.")
    baselines, memory, spreads = list[Offset](), list[str](), list[str]()
    for name, family in families.items():
        hits, false_alarms = _directions(likelihood, family, moves)
        if hits and hits == false_alarms and not name.endswith(GAP):
            baselines.append(Offset(BASELINE, _moved(likelihood, family), math.copysign(1, hits)))
        elif (hits or false_alarms) and family.members[0] < len(likelihood.shared):
            (spreads if family.scale == "log" else memory).append(name)
    if likelihood.bias:
        baselines = [Offset(BASELINE, likelihood.criteria, 1.0 if likelihood.lenient else -1.0)]
    criteria = [each for each in likelihood.terms if each.index]
    if not baselines or any(not isinstance(likelihood.terms[each], str) for each in criteria):
        raise RecmemError(
            "An item's baseline strength shifts the criteria or the guessing rate, "
            f"which {likelihood.model.name} "
            "does not leave free. Drop its restrictions on them."
        )
    shared = [name for name, family in families.items() if family.members[0] < len(likelihood.shared)]
    names = (memory or spreads) if items is True else [items] if isinstance(items, str) else items
    if not isinstance(names, list | tuple):
        raise RecmemError('items: expected True, or the parameters that items affect, such as ["mu"].')
    if unknown := [name for name in names if name not in shared]:
        raise RecmemError(
            f"items: there is no free parameter {unknown[0]!r}. {suggest(str(unknown[0]), shared)}"
        )
    return [
        baselines[0],
        *(Offset(name, _moved(likelihood, families[name])) for name in dict.fromkeys(names)),
    ]


def _items(likelihood: Likelihood, effects: Sequence[Offset]) -> Population | None:
    """An item's effects all correlate: a word that seems familiar is often poorly remembered."""
    scales = [link_of(likelihood, effect.parameters[0]).scale for effect in effects]
    labels = tuple(effect.label for effect in effects)
    families = tuple(Family(labels[at], (at,), None, _width(scale), scale) for at, scale in enumerate(scales))
    return Population(labels, families, (tuple(range(len(labels))),), prefix="item_") if effects else None


def _trials(
    data: Data,
    likelihood: Likelihood,
    regression: Regression,
    slopes: Sequence[Offset],
    effects: Sequence[Offset],
) -> TrialModel:
    log = data.log
    if log is None or (effects and log.item is None):
        raise RecmemError(
            "These data do not say which item each trial showed. Read a file with one row for each trial, "
            'and name the column of items, as in rb.read("trials.csv", item="word") or --item word.'
        )
    if likelihood.has_integral:
        raise RecmemError(
            f"Covariates of trials are not available for {likelihood.layout}. "
            "Read the column as a condition instead."
        )
    names, item = np.array([], dtype=str), np.zeros(len(log.person), dtype=np.int64)
    if effects and log.item is not None:
        names, item = np.unique(np.asarray(log.columns[log.item], dtype=str), return_inverse=True)
        _check_items(log.item, names, item, log.person)
    if len(item) > _MOST_TRIALS:
        raise RecmemError(f"A model of single trials can have {_MOST_TRIALS:,} of them, not {len(item):,}.")
    order = np.lexsort((log.category, log.tree, log.person))
    covariates = np.array([slope.values for slope in regression.slopes]).reshape(-1, len(order)).T
    person, tree, category, item = (array[order] for array in (log.person, log.tree, log.category, item))
    return TrialModel(
        likelihood,
        person,
        tree,
        category,
        item,
        tuple(names.tolist()),
        covariates[order],
        tuple(slopes),
        tuple(effects),
    )


def _check_items(column: str, names: np.ndarray, item: Ints, person: Ints) -> None:
    if names[0] == "":
        raise RecmemError(
            f"{np.count_nonzero(item == 0):,} trials have no value of {column!r}, which names the items."
        )
    if len(np.unique(np.column_stack([item, person]), axis=0)) == len(names):
        raise RecmemError(
            f"No value of {column!r} was shown to two people, so items' effects cannot be learned."
        )
    if not _FEWEST <= len(names) <= _MOST_ITEMS:
        raise RecmemError(
            f"{column!r} names {len(names):,} items; a model needs {_FEWEST} to {_MOST_ITEMS:,}."
        )


def _with_priors(found: Hierarchy, priors: Mapping[str, TensorVariable] | None) -> Hierarchy:
    defaults, eta = found.distributions(), ETA
    if (
        isinstance(priors, Mapping)
        and "correlation" in priors
        and any(name.endswith(PARTIALS) for name in defaults)
    ):
        eta = number("priors['correlation']", priors["correlation"], 0.1, 1000)
        priors = {name: prior for name, prior in priors.items() if name != "correlation"}
    given = check_priors(priors, (name for name in defaults if not name.endswith(PARTIALS)))
    for name, prior in given.items():
        if name.endswith("_sd") and support(prior)[0] < 0:
            raise RecmemError(f"priors[{name!r}]: a standard deviation's prior cannot go below zero.")
        if isinstance(prior.owner.op, pm.Flat | pm.HalfFlat):
            raise RecmemError(f"priors[{name!r}]: a population needs proper priors, and a flat one is not.")
    people, *items = (replace(each, priors=tuple(given.items()), eta=eta) for each in found.populations)
    return replace(found, people=people, items=items[0] if items else None)
