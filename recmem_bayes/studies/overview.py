"""What a comparison prints: one screen that ends in the verdict, or on request every table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from recmem_bayes.base.result import Result, Section, with_decimals
from recmem_bayes.base.words import listed
from recmem_bayes.engine.fit import explain_flags
from recmem_bayes.studies.complexity import MISORDERED, MISORDERED_MEANING, Complexity
from recmem_bayes.studies.group.verdict import POPULATION, Verdict

if TYPE_CHECKING:
    from recmem_bayes.studies.comparison import Comparison

_MOST_LISTED = 3
_DETAILS = "--full, or result.details() in Python,"
_SUMS = {"n_params": "parameters", "g2": "G²", "df": "df", "aic": "AIC", "bic": "BIC", "nml": "NML"}


def verdict_table(result: Comparison) -> pd.DataFrame:
    """A row per model, best first: its fit, its scores and the verdict, under headings for a reader."""
    verdict = result.verdict()
    ranked = verdict.to_frame()
    sums = result.summary().set_index("model").loc[ranked.model].reset_index()
    table = sums[["model", *_SUMS]].rename(columns=_SUMS)
    if "log_marginal" in sums:
        table["log evidence"] = sums.log_marginal
    if len(ranked) > 1:
        gaps = {"behind": ranked.delta, "SE": ranked.delta_se}
        table = table.assign(**gaps if verdict.basis == POPULATION else {"weight": ranked.weight})
        table["verdict"] = ["best", *np.where(ranked.ruled_out, "ruled out", "standing")[1:]]
    scores = dict.fromkeys(["G²", "AIC", "BIC", "NML", "log evidence"], 1 if verdict.people > 1 else 2)
    return with_decimals(table, scores | {"behind": 1, "SE": 1, "weight": 2})


def subgroup_table(result: Comparison, by: str) -> pd.DataFrame:
    """A row for each value of a trait: its best model, whether that fits, and the others left standing."""

    def row(value: str, verdict: Verdict) -> list[object]:
        others = ", ".join(verdict.names(ruled_out=False)[1:]) or "none"
        return [value, verdict.people, verdict.best, "no" if verdict.misfit.rejected else "yes", others]

    rows = [row(value, result.verdict(people)) for value, people in result.subgroups(by).items()]
    return pd.DataFrame(rows, columns=[by, "people", "best", "best fits", "also standing"])


def sections(result: Comparison) -> list[Section]:
    """The tables of the one screen."""
    people = result.verdict().people
    title = (
        f"Models, best first, with scores summed over {people:,} people"
        if people > 1
        else "Models, best first"
    )
    tables = [(title, verdict_table(result))]
    if result.by:
        tables.insert(0, (f"The verdict for each {result.by}", subgroup_table(result, result.by)))
    return tables


def remarks(result: Comparison) -> list[str]:
    """A few lines on what was left out or cut short, then the verdict."""
    lines = list(result.notes)
    if len(lines) > _MOST_LISTED:
        lines = [f"{len(lines)} models that do not suit this design were left out; {_DETAILS} says why."]
    if result.left_out:
        people = [f"{person} ({reason})" for person, reason in result.left_out.items()]
        more = f", and {len(people) - _MOST_LISTED:,} more" if len(people) > _MOST_LISTED else ""
        lines.append(f"Left out of the sums: {', '.join(people[:_MOST_LISTED])}{more}.")
    lines += _shortfalls(result)
    if result.verdict().basis == POPULATION and len(result.models) > 1:
        lines.append(
            '"behind" is how much worse a model predicts the people, in log-likelihood; SE is its error over '
            "people."
        )
    lines.append(f"{_DETAILS} gives each person's scores.")
    return [*lines, "", *_verdict_lines(result)]


def all_sections(result: Comparison) -> list[Section]:
    """Every table but the verdict's, from the most detailed to the least."""
    tables = [
        ("Each person's scores (smaller is better)", result.to_frame().drop(columns=["loglik", "fia_se"]))
    ]
    if len(result.costs) == 1:
        tables += Complexity(*next(iter(result.costs.items()))).sections()
    tables.append(("Each person's best model, and its lead", result.winners()))
    if len(result.data) > 1:
        tables += Sums(result).sections()
    if result.verdict().basis == POPULATION and len(result.models) > 1:
        headings = {"exceedance": "chance most common", "protected_exceedance": "protected chance"}
        frequencies = result.frequencies().drop(columns="omnibus_risk").rename(columns=headings)
        tables.append(("How common each model is, if people differ in their model", frequencies))
    return tables


def all_notes(result: Comparison) -> list[str]:
    """What each flag in the tables means, and all that was left out or cut short."""
    notes = explain_flags([flag for fit in result.fits.values() for flag in set(fit.flags)])
    if result.misordered.any():
        low = ", ".join(np.array(result.models)[result.misordered.any(axis=0)])
        notes.append(f'"{MISORDERED}" ({low}): {MISORDERED_MEANING}')
    if any(np.isnan(fit.p[fit.df > 0]).any() for fit in result.fits.values()):
        notes.append("p is left out where counts are too sparse for χ²; `fit` gives p_boot there.")
    notes += dict.fromkeys(
        note for table in result.costs.values() for cost in table.values() for note in cost.notes
    )
    notes += [f"Left out of the sums: {person} ({reason})." for person, reason in result.left_out.items()]
    return [*notes, *result.notes]


@dataclass(frozen=True, eq=False, repr=False)
class Details(Result):
    """Every table of a comparison."""

    comparison: Comparison

    def to_frame(self) -> pd.DataFrame:
        return self.comparison.to_frame()

    def sections(self) -> list[Section]:
        return [*all_sections(self.comparison), *sections(self.comparison)]

    def remarks(self) -> list[str]:
        return [*all_notes(self.comparison), "", *_verdict_lines(self.comparison)]


class Sums(Details):
    """A comparison's sums over people."""

    def to_frame(self) -> pd.DataFrame:
        return self.comparison.summary(self.comparison.by)

    def sections(self) -> list[Section]:
        title = "Sums over people, and for how many each model is best (nml_se is simulation error alone)"
        return [(title, self.to_frame())]


def _verdict_lines(result: Comparison) -> list[str]:
    lines = result.verdict().sentences()
    return ["Over all people together:", *lines] if result.by else lines


def _shortfalls(result: Comparison) -> list[str]:
    """Sentences on the NML penalties that are missing, and on those that were stopped early."""
    short = [
        (name, cost.nml) for table in result.costs.values() for name, cost in table.items() if cost.nml.note
    ]
    lines = []
    if missing := list(dict.fromkeys(name for name, penalty in short if penalty.missing)):
        lines.append(f"NML could not be computed for {listed(missing)}; {_DETAILS} says why.")
    if errors := [penalty.se for _, penalty in short if not penalty.missing]:
        lines.append(
            f"NML is slow to compute for this design, so its simulation error is up to {max(errors):.2g} for "
            "each person, which is more than usual."
        )
    return lines
