"""Which model describes each person best, and which predicts the group."""

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from recmem_bayes.base.arrays import Bools, Floats, frozen
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.parallel import Scheduler, cluster
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.core.design import Design
from recmem_bayes.core.model import Model
from recmem_bayes.engine.fit import Fit, fit_all, program_for
from recmem_bayes.engine.identify import why_unidentified
from recmem_bayes.engine.penalties import NML_SE
from recmem_bayes.studies.candidates import Models, all_hypotheses, choose, differing_parameters
from recmem_bayes.studies.comparison import EVIDENCE, Comparison
from recmem_bayes.studies.complexity import MISORDERED, Cost, costs
from recmem_bayes.studies.scores import CRITERIA

if TYPE_CHECKING:
    from recmem_bayes.bayes.sampling.evidence import Evidence


def compare(
    data: Data,
    models: Models | None = None,
    *,
    differ: Sequence[str] | None = None,
    by: str | None = None,
    evidence: bool = False,
    se: float = NML_SE,
    fia_se: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Comparison:
    """Fit each model to each person, score it by AIC, BIC, FIA and NML, and judge the group.

    Args:
        models: By default, the built-in ones that suit the design.
        differ: Compare, for each model, every hypothesis about which of these parameters differ
            between the conditions: see `hypotheses`. Each model takes those that it has.
        by: A trait of the people, such as their experiment, whose values each get a verdict when the
            comparison is printed or reported.
        evidence: Add the log marginal likelihood under the Jeffreys prior, each model's Bayes factor
            against the person's best, and posterior model probabilities from equal prior ones.
        se: The simulation error of each NML penalty.
        fia_se: That of each FIA penalty. By default it is 0.005.
        scheduler: A Dask Client, or a scheduler's address, to compute the penalties on.
    """
    designs = check_data(data).designs()
    if by is not None:
        data.trait(by)
    chosen, notes = choose(models, data)
    if differ is not None:
        chosen = all_hypotheses(chosen, data, differ)
    differing = {} if differ is None else {model.name: differing_parameters(model, data) for model in chosen}
    left_out = _left_out(data, chosen)
    fits = fit_all(data, [program_for(data, model) for model in chosen], jobs)
    with cluster(scheduler):
        table = costs(chosen, list(designs), se, fia_se, seed, jobs)
    scores, misordered, marks = _scores(data, fits, table)
    marginals = _marginal_likelihoods(data, chosen, seed, jobs) if evidence else []
    if marginals:
        tables = [each.to_frame() for each in marginals]
        scores[EVIDENCE] = np.array([[-each.log_marginal, each.se] for each in tables]).transpose(1, 2, 0)
        doubts = np.array([each["flags"].tolist() for each in tables], dtype=str).T
        marks = np.char.strip(np.char.add(np.char.add(marks, "; "), doubts), "; ")
        lacking = np.flatnonzero(np.isnan(scores[EVIDENCE][0]).any(axis=1))
        left_out = {data.ids[row]: f"no evidence: {max(doubts[row], key=len)}" for row in lacking} | left_out
    by_name = {fit.model: fit for fit in fits}
    pairs = {name: (frozen(both[0]), frozen(both[1])) for name, both in scores.items()}
    marked = frozen(misordered), frozen(marks)
    return Comparison(
        data, by_name, table, pairs, *marked, left_out, tuple(notes), seed, jobs, by, marginals, differing
    )


def _scores(
    data: Data, fits: Sequence[Fit], table: Mapping[Design, Mapping[str, Cost]]
) -> tuple[dict[str, Floats], Bools, NDArray[np.str_]]:
    """Each criterion's scores and errors, (2, person, model); where FIA misorders; and their marks."""
    shape = len(data), len(fits)
    scores = {name: np.full((2, *shape), np.nan) for name in CRITERIA}
    misordered, marks = np.zeros(shape, dtype=bool), np.full(shape, "", dtype=object)
    for (column, fit), (design, people) in itertools.product(enumerate(fits), data.designs().items()):
        if cost := table[design].get(fit.model):
            misordered[people, column], marks[people, column] = bool(cost.undercuts), _marks(cost)
            for name, values in (("aic", fit.aic), ("bic", fit.bic)):
                scores[name][0, people, column], scores[name][1, people, column] = values[people], 0
            for penalty in (cost.fia, cost.nml):
                scores[penalty.criterion][0, people, column] = penalty.value - fit.loglik[people]
                scores[penalty.criterion][1, people, column] = penalty.se
    return scores, misordered, marks.astype(str)


def _marks(cost: Cost) -> str:
    marks = [MISORDERED] if cost.undercuts else []
    for penalty in (cost.fia, cost.nml):
        if penalty.note:
            state = "not computed" if penalty.missing else f"only to within {penalty.se:.2g}"
            marks.append(f"{penalty.criterion.upper()} {state}")
    return "; ".join(marks)


def _left_out(data: Data, models: Sequence[Model]) -> dict[str, str]:
    reasons = data.unusable()
    for design, people in data.designs().items():
        if unfit := [model.name for model in models if why_unidentified(model, design)]:
            reasons = (
                dict.fromkeys(people.tolist(), f"too few kinds of trial for {', '.join(unfit)}") | reasons
            )
    if len(reasons) == len(data):
        raise RecmemError(f"Nobody's data can be used: {'; '.join(dict.fromkeys(reasons.values()))}.")
    silent = dict.fromkeys(np.flatnonzero(data.single_response()).tolist(), "used a single response category")
    if len(silent | reasons) < len(data):
        reasons = silent | reasons
    return {data.ids[row]: reasons[row] for row in sorted(reasons)}


def _marginal_likelihoods(
    data: Data, models: Sequence[Model], seed: int, jobs: int | None
) -> list["Evidence"]:
    from recmem_bayes.bayes.sampling.evidence import marginal_likelihood  # loads PyMC

    return [marginal_likelihood(data, model, seed=seed, jobs=jobs) for model in models]
