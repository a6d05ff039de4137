"""The penalties of several models, for one design or many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.parallel import cluster, progress
from recmem_bayes.base.result import Result, Section
from recmem_bayes.core.design import Design
from recmem_bayes.core.model import Model
from recmem_bayes.engine import penalties
from recmem_bayes.engine.families import Criterion, Family, families, family_penalties
from recmem_bayes.engine.identify import identified_program, why_unidentified
from recmem_bayes.engine.nesting import contains, declared
from recmem_bayes.engine.penalties import FIA_SE, NML_SE, Method, Penalty
from recmem_bayes.studies.candidates import Models, choose

MISORDERED = "FIA too low"
MISORDERED_MEANING = (
    "at this sample size, FIA charges the model less than a model that it contains, so FIA cannot be "
    "trusted here and names no winner. NML is not affected."
)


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
            row: dict[str, Any] = {"model": name, "n_params": cost.nml.n_params}
            for key, penalty in (("fia", cost.fia), ("nml", cost.nml)):
                row |= {key: penalty.value, f"{key}_f": penalty.functional, f"{key}_se": penalty.se}
            rows.append(row | {"flags": f"{MISORDERED} (below {cost.undercuts})" if cost.undercuts else ""})
        return pd.DataFrame(rows)

    def sections(self) -> list[Section]:
        return [(f"Penalties for {self.design}", self.to_frame())]

    def remarks(self) -> list[str]:
        remarks = ["fia and nml are whole penalties; fia_f and nml_f are the parts due to the model's form."]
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
    scheduler: Any = None,
) -> Complexity:
    """The FIA and NML penalties of several models.

    Args:
        se: The standard error of each NML penalty.
        fia_se: That of each FIA penalty. By default it is 0.001, or up to 0.01 where that would be slow.
        method: How NML is computed: see `nml`.
        scheduler: A Dask Client, or a scheduler's address, to do the work on.
    """
    penalties.check_limits(design)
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
    penalties.check_settings(se, seed, method)
    penalties.check_settings(fia_se := FIA_SE if fia_se is None else fia_se, seed, method)
    used = {design: design.without_empty_levels() for design in designs}
    groups = families(list(used.values()))
    table: dict[Design, dict[str, Cost]] = {member: {} for member in used.values()}
    with progress("FIA and NML", len(groups) * len(models)) as advance:
        for family in groups:
            usable = [model for model in models if not why_unidentified(model, family.anchor)]
            inner = [other for model in usable for other in declared(model)]
            fias = {
                model: _or_missing("fia", model, family, fia_se, seed, jobs, method)
                for model in dict.fromkeys([*usable, *inner])
                if not why_unidentified(model, family.anchor)
            }
            for model in usable:
                nmls = _or_missing("nml", model, family, se, seed, jobs, method)
                for member in family.members:
                    here = {other: found[member] for other, found in fias.items()}
                    table[member][model.name] = Cost(here[model], nmls[member], _undercuts(model, here))
                advance(1)
    return {design: table[member] for design, member in used.items()}


def _or_missing(
    criterion: Criterion, model: Model, family: Family, se: float, seed: int, jobs: int | None, method: Method
) -> dict[Design, Penalty]:
    try:
        return family_penalties(criterion, model, family, se, seed, jobs, method)
    except RecmemError as error:
        size = identified_program(model, family.anchor).size
        return {
            each: penalties.missing(criterion, model.name, each, size, str(error)) for each in family.members
        }


def _undercuts(model: Model, fias: Mapping[Model, Penalty]) -> str:
    own = fias[model]
    for other, penalty in sorted(fias.items(), key=lambda item: -item[1].value):
        suspect = penalty.value > own.value and penalty.n_params < own.n_params
        if suspect and contains(*(identified_program(each, own.design) for each in (model, other))):
            return other.name
    return ""
