"""What can be known about a model before any long run."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.result import Result, Section
from recmem_bayes.core.catalog import ModelLike, get_model, tree_layout
from recmem_bayes.core.design import Design
from recmem_bayes.core.layout import Layout
from recmem_bayes.core.model import Model
from recmem_bayes.core.tasks import TASKS
from recmem_bayes.core.tasks.remember_know import REMEMBER_KNOW
from recmem_bayes.core.validity import find_flaws, imprecision
from recmem_bayes.engine.identify import identified_program, typical_points, why_unidentified
from recmem_bayes.engine.penalties import MAX_CATEGORIES, MAX_LEVELS, fia
from recmem_bayes.engine.search import Effort, explore, saturated_loglik

_TRIALS = 100
_ONE_TO_ONE = "each prediction has one set of values"


@dataclass(frozen=True, eq=False, repr=False)
class ModelCheck(Result):
    """Rows of (requirement, whether it holds, detail)."""

    model: Model
    rows: tuple[tuple[str, bool, str], ...]

    @property
    def passed(self) -> bool:
        """Whether the model can be used. Two sets of values with one prediction only call for care."""
        return all(holds or check == _ONE_TO_ONE for check, holds, _ in self.rows)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows, columns=["check", "holds", "detail"])

    def sections(self) -> list[Section]:
        return [(f"{self.model.name}: {self.model.title}", self.to_frame())]

    def remarks(self) -> list[str]:
        return [f"{self.model.name} {'can' if self.passed else 'cannot'} be used."]


def check_model(model: ModelLike) -> ModelCheck:
    """Check that a model's rates are probabilities and monotone, which designs identify it, that its
    Jeffreys prior is proper, and that different parameter values predict different data."""
    found = get_model(model)
    rows = [(requirement, not flaw, flaw) for requirement, flaw in find_flaws(found).items()]
    if not all(holds for _, holds, _ in rows):
        return ModelCheck(found, tuple(rows))
    if found.curve:
        rows.append(("both tails keep their precision", not imprecision(found), imprecision(found)))
    kinds = _designs(found)
    usable = {
        kind: next((size for size, d in sizes.items() if not why_unidentified(found, d)), 0)
        for kind, sizes in kinds.items()
    }
    if not any(usable.values()):
        largest = list(next(iter(kinds.values())).values())[-1]
        return ModelCheck(
            found, (*rows, ("some design identifies it", False, why_unidentified(found, largest)))
        )
    details = [kind.format(size) for kind, size in usable.items() if size]
    rows.append(("some design identifies it", True, "; ".join(details)))
    kind, size = next(item for item in usable.items() if item[1])
    try:
        integral = fia(found, kinds[kind][size], se=0.01)
        detail = f"ln ∫ sqrt(det I) = {integral.functional:.2f} ± {integral.se:.2f} in the first of these"
        rows.append(("the Jeffreys prior is proper", True, detail))
    except RecmemError as error:
        rows.append(("the Jeffreys prior is proper", False, str(error)))
    twins = _twins(found, kinds[kind].get(size + 2 * bool(found.curve), kinds[kind][size]))
    return ModelCheck(found, (*rows, (_ONE_TO_ONE, not twins, twins)))


def _designs(model: Model) -> dict[str, dict[int, Design]]:
    """For each kind of design, a phrase and the designs of that kind by size."""
    if model.ratings:
        return {
            f"{points}-point ratings": {points: Design.ratings(points, _TRIALS, _TRIALS)}
            for points in model.ratings
        }
    suited = [each for task in TASKS.values() for each in task.examples if _is_for(model, each)]
    examples = {f"{each}, with {each.width} responses": each for each in suited}
    if model.trees or examples:
        layouts = examples or {"its own trees": tree_layout(model)}
        return {kind: {1: Design(each, (_TRIALS,) * len(each.trees))} for kind, each in layouts.items()}
    levels, points = range(1, MAX_LEVELS + 1), range(3, MAX_CATEGORIES + 1)
    return {
        "yes/no responses at {} or more bias levels": {
            k: Design.binary([_TRIALS] * k, [_TRIALS] * k) for k in levels
        },
        "ratings of {} or more points": {j: Design.ratings(j, _TRIALS, _TRIALS) for j in points},
    }


def _is_for(model: Model, layout: Layout) -> bool:
    """Whether a model was written for this layout's task alone: by its rule, its keys, or its trees'
    labels."""
    if curve := model.curve:
        return curve.rule in TASKS[layout.task].rules or (
            bool(curve.remember) and layout.task == REMEMBER_KNOW
        )
    return not layout.is_roc and not why_unidentified(model, Design(layout, (_TRIALS,) * len(layout.trees)))


def _twins(model: Model, design: Design) -> str:
    """Two distant sets of values with the same predictions, if a search from several starts finds any."""
    compiled = identified_program(model, design)
    truth = compiled.evaluate(typical_points(compiled, 24), design.trials, matrices=True)
    expected, n = truth.probabilities * 1e8, compiled.criteria
    found = explore(compiled, expected, Effort(starts=8, radius=0.2, margin=1e9, tolerance=1e-7))
    distant = np.abs(found.x - truth.x)[:, n:].max(axis=1, initial=0) > 0.1
    determined = np.linalg.eigvalsh(truth.information)[:, 0] > 1e-6
    rows = np.flatnonzero(distant & determined & (saturated_loglik(expected) - found.loglik < 1e-4))
    if len(rows) < 3:
        return ""
    pairs = [compiled.coordinates.values(x[rows[0], n:]).items() for x in (truth.x, found.x)]
    first, second = (", ".join(f"{name} = {value:.3g}" for name, value in pair) for pair in pairs)
    return f"({first}) and ({second}) predict the same, so FIA counts that twice; NML does not."
