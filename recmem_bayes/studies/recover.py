"""Model recovery: how often each criterion picks the model that generated the data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Floats, frozen
from recmem_bayes.base.cache import Entry
from recmem_bayes.base.errors import RecmemError, suggest, whole_number
from recmem_bayes.base.parallel import Scheduler, cluster
from recmem_bayes.base.result import Result, Section
from recmem_bayes.base.words import percent
from recmem_bayes.core.catalog import get_model
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design
from recmem_bayes.core.model import Model
from recmem_bayes.engine.bootstrap import draw_counts
from recmem_bayes.engine.estimates import estimate
from recmem_bayes.engine.maximum import maximise
from recmem_bayes.engine.penalties import NML_SE, check_limits
from recmem_bayes.engine.program import program
from recmem_bayes.studies.candidates import Models, choose
from recmem_bayes.studies.complexity import MISORDERED_MEANING, Cost, costs
from recmem_bayes.studies.experiments import Experiments, check_people, simulate_experiments
from recmem_bayes.studies.pilot import Pilot
from recmem_bayes.studies.resumable import resumable
from recmem_bayes.studies.scores import CRITERIA, best_cut, win_shares
from recmem_bayes.studies.simulate import MAX_SIZE, Source, source

OPTIMAL, GROUP = "optimal", "group"
_DATASETS, _EXPERIMENTS = 10_000, 100
_CHUNK = 1000
_KEPT_ESTIMATES = 20_000
_STREAM = 9
_MAD_TO_SD = 1.4826


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Result):
    """The outcome of a recovery study.

    Attributes:
        confusion: For each criterion, the shares (generator, selected), with ties split equally.
        differences: For a pair, the first model's log-likelihood less the second's, (generator, data set).
        optimal_difference: For a pair, the first model's penalty less the second's that recovers best.
        estimates: For each generator, the true and the fitted values in its first 20,000 data sets.
        people: How many people each simulated data set has.
        experiments: If that is a group, what its verdict ruled out.
    """

    design: Design
    costs: Mapping[str, Cost]
    datasets: int
    confusion: Mapping[str, Floats]
    differences: Floats | None
    optimal_difference: float | None
    estimates: Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]
    source: str
    seed: int
    people: int = 1
    experiments: Experiments | None = None

    @property
    def models(self) -> list[str]:
        """The models' names."""
        return list(self.costs)

    @property
    def unit(self) -> str:
        """What was simulated `datasets` times."""
        return "data sets" if self.people == 1 else f"experiments of {self.people:,} people"

    def to_frame(self) -> pd.DataFrame:
        index = pd.MultiIndex.from_product(
            [list(self.confusion), self.models, self.models], names=["criterion", "generator", "selected"]
        )
        shares = np.ravel(list(self.confusion.values()))
        frame = pd.DataFrame({"share": shares, "se": share_error(shares, self.datasets)}, index).reset_index()
        if self.experiments:
            frame.loc[frame.criterion == GROUP, "ruled_out"] = self.experiments.ruled_out.ravel()
        return frame

    def summary(self) -> pd.DataFrame:
        """A row per criterion: the overall rate of right choices, and for a pair the penalty difference."""
        rates = [overall_rate(matrix, self.datasets) for matrix in self.confusion.values()]
        frame = pd.DataFrame(rates, pd.Index(self.confusion, name="criterion"), ["rate", "se"])
        if self.optimal_difference is not None:
            penalties = penalty_table(self.design, list(self.costs.values()))[0]
            frame["penalty_difference"] = [*(penalties[:, 0] - penalties[:, 1]), self.optimal_difference]
        return frame.reset_index()

    def parameters(self) -> pd.DataFrame:
        """Parameter recovery, in forms that survive infinite estimates.

        `bias` is the median error, with its standard error from order statistics. `spread` is the errors'
        median absolute deviation, scaled to be their standard deviation were they normal. `correlation`
        is Spearman's, and `infinite` the share of infinite estimates.
        """
        rows = []
        for model, (truth, fitted) in self.estimates.items():
            half = 0.5 / math.sqrt(len(truth))
            for name in truth:
                errors = (fitted[name] - truth[name]).fillna(0)
                shares = 0.5 - half, 0.5, 0.5 + half
                under, median, over = np.quantile(errors, shares, method="inverted_cdf").tolist()
                spread = _MAD_TO_SD * (errors - median).abs().median()
                ranks = pd.DataFrame({"true": truth[name].rank(), "fitted": fitted[name].rank()})
                summary = median, (over - under) / 2, spread, ranks.corr().iloc[0, 1]
                rows.append((model, name, *summary, np.isinf(fitted[name]).mean()))
        return pd.DataFrame(
            rows, columns=["model", "parameter", "bias", "bias_se", "spread", "correlation", "infinite"]
        )

    def conclusion(self) -> str:
        """The result in a plain sentence."""
        rates = self.summary().set_index("criterion")
        chance = f"Chance is {1 / len(self.models):.0%}."
        if self.experiments is None:
            others = ", ".join(f"{name.upper()} in {rates.rate[name]:.1%}" for name in ("aic", "bic", "fia"))
            return (
                f"For one person judged alone, NML picks the generating model in {rates.rate['nml']:.1%} "
                f"of the simulated data sets (simulation error {rates.se['nml']:.1%}); {others}. {chance}"
            )
        others = ", ".join(f"{name.upper()} in {percent(rates.rate[name])}" for name in ("nml", "aic", "bic"))
        return (
            f"Summed over people, the generating model is picked by {others}. {chance} With "
            f"{self.people:,} people, the verdict puts it first in {percent(rates.rate[GROUP])} of the "
            f"simulated experiments (simulation error {percent(rates.se[GROUP])}), rules out all others in "
            f"{percent(self.experiments.decisive.mean())}, and wrongly rules it out in "
            f"{percent(self.experiments.ruled_out.diagonal().mean())}."
        )

    def sections(self) -> list[Section]:
        wide = pd.concat(
            {name: pd.DataFrame(matrix, self.models, self.models) for name, matrix in self.confusion.items()},
            names=["criterion", "generator"],
        )
        return [
            ("Parameter recovery", self.parameters()),
            ("How often each model is selected, for data from each generator", wide.reset_index()),
            ("How often each criterion selects the generating model", self.summary()),
        ]

    def remarks(self) -> list[str]:
        remarks = [f"{self.datasets:,} simulated {self.unit} per model, from {self.source}; {self.design}."]
        if low := [name for name, cost in self.costs.items() if cost.undercuts]:
            remarks.append(f"FIA's rates are shown, but for {', '.join(low)}, {MISORDERED_MEANING}")
        return [*remarks, self.conclusion()]


def recover(
    models: Models | None,
    design: Design,
    datasets: int | None = None,
    seed: int = 0,
    *,
    people: int = 1,
    params: Mapping[str, object] | Data | None = None,
    se: float = NML_SE,
    fia_se: float | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Recovery:
    """Simulate data from each model, fit every model, and count which one each criterion selects.

    An interrupted study resumes where it stopped when it is called again.

    Args:
        datasets: How many to simulate from each model: by default 10,000, or 100 whole experiments.
        people: With 5 or more, each data set is a whole experiment, and the criterion "group" is the
            verdict on it. The other criteria are then summed over its people.
        params: For each model's name, generating values in any form that `simulate` takes; or pilot Data,
            whose people are shrunk and carried over as in `plan`. Models without any draw from their
            Jeffreys prior; a group of people in an ROC is typical ones.
        se: The simulation error of each NML penalty.
        fia_se: That of each FIA penalty, as in `compare`.
        scheduler: A Dask Client, or a scheduler's address, to do the work on.
    """
    people = people if people == 1 else check_people(people)
    usual = _DATASETS if people == 1 else _EXPERIMENTS
    datasets = usual if datasets is None else whole_number("datasets", datasets, 1, MAX_SIZE // people)
    check_limits(design)
    chosen = at_least_two(choose(models, design)[0])
    sources, origin = _sources(params, chosen, design, people, seed)
    differences, cut, experiments = None, None, None
    with cluster(scheduler):
        table = costs(chosen, [design], se, fia_se, seed, jobs)[design]
        penalties, errors = penalty_table(design, list(table.values()))
        if people == 1:
            outcome = simulate_selection(sources, penalties, errors, datasets, seed, jobs)
            confusion = dict(zip(CRITERIA, frozen(outcome["shares"]), strict=True))
            values = [outcome[f"values{index}"] for index in range(len(chosen))]
        else:
            experiments = simulate_experiments(sources, people, datasets, seed, jobs, fitted=True)
            confusion, values = (
                _group_confusion(experiments, people * penalties, people * errors),
                experiments.values,
            )
    if len(chosen) == 2 and people == 1:
        differences = frozen(outcome["differences"])
        cut, first, second = best_cut(*differences)
        confusion[OPTIMAL] = frozen(np.array([[first, 1 - first], [1 - second, second]]))
    estimates = {
        model.name: (
            pd.DataFrame(true, columns=found.likelihood.free),
            pd.DataFrame(fitted, columns=found.likelihood.free),
        )
        for model, found, (true, fitted) in zip(chosen, sources, values, strict=True)
    }
    return Recovery(
        design, table, datasets, confusion, differences, cut, estimates, origin, seed, people, experiments
    )


def _group_confusion(experiments: Experiments, penalties: Floats, errors: Floats) -> dict[str, Floats]:
    """The verdict's confusion matrix, then those of the criteria summed over people."""
    assert experiments.loglik is not None
    summed = {
        name: frozen(win_shares(penalty - experiments.loglik, error).mean(axis=1))
        for name, penalty, error in zip(CRITERIA, penalties, errors, strict=True)
    }
    return {GROUP: frozen(experiments.first), **summed}


def at_least_two(models: list[Model]) -> list[Model]:
    """The models for a study of how well they can be told apart."""
    if len(models) < 2:
        raise RecmemError("Name at least two models to tell apart.")
    return models


def penalty_table(design: Design, model_costs: Sequence[Cost]) -> tuple[Floats, Floats]:
    """Penalties on the log-likelihood's scale, and their errors, each (criterion, model)."""
    sizes = np.array([cost.nml.n_params for cost in model_costs], dtype=float)
    sampled = np.array([[(p.value, p.se) for p in (cost.fia, cost.nml)] for cost in model_costs]).T
    return np.vstack([sizes, sizes * math.log(design.total) / 2, sampled[0]]), np.vstack(
        [0 * sizes, 0 * sizes, sampled[1]]
    )


def share_error(shares: Floats, datasets: int) -> Floats:
    """The binomial standard error of shares. One of 0 or 1 counts as one data set away from that."""
    inside = np.clip(shares, 1 / (datasets + 2), 1 - 1 / (datasets + 2))
    return np.sqrt(inside * (1 - inside) / datasets)


def overall_rate(confusion: Floats, datasets: int) -> tuple[float, float]:
    """The mean rate of right choices, and its standard error."""
    right = confusion.diagonal()
    return float(right.mean()), float(np.linalg.norm(share_error(right, datasets)) / len(right))


def simulate_selection(
    sources: Sequence[Source], penalties: Floats, errors: Floats, datasets: int, seed: int, jobs: int | None
) -> Entry:
    """`shares` (criterion, generator, selected), a pair's `differences`, and `values0`, `values1`, …"""
    starts = range(0, datasets, _CHUNK)
    programs = [program(found.likelihood) for found in sources]
    trials = np.array(sources[0].design.trials)

    def prepare(index: int) -> tuple[int, int, Floats, Floats]:
        generator, start = index // len(starts), starts[index % len(starts)]
        own_seed = int(programs[generator].stream(seed, _STREAM).integers(2**62))
        values = sources[generator].values(start, min(_CHUNK, datasets - start), datasets, own_seed)
        return generator, start, values, sources[generator].cells(values)

    def work(generator: int, start: int, values: Floats, cells: Floats) -> Entry:
        counts = draw_counts(cells, trials, programs[generator].stream(seed, _STREAM, start))
        maxima = maximise(programs, counts)
        loglik = np.column_stack([found.loglik for found in maxima])
        entry = {"wins": win_shares(penalties[:, None] - loglik, errors[:, None]).sum(axis=1)}
        if len(programs) == 2:
            entry["differences"] = loglik[:, 0] - loglik[:, 1]
        if start < _KEPT_ESTIMATES:
            entry["values"] = np.stack(
                [values, estimate(programs[generator], counts, maxima[generator]).values]
            )
        return entry

    key = "recover", [found.key for found in sources], penalties.tolist(), errors.tolist(), datasets, seed
    entries = list(resumable("Simulating", key, len(sources) * len(starts), prepare, work, jobs))
    groups = [entries[first : first + len(starts)] for first in range(0, len(entries), len(starts))]
    outcome = {
        "shares": np.stack([sum(entry["wins"] for entry in group) for group in groups], axis=1) / datasets
    }
    if len(programs) == 2:
        outcome["differences"] = np.concatenate([entry["differences"] for entry in entries]).reshape(2, -1)
    for index, group in enumerate(groups):
        outcome[f"values{index}"] = np.concatenate(
            [entry["values"] for entry in group if "values" in entry], axis=1
        )
    return outcome


def _sources(
    params: Mapping[str, object] | Data | None,
    models: Sequence[Model],
    design: Design,
    people: int,
    seed: int,
) -> tuple[list[Source], str]:
    """Each model's source of generating values, and a phrase that names them."""
    if isinstance(params, Data):
        pilot = Pilot.of(params, seed=seed)
        new_levels = len(design.layout.levels) > 1 and not pilot.has_responses_of(design.layout)
        return [pilot.source(model, design) for model in models], pilot.describe(new_levels)
    if not isinstance(params, Mapping | None):
        raise RecmemError(
            'params must be Data, or give values for each model by name, as in {"dpsdt": table}.'
        )
    names, given = [model.name for model in models], {}
    for name, values in (params or {}).items():
        if (own := name if name in names else get_model(name).name) not in names:
            raise RecmemError(f"params names {name!r}, which is not among the models. {suggest(name, names)}")
        given[own] = values
    typical = Pilot.of(None, seed=seed) if people > 1 and design.layout.is_roc else None
    default = typical.describe(len(design.layout.levels) > 1) if typical else "the Jeffreys prior"
    origin = "the given values" if len(given) == len(models) else default
    origin += f" (for {', '.join(given)}, the given values)" * (0 < len(given) < len(models))
    return [
        typical.source(model, design)
        if typical and model.name not in given
        else source(model, design, given.get(model.name))
        for model in models
    ], origin
