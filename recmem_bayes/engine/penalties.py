"""The complexity penalties FIA and NML. Blocks that share no parameter are estimated apart, and added."""

import functools
import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, get_args

import pandas as pd

from recmem_bayes.base.errors import RecmemError, number, suggest, whole_number
from recmem_bayes.base.parallel import spread_nested
from recmem_bayes.base.progress import progress
from recmem_bayes.base.result import Result
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.design import Design, check_design
from recmem_bayes.core.model import Model
from recmem_bayes.engine.estimators import ENGINE_VERSION as ENGINE_VERSION
from recmem_bayes.engine.estimators import Criterion, Task, Trials, size_term
from recmem_bayes.engine.estimators import Method as Method
from recmem_bayes.engine.families import Family, families, family_estimates
from recmem_bayes.engine.identify import identified_program
from recmem_bayes.engine.montecarlo import Estimate
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.structure import blocks, item_classes

FIA_SE, NML_SE = 0.001, 0.01
_USUAL_SIZE = 12  # parameters
MAX_LEVELS, MAX_CATEGORIES, MAX_PARAMETERS, MAX_TRIALS = 12, 20, 60, 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Penalty(Result):
    """What a model pays for its flexibility in a design. A score is −loglik + `value`.

    Attributes:
        value: The whole penalty.
        se: Its Monte Carlo standard error; 0 where it was enumerated.
        draws: The points or data sets that it rests on.
        pareto_k: The shape of the importance weights' tail. Above 0.7, a run goes on until it falls, or
            until no weight is large enough to matter.
        note: Why `value` is missing (NaN), or why `se` is larger than was asked for; otherwise "".
    """

    criterion: Criterion
    model: str
    design: Design
    n_params: int
    value: float = math.nan
    se: float = math.nan
    method: str = ""
    draws: int = 0
    pareto_k: float = math.nan
    note: str = ""

    @property
    def missing(self) -> bool:
        """Whether there is no value. `note` says why."""
        return math.isnan(self.value)

    @property
    def functional(self) -> float:
        """The part that is due to the model's form: the penalty less (k/2)·ln(N/2π)."""
        return self.value - size_term(self.n_params, self.design.total)

    def to_frame(self) -> pd.DataFrame:
        names = "model", "criterion", "n_params", "value", "functional", "se", "method", "draws"
        return pd.DataFrame([{name: getattr(self, name) for name in names}])


class Request(NamedTuple):
    """A wanted penalty. For `work`, see `estimators.Task`: blocks share it, and large ones get more."""

    criterion: Criterion
    model: Model
    design: Design
    se: float
    work: float = math.inf


class _Share(NamedTuple):
    """A block of a request, and the family whose estimate it takes."""

    criterion: Criterion
    program: Program
    family: Family


def fia(
    model: ModelLike, design: Design, se: float = FIA_SE, seed: int = 0, *, jobs: int | None = None
) -> Penalty:
    """The FIA penalty: (k/2)·ln(N/2π) + ln ∫ sqrt(det I), with I the Fisher information of one trial."""
    return _insist(Request("fia", get_model(model), design, se), seed, "auto", jobs)


def nml(
    model: ModelLike,
    design: Design,
    se: float = NML_SE,
    seed: int = 0,
    method: Method = "auto",
    *,
    jobs: int | None = None,
) -> Penalty:
    """The NML penalty: ln Σ_y f(y | best fit to y), over all data y that the design could give.

    Args:
        method: "exact" fits every pattern of counts. "mixture" samples data from the model itself.
            "saturated" is Klauer and Kellen's sampler: an independent check, but slow on large designs.
            "auto" is "exact" where that is cheap, and "mixture" elsewhere.
    """
    return _insist(Request("nml", get_model(model), design, se), seed, method, jobs)


def _insist(request: Request, seed: int, method: Method, jobs: int | None) -> Penalty:
    check_limits(request.design)
    if (found := penalties([request], seed, method, jobs)[request]).note:
        raise RecmemError(found.note)
    return found


def penalties(
    requests: Iterable[Request], seed: int, method: Method, jobs: int | None
) -> dict[Request, Penalty]:
    """Many penalties at once, of models in designs that identify them. One that cannot be had is missing."""
    found: dict[Request, Penalty] = {}
    parts: dict[Request, list[tuple[Program, Trials]]] = {}
    for request in dict.fromkeys(requests):
        check_settings(request.se, seed, method)
        design = check_design(request.design).without_empty_levels()
        compiled = identified_program(request.model, design)
        found[request] = Penalty(
            request.criterion,
            request.model.name,
            design,
            compiled.size,
            note=_refusal(request.criterion, compiled, design),
        )
        if not found[request].note:
            parts[request] = [
                (each.program, tuple(design.trials[tree] for tree in each.trees)) for each in blocks(compiled)
            ]
    shares = _shares(parts)
    tasks = _tasks(shares, seed, method)
    estimates = _run(tasks, jobs)
    for request, own in shares.items():
        terms = [estimates[share][trials] for share, (_, trials) in zip(own, parts[request], strict=True)]
        found[request] = _total(found[request], request, [tasks[share] for share in own], terms)
    return found


def _shares(parts: Mapping[Request, list[tuple[Program, Trials]]]) -> dict[Request, list[_Share]]:
    """For each request's blocks, the families that they fall in, among all designs of the same program."""
    designs: dict[Program, set[Trials]] = {}
    for own in parts.values():
        for compiled, trials in own:
            designs.setdefault(compiled, set()).add(trials)
    family_of = {
        (compiled, member): family
        for compiled, each in designs.items()
        for family in families(each)
        for member in family.members
    }
    return {
        request: [_Share(request.criterion, part[0], family_of[part]) for part in own]
        for request, own in parts.items()
    }


def _tasks(shares: Mapping[Request, list[_Share]], seed: int, method: Method) -> dict[_Share, Task]:
    """A task for each family, precise enough for every sum that it enters."""
    tasks: dict[_Share, Task] = {}
    for request, own in shares.items():
        plain = [
            Task(*share[:2], share.family.anchor, request.se, seed, method, request.work) for share in own
        ]
        repeats = Counter(map(_draws_behind, plain)).values()
        for share, task in zip(own, plain, strict=True):
            work = request.work / len(repeats) * max(task.program.size / _USUAL_SIZE, 1)
            task = task._replace(se=request.se / math.hypot(*repeats), work=work)
            before = tasks.get(share, task)
            tasks[share] = task._replace(se=min(task.se, before.se), work=max(task.work, before.work))
    return tasks


def _draws_behind(task: Task) -> tuple[Program, int]:
    """Estimates that agree in this rest on the same draws, so their errors add up linearly."""
    return task.program, task.own_seed


def _run(tasks: Mapping[_Share, Task], jobs: int | None) -> dict[_Share, dict[Trials, Estimate]]:
    """Each family's estimates. The slowest go first, so that none is left over at the end."""
    costs = {
        share: min(
            task.work, task.draw_work * task.program.size * (1 + len(task.program.code.shared)) / task.se**2
        )
        for share, task in tasks.items()
    }
    order = sorted(tasks, key=costs.__getitem__, reverse=True)
    if len(order) == 1:  # it shows its own progress
        return {order[0]: family_estimates(tasks[order[0]], order[0].family.members, jobs)}
    with progress("FIA and NML", sum(costs.values())) as advance:

        def work(share: _Share, own_jobs: int | None) -> dict[Trials, Estimate]:
            with advance.part(costs[share]):
                return family_estimates(tasks[share], share.family.members, own_jobs)

        return dict(zip(order, spread_nested(work, [(share,) for share in order], jobs), strict=True))


def _total(blank: Penalty, request: Request, tasks: list[Task], terms: list[Estimate]) -> Penalty:
    """The sum of the blocks' estimates."""
    errors: dict[object, float] = {}
    for task, term in zip(tasks, terms, strict=True):
        errors[_draws_behind(task)] = errors.get(_draws_behind(task), 0.0) + term.se
    total = functools.reduce(Estimate.plus, terms)._replace(se=math.hypot(*errors.values()))
    note = _shortfall(f"{request.criterion.upper()} of {blank.model}", total, request)
    if total.heavy_tailed or not math.isfinite(total.value + total.se):
        return replace(blank, note=note)
    method = max((task.chosen_method for task in tasks), key=lambda name: name != "exact")
    return replace(
        blank,
        value=total.value,
        se=total.se,
        method=method,
        draws=total.draws,
        pareto_k=total.pareto_k,
        note=note,
    )


def _shortfall(label: str, estimate: Estimate, request: Request) -> str:
    """A sentence on how an estimate falls short of what was asked for, or "" if it does not."""
    if not math.isfinite(estimate.value + estimate.se):
        return f"{label} failed: the model's equations are undefined over part of their parameters' ranges."
    if math.isinf(request.work) and estimate.se > request.se * (1 + 1e-9):
        needed = estimate.draws * (estimate.se / request.se) ** 2
        return f"{label} would need about {needed:.0e} draws to reach se = {request.se:g}. Allow a larger se."
    if estimate.heavy_tailed:
        return (
            f"{label} is missing: after {estimate.draws:,} random draws, a few still outweigh the rest "
            f"(Pareto k = {estimate.pareto_k:.2f}), so their average cannot be trusted."
        )
    if estimate.se > 1.05 * max(request.se, NML_SE):
        return f"{label} is slow to compute, so it was stopped at a simulation error of {estimate.se:.2g}."
    return ""


def check_settings(se: float, seed: int, method: Method = "auto") -> None:
    """Refuse settings that no penalty could use."""
    number("se", se, 1e-5, 1)
    whole_number("seed", seed, 0, 2**63 - 1)
    if method not in (known := get_args(Method)):
        raise RecmemError(f"Unknown method {method!r}. {suggest(str(method), known)}")


def prepare(model: ModelLike, design: Design, se: float, seed: int) -> tuple[Program, Design]:
    """Check a request for NML. Returns the program, and the design less its empty levels."""
    check_settings(se, seed)
    check_limits(design)
    design = design.without_empty_levels()
    compiled = identified_program(model, design)
    if reason := _refusal("nml", compiled, design):
        raise RecmemError(reason)
    return compiled, design


def check_limits(design: Design) -> None:
    """Refuse a design beyond the sizes at which the penalties have been tested."""
    if reason := _past_limits(check_design(design).without_empty_levels()):
        raise RecmemError(reason)


def _past_limits(design: Design) -> str:
    layout = design.layout
    for what, size, limit in (
        ("bias levels", len(layout.levels), MAX_LEVELS),
        (
            "rating categories",
            max(len(tree.categories) * tree.is_roc for tree in layout.trees),
            MAX_CATEGORIES,
        ),
        ("trials of one kind", max(design.trials), MAX_TRIALS),
    ):
        if size > limit:
            return (
                f"FIA and NML are limited to {limit:,} {what}, the most at which their errors have been "
                f"checked; this design has {size:,}."
            )
    return ""


def _refusal(criterion: Criterion, compiled: Program, design: Design) -> str:
    """Why no penalty can be had, or ""."""
    if (size := max(each.program.size for each in blocks(compiled))) > MAX_PARAMETERS:
        return f"FIA and NML are limited to {MAX_PARAMETERS} linked parameters; this model has {size}."
    if any(_has_slivers(criterion, each.program) for each in blocks(compiled)):
        return (
            f"{criterion.upper()} cannot be computed reliably for {compiled.likelihood.model.name} with so "
            "many classes of items or bias levels, because a spread can shrink or grow without limit. Bound "
            'it, as in "uvsdt: 0.2 <= sigma <= 5".'
        )
    return _past_limits(design) or compiled.likelihood.imprecision


def _has_slivers(criterion: Criterion, compiled: Program) -> bool:
    """Whether much of the volume lies where few draws go, so that an estimate can be far too low.

    That is so if a spread is unbounded while three or more bias levels shift the criteria. For FIA it is
    also so if three or more classes each have one.
    """
    classes, trees = item_classes(compiled), compiled.likelihood.layout.trees
    if len({trees[each.trees[0]].bias for each in classes}) > 2:
        return bool(compiled.spreads.any())
    return criterion == "fia" and sum(bool(compiled.spreads[each.own].any()) for each in classes) > 2
