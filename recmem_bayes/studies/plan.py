"""Planning an experiment: which design tells the models apart best, with how many people and trials."""

import numbers
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from recmem_bayes.base.errors import RecmemError, number, whole_number
from recmem_bayes.base.parallel import Scheduler, cluster
from recmem_bayes.core.catalog import get_models
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.core.design import Design
from recmem_bayes.core.likelihood import likelihood
from recmem_bayes.engine.identify import why_unidentified
from recmem_bayes.engine.penalties import MAX_LEVELS, MAX_TRIALS
from recmem_bayes.studies.candidates import Models, all_hypotheses
from recmem_bayes.studies.effects import Effects, checked, columns_of
from recmem_bayes.studies.experiments import check_people
from recmem_bayes.studies.pilot import Pilot
from recmem_bayes.studies.planning.group import attempt, is_nested, search_for_group
from recmem_bayes.studies.planning.person import search_for_one
from recmem_bayes.studies.planning.result import Plan
from recmem_bayes.studies.planning.search import CURVE, Search
from recmem_bayes.studies.planning.shapes import Shape, blocks_of, shapes_to_try
from recmem_bayes.studies.recover import at_least_two

_FEWEST_TRIALS = 4 * MAX_LEVELS
_LONGEST_SESSION = 1000  # trials, unless the user allows more
_USUAL_GROUP = 20
_MOST_SPLITS = 4
_PRIOR = "the Jeffreys prior, which includes ROCs that no real person shows; a pilot gives truer rates"


def plan(
    models: Models,
    trials: int | None = None,
    *,
    people: int | Sequence[int] | None = None,
    budget: int | None = None,
    conditions: Sequence[str] | None = None,
    differ: Sequence[str] | None = None,
    effect: Effects | None = None,
    kind: Literal["binary", "ratings"] | None = None,
    levels: Sequence[int] = (3, 4, 5),
    lowest_rates: Sequence[float] = (0.5, 0.25, 0.1),
    categories: Sequence[int] = (6, 8),
    old_shares: Sequence[float] = (0.35, 0.5, 0.65),
    pilot: Data | None = None,
    spread: float | None = None,
    target: float = 0.8,
    datasets: int = 1000,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Plan:
    """Search for the design that best tells the models apart, and for how large the experiment must be.

    With `people` or a `budget`, whole experiments are judged by the verdict on their group, and the search
    finds the fewest people who suffice. Without, one person is judged alone by NML, and it finds the fewest
    trials.

    Args:
        trials: The trials per person; with a `budget`, the most.
        people: The number of people, or several to choose from.
        budget: The trials of all people together. The search splits them between people and trials each.
        conditions: The names of classes of old items that share their lures. By default, the pilot's.
        differ: Tell apart the hypotheses about which of these parameters differ, as in `compare`.
        effect: What the conditions do, as in `{"R[b]": -0.1}`, under the models that allow it.
        kind: Search only yes/no designs, or only rating designs.
        levels: The numbers of bias levels to try.
        lowest_rates: For each, base rates run evenly from this share of old items to its complement.
            0.5 stands for bias by payoffs or instructions.
        categories: The rating scales to try.
        old_shares: The shares of old items to try with each scale.
        pilot: Data whose people supply the parameters. By default a group has typical people, and a person
            judged alone comes from the Jeffreys prior.
        spread: With a pilot, how far apart the extreme bias levels are, in z of the mean of the hit and
            false-alarm rates. By default it is the pilot's own, or 1 if the pilot has no bias levels.
        target: How often the generating model should come first.
        datasets: How much to simulate: for one person, the data sets per model for each design at first.
        scheduler: A Dask Client, or a scheduler's address, to do the work on.
    """
    if trials is None and budget is None:
        raise RecmemError("Give the trials per person, or a budget of trials over all people.")
    trials = None if trials is None else whole_number("trials", trials, _FEWEST_TRIALS, MAX_TRIALS)
    splits = _splits(people, trials, budget)
    if spread is not None and pilot is None and not splits:
        raise RecmemError(
            "spread applies only to pilot data: the Jeffreys prior spreads the criteria itself."
        )
    effects = checked("effect", effect or {})
    source = Pilot.of(pilot, spread, seed) if pilot is not None or splits or effects else None
    blocks = blocks_of(conditions, None if pilot is None else check_data(pilot).layout)
    shapes = shapes_to_try(kind, levels, lowest_rates, categories, old_shares, blocks)
    size = splits[0][1] if splits else int(trials or 0)
    chosen = get_models(models)
    chosen = at_least_two(
        chosen if differ is None else all_hypotheses(chosen, shapes[-1].design(size), differ)
    )
    number("target", target, 1 / len(chosen), 0.999)
    search = Search(
        chosen, source, effects, target, whole_number("datasets", datasets, 50, 1_000_000), seed, jobs
    )
    usable = _usable(search, shapes, size)
    _check_conditions(search, usable[0].design(size), differ)
    with cluster(scheduler):
        found = search_for_group(search, usable, splits) if splits else search_for_one(search, usable, size)
        as_group = None
        if not splits:
            group = replace(search, pilot=source or Pilot.of(None, seed=seed))
            if not _unsuitable(group, found.best.design):
                as_group = attempt(group, found.best.shape, _USUAL_GROUP, size, CURVE)
    nested = bool(splits) and is_nested(search, found.best.design)
    origin = source.describe(any(len(shape.base_rates) > 1 for shape in usable)) if source else _PRIOR
    return Plan(tuple(model.name for model in chosen), *found, target, origin, seed, as_group, nested)


def _splits(
    people: int | Sequence[int] | None, trials: int | None, budget: int | None
) -> list[tuple[int, int]]:
    """The pairs of people and trials per person to try; none if one person is judged alone."""
    listed = [people] if isinstance(people, numbers.Integral) else people
    counts = [] if listed is None or listed == [1] else sorted(set(map(check_people, listed)))  # type: ignore[arg-type]
    if budget is None:
        return [(count, int(trials or 0)) for count in counts]
    total, most = whole_number("budget", budget, 1, 10**9), trials or _LONGEST_SESSION
    if not counts:
        fewest = max(total // most, _USUAL_GROUP // 2)
        counts = [check_people(fewest) << doubling for doubling in range(_MOST_SPLITS)]
    splits = [(count, min(total // count, most)) for count in counts if total // count >= _FEWEST_TRIALS]
    if not splits:
        raise RecmemError(
            f"A budget of {total:,} trials leaves {counts[0]:,} people fewer than {_FEWEST_TRIALS} each."
        )
    return splits


def _usable(search: Search, shapes: Sequence[Shape], trials: int) -> list[Shape]:
    reasons = {shape: _unsuitable(search, shape.design(trials)) for shape in shapes}
    if all(reasons.values()):
        raise RecmemError(f"None of the designs to try suits every model. {reasons[shapes[-1]]}")
    return [shape for shape in shapes if not reasons[shape]]


def _unsuitable(search: Search, design: Design) -> str:
    """Why a design cannot identify some model, or the people cannot be carried over to it; or ""."""
    try:
        if not (reason := max((why_unidentified(model, design) for model in search.models), key=len)):
            search.sources(design)
    except RecmemError as error:
        return str(error)
    return reason


def _check_conditions(search: Search, design: Design, differ: Sequence[str] | None) -> None:
    """Refuse an effect that no model can have, and hypotheses about conditions that do not differ."""
    for name in search.effects:
        if not any(columns_of(likelihood(model, design.layout), name) for model in search.models):
            raise RecmemError(f"No model has a free parameter {name!r} in {design.layout}.")
    in_pilot = search.pilot is None or len(search.pilot.data.layout.conditions) > 1
    if differ is not None and not search.effects and not in_pilot:
        raise RecmemError(
            'Say how the conditions differ, with an effect such as {"R[b]": -0.1}, or a pilot that has them.'
        )
