"""The penalties of several models, for one design or many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from recmem_bayes.base.parallel import Scheduler, cluster
from recmem_bayes.base.result import Result, Section
from recmem_bayes.core.design import Design
from recmem_bayes.core.model import Model
from recmem_bayes.engine.estimators import Criterion, Method
from recmem_bayes.engine.identify import identified_program, why_unidentified
from recmem_bayes.engine.nesting import contains, declared
from recmem_bayes.engine.penalties import NML_SE, Penalty, Request, check_limits, check_settings, penalties
from recmem_bayes.studies.candidates import Models, choose

MISORDERED = "FIA unreliable"
MISORDERED_MEANING = (
    "with this few trials, FIA charges the model less than a simpler model that it contains. So FIA cannot "
    "be trusted here, and names no winner. NML is not affected."
)
# Half of NML's error, which already makes the error of a difference; and one for a model that is not shown.
COMPARISON_FIA_SE, _UNSHOWN_SE = 0.005, 0.02
# The most work for a penalty at its usual error, as `Program.work` counts it: about 4 and 12 s of one core.
_WORK = {"fia": 4e9, "nml": 1.2e10}
_HEADINGS = {
    "n_params": "parameters",
    **{key: key.upper() for key in ("fia", "nml")},
    **{f"{key}_f": f"{key.upper()} for form" for key in ("fia", "nml")},
    **{f"{key}_se": f"{key.upper()} error" for key in ("fia", "nml")},
}


@dataclass(frozen=True)
class Cost:
    """One model's penalties in one design. `undercuts` names a model inside it whose FIA is higher."""

    fia: Penalty
    nml: Penalty
    undercuts: str = ""

    @property
    def notes(self) -> list[str]:
        """A sentence for each penalty that is missing, or less precise than was asked for."""
        return list(dict.fromkeys(penalty.note for penalty in (self.fia, self.nml) if penalty.note))


@dataclass(frozen=True, eq=False, repr=False)
class Complexity(Result):
    """Each model's penalties in one design."""

    design: Design
    costs: Mapping[str, Cost]
    notes: tuple[str, ...] = ()
    seed: int | None = None

    def to_frame(self) -> pd.DataFrame:
        rows = []
        for name, cost in self.costs.items():
            row: dict[str, object] = {"model": name, "n_params": cost.nml.n_params}
            for key, penalty in (("fia", cost.fia), ("nml", cost.nml)):
                row |= {key: penalty.value, f"{key}_f": penalty.functional, f"{key}_se": penalty.se}
            rows.append(row | {"flags": f"{MISORDERED} (below {cost.undercuts})" if cost.undercuts else ""})
        return pd.DataFrame(rows)

    def sections(self) -> list[Section]:
        return [(f"Penalties for {self.design}", self.to_frame().rename(columns=_HEADINGS))]

    def remarks(self) -> list[str]:
        remarks = [
            "FIA and NML are what a model pays for its flexibility: the higher, the more patterns of data it "
            'can fit. "For form" is the part that is due to its equations, and not to its number of '
            'parameters. "Error" is the standard error of the simulation behind it.'
        ]
        if any(cost.undercuts for cost in self.costs.values()):
            remarks.append(f'"{MISORDERED}": {MISORDERED_MEANING}')
        remarks += dict.fromkeys(note for cost in self.costs.values() for note in cost.notes)
        return [*remarks, *self.notes]


def complexity(
    design: Design,
    models: Models | None = None,
    *,
    se: float = NML_SE,
    fia_se: float | None = None,
    method: Method = "auto",
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Complexity:
    """The FIA and NML penalties of several models.

    Args:
        se: The standard error of each NML penalty.
        fia_se: That of each FIA penalty. By default it is 0.005.
        method: How NML is computed: see `nml`.
        scheduler: A Dask Client, or a scheduler's address, to do the work on.
    """
    check_limits(design)
    chosen, notes = choose(models, design)
    with cluster(scheduler):
        table = costs(chosen, [design], se, fia_se, seed, jobs, method)
    return Complexity(design, table[design], tuple(notes), seed)


def costs(
    models: Sequence[Model],
    designs: Sequence[Design],
    se: float,
    fia_se: float | None,
    seed: int,
    jobs: int | None,
    method: Method = "auto",
) -> dict[Design, dict[str, Cost]]:
    """Each model's cost in each design that identifies it.

    Each penalty gets a bounded amount of work. One that is past a limit, or cannot be trusted, is missing.
    """
    fia_se = COMPARISON_FIA_SE if fia_se is None else fia_se
    for each in (se, fia_se):
        check_settings(each, seed, method)
    wanted: dict[Design, dict[tuple[Criterion, Model], Request]] = {}
    for design in designs:
        usable = [model for model in models if not why_unidentified(model, design)]
        inner = [other for model in usable for other in _smaller(model, design)]
        errors: dict[tuple[Criterion, Model], float] = {("fia", model): _UNSHOWN_SE for model in inner}
        errors |= {("fia", model): fia_se for model in usable} | {("nml", model): se for model in usable}
        wanted[design] = {
            key: Request(*key, design, error, _work(key[0], error)) for key, error in errors.items()
        }
    found = penalties((request for each in wanted.values() for request in each.values()), seed, method, jobs)
    table = {}
    for design, requests in wanted.items():
        fias = {
            model: found[request] for (criterion, model), request in requests.items() if criterion == "fia"
        }
        table[design] = {
            model.name: Cost(fias[model], found[request], _undercuts(model, fias))
            for (criterion, model), request in requests.items()
            if criterion == "nml"
        }
    return table


def _smaller(model: Model, design: Design) -> list[Model]:
    """The models that a model's file says it contains, if they have fewer parameters in this design."""
    size = identified_program(model, design).size
    usable = (other for other in declared(model) if not why_unidentified(other, design))
    return [other for other in usable if identified_program(other, design).size < size]


def _work(criterion: Criterion, se: float) -> float:
    """A smaller error than usual gets the work that it calls for, and a larger one less."""
    usual = COMPARISON_FIA_SE if criterion == "fia" else NML_SE
    return _WORK[criterion] * max((usual / se) ** 2, 0.1)


def _undercuts(model: Model, fias: Mapping[Model, Penalty]) -> str:
    own = fias[model]
    for other, penalty in sorted(fias.items(), key=lambda item: -item[1].value):
        suspect = penalty.value > own.value and penalty.n_params < own.n_params
        if suspect and contains(*(identified_program(each, own.design) for each in (model, other))):
            return other.name
    return ""
