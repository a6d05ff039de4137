"""Which model describes each person best, once flexibility is paid for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from recmem_bayes.base.arrays import Bools, Floats, frozen
from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.parallel import cluster
from recmem_bayes.base.result import Result, Section
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.core.design import Design
from recmem_bayes.core.model import Model
from recmem_bayes.engine.fit import Fit, explain_flags, fit_all, program_for
from recmem_bayes.engine.identify import why_unidentified
from recmem_bayes.engine.penalties import NML_SE, check_limits
from recmem_bayes.studies.candidates import Models, choose, hypotheses
from recmem_bayes.studies.complexity import MISORDERED, MISORDERED_MEANING, Complexity, Cost, costs
from recmem_bayes.studies.population import model_frequencies
from recmem_bayes.studies.scores import win_shares

EVIDENCE = "evidence"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Scores for each person and model. Smaller is better under every criterion.

    Attributes:
        fits: Each model's fit, by name.
        costs: Each model's penalties in each of the people's designs.
        scores: For "aic", "bic", "fia", "nml" and, if asked for, "evidence" (−log marginal likelihood):
            the scores and their Monte Carlo errors, each (person, model).
        marks: What is wrong with a score, as text, (person, model).
        left_out: The ids of the people who are in no sum, each with the reason.
    """

    data: Data
    fits: Mapping[str, Fit]
    costs: Mapping[Design, Mapping[str, Cost]]
    scores: Mapping[str, tuple[Floats, Floats]]
    misordered: Bools
    marks: Any
    left_out: Mapping[str, str]
    notes: tuple[str, ...]
    seed: int

    @property
    def models(self) -> list[str]:
        """The models' names."""
        return list(self.fits)

    @cached_property
    def counted(self) -> Bools:
        """Which people the sums cover: the same ones for every model."""
        return frozen(np.array([person not in self.left_out for person in self.data.ids]))

    def to_frame(self) -> pd.DataFrame:
        def gathered(name: str) -> Any:
            return np.column_stack([getattr(fit, name) for fit in self.fits.values()]).ravel()

        columns = {"id": np.repeat(self.data.ids, len(self.fits)), "model": self.models * len(self.data)}
        columns |= {name: gathered(name) for name in ("n_params", "loglik", "g2", "df", "p")}
        columns |= {name: self.scores[name][0].ravel() for name in ("aic", "bic", "fia", "nml")}
        columns |= {f"{name}_se": self.scores[name][1].ravel() for name in ("nml", "fia")}
        if EVIDENCE in self.scores:
            cost, error = self.scores[EVIDENCE]
            columns |= {"log_marginal": -cost.ravel(), "log_marginal_se": error.ravel()}
            columns["bayes_factor"] = np.exp(cost.min(axis=1, keepdims=True) - cost).ravel()
            columns["probability"] = special.softmax(-cost, axis=1).ravel()
        flags = zip(gathered("flags"), self.marks.ravel(), strict=True)
        return pd.DataFrame(columns).assign(flags=[f"{flag}; {mark}".strip("; ") for flag, mark in flags])

    def winners(self) -> pd.DataFrame:
        """A row per person: each criterion's winner, and its margin over the best model that does not tie.

        Models that tie are joined by " = ". FIA has no winner where it misorders nested models.
        """
        columns: dict[str, Any] = {"id": self.data.ids}
        for criterion in ("nml", *(name for name in self.scores if name != "nml")):
            scores, shares = self.scores[criterion][0], self._shares(criterion)
            margin = np.where(shares > 0, np.inf, scores).min(axis=1) - scores.min(axis=1)
            columns[criterion] = [" = ".join(np.array(self.models)[row > 0]) or None for row in shares]
            columns[f"{criterion}_margin"] = np.where(
                shares.any(axis=1) & np.isfinite(margin), margin, np.nan
            )
        return pd.DataFrame(columns)

    def summary(self, by: str | None = None) -> pd.DataFrame:
        """A row per model, best NML first: summed scores, and how many people it wins, with ties split.

        Args:
            by: A trait of the people, such as their experiment or group, to summarise each value of.
        """
        if by is None:
            return self._summary(self.counted)
        values = np.array(self.data.trait(by))
        tables = {
            value: self._summary(self.counted & (values == value))
            for value in dict.fromkeys(values[self.counted])
        }
        heading = f"{by}_" if by in next(iter(tables.values())) else by
        return pd.concat(tables, names=[heading]).reset_index(level=0).reset_index(drop=True)

    def frequencies(self, criterion: str | None = None) -> pd.DataFrame:
        """How common each model is in the population, if people may differ: see `model_frequencies`.

        Args:
            criterion: "evidence", the default where it was computed, or "nml".
        """
        known = [name for name in (EVIDENCE, "nml") if name in self.scores]
        criterion = criterion or known[0]
        if criterion not in known:
            raise RecmemError(f"Model frequencies cannot rest on {criterion!r}. {suggest(criterion, known)}")
        return model_frequencies(pd.DataFrame(-self.scores[criterion][0][self.counted], columns=self.models))

    def conclusion(self) -> str:
        """The result in a plain sentence."""
        table, people = self.summary(), int(self.counted.sum())
        if len(table) == 1:
            return f"{self.models[0]} has an NML score of {table.nml[0]:.2f} ± {table.nml_se[0]:.2f}."
        tied = table.model[win_shares(table.nml.to_numpy(), table.nml_se.to_numpy()) > 0]
        scope = f" summed over {people} people" if people > 1 else ""
        if len(tied) > 1:
            return f"By NML{scope}, {' and '.join(tied)} tie for best, within Monte Carlo error."
        lead = f"{table.nml_delta[1]:.2f} ± {np.hypot(*table.nml_se[:2]):.2f} ahead of {table.model[1]}"
        wins = f"; it wins for {table.nml_wins[0]:.4g} of them" if people > 1 else ""
        return f"By NML{scope}, {table.model[0]} is best, {lead}{wins}."

    def sections(self) -> list[Section]:
        frame = self.to_frame().drop(columns=["loglik", "fia_se"])
        sections = [("Scores (smaller is better)", frame)]
        if len(self.costs) == 1:
            sections += Complexity(*next(iter(self.costs.items()))).sections()
        sections.append(("Winners and their margins", self.winners()))
        if len(self.data) > 1 and len(self.fits) > 1:
            basis = "the evidence" if EVIDENCE in self.scores else "NML"
            sections.append((f"Model frequencies in the population, from {basis}", self.frequencies()))
        if len(self.data) > 1:
            sections.append((f"Sums over {self.counted.sum()} people, and people won", self.summary()))
        return sections

    def remarks(self) -> list[str]:
        remarks = explain_flags([flag for fit in self.fits.values() for flag in set(fit.flags)])
        if self.misordered.any():
            low = ", ".join(np.array(self.models)[self.misordered.any(axis=0)])
            remarks.append(f'"{MISORDERED}" ({low}): {MISORDERED_MEANING}')
        if any(np.isnan(fit.p[fit.df > 0]).any() for fit in self.fits.values()):
            remarks.append("p is left out where counts are too sparse for χ²; `fit` gives p_boot there.")
        remarks += [f"Left out of the sums: {person} ({reason})." for person, reason in self.left_out.items()]
        return [*remarks, *self.notes, self.conclusion()]

    def _shares(self, criterion: str) -> Floats:
        scores, errors = self.scores[criterion]
        unfit = np.any(np.isnan(scores) | (criterion == "fia") & self.misordered, axis=1)
        return np.where(np.reshape(unfit, (-1, 1)), 0.0, win_shares(scores, errors))

    def _summary(self, people: Bools) -> pd.DataFrame:
        columns: dict[str, Any] = {"model": self.models}
        columns["n_params"] = [fit.n_params[people].max() for fit in self.fits.values()]
        columns |= {
            name: [getattr(fit, name)[people].sum() for fit in self.fits.values()] for name in ("g2", "df")
        }
        columns |= {name: self.scores[name][0][people].sum(axis=0) for name in ("aic", "bic", "fia", "nml")}
        # People share penalties, or the draws behind them, so the errors add up linearly.
        columns["nml_se"] = self.scores["nml"][1][people].sum(axis=0)
        columns["nml_delta"] = columns["nml"] - columns["nml"].min()
        if EVIDENCE in self.scores:
            cost, error = (array[people].sum(axis=0) for array in self.scores[EVIDENCE])
            columns |= {
                "log_marginal": -cost,
                "log_marginal_se": error,
                "probability": special.softmax(-cost),
            }
        columns |= {f"{name}_wins": self._shares(name)[people].sum(axis=0) for name in self.scores}
        if self.misordered[people].any():
            columns["fia_wins"] = np.nan
        columns["flags"] = np.where(self.misordered[people].any(axis=0), MISORDERED, "")
        return pd.DataFrame(columns).sort_values("nml", kind="stable", ignore_index=True)


def compare(
    data: Data,
    models: Models | None = None,
    *,
    differ: Sequence[str] | None = None,
    evidence: bool = False,
    se: float = NML_SE,
    fia_se: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    scheduler: Any = None,
) -> Comparison:
    """Fit each model to each person, and score it by AIC, BIC, FIA and NML.

    Args:
        models: By default, the built-in ones that suit the design.
        differ: Compare, for each model, every hypothesis about which of these parameters differ
            between the conditions: see `hypotheses`.
        evidence: Add the log marginal likelihood under the Jeffreys prior, each model's Bayes factor
            against the person's best, and posterior model probabilities from equal prior ones.
        se: The standard error of each NML penalty.
        fia_se: That of each FIA penalty. By default it is 0.001, or up to 0.01 where that would be slow.
        scheduler: A Dask Client, or a scheduler's address, to compute the penalties on.
    """
    designs = check_data(data).designs()
    for design in designs:
        check_limits(design)
    chosen, notes = choose(models, data)
    if differ is not None:
        chosen = [variant for model in chosen for variant in hypotheses(model, data, differ)]
    left_out = _left_out(data, chosen)
    fits = fit_all(data, [program_for(data, model) for model in chosen], jobs)
    with cluster(scheduler):
        table = costs(chosen, list(designs), se, fia_se, seed, jobs)
    shape = len(data), len(chosen)
    scores = {name: np.zeros((2, *shape)) for name in ("aic", "bic")}
    scores |= {name: np.full((2, *shape), np.nan) for name in ("fia", "nml")}
    misordered = np.zeros(shape, dtype=bool)
    for column, fit in enumerate(fits):
        scores["aic"][0, :, column], scores["bic"][0, :, column] = fit.aic, fit.bic
        for design, people in designs.items():
            if cost := table[design].get(fit.model):
                misordered[people, column] = bool(cost.undercuts)
                for penalty in (cost.fia, cost.nml):
                    scores[penalty.criterion][0, people, column] = penalty.value - fit.loglik[people]
                    scores[penalty.criterion][1, people, column] = penalty.se
    for name in ("aic", "bic"):
        scores[name][0, np.isnan(scores["nml"][0])] = np.nan
    marks = np.where(misordered, MISORDERED, "")
    if evidence:
        scores[EVIDENCE], doubts = _evidence(data, chosen, seed, jobs)
        marks = np.char.strip(np.char.add(np.char.add(marks, "; "), doubts), "; ")
        lacking = np.flatnonzero(np.isnan(scores[EVIDENCE][0]).any(axis=1))
        left_out = {data.ids[row]: f"no evidence: {max(doubts[row], key=len)}" for row in lacking} | left_out
    by_name = {fit.model: fit for fit in fits}
    pairs = {name: (frozen(both[0]), frozen(both[1])) for name, both in scores.items()}
    return Comparison(
        data, by_name, table, pairs, frozen(misordered), frozen(marks), left_out, tuple(notes), seed
    )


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


def _evidence(data: Data, models: Sequence[Model], seed: int, jobs: int | None) -> tuple[Floats, Any]:
    """−log evidence and its error, (2, person, model); and its flags."""
    from recmem_bayes.bayes.sampling.evidence import marginal_likelihood  # loads PyMC

    tables = [marginal_likelihood(data, model, seed=seed, jobs=jobs).to_frame() for model in models]
    both = np.array([[-table.log_marginal, table.se] for table in tables]).transpose(1, 2, 0)
    return both, np.array([table["flags"].tolist() for table in tables], dtype=str).T
