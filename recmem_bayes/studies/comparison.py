"""The result of a comparison: each person's scores, their sums, and the verdict on the group."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy import special

from recmem_bayes.base.arrays import Bools, Floats, frozen
from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.result import Result, Section, WideFrame
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design
from recmem_bayes.engine.fit import Fit
from recmem_bayes.studies import overview
from recmem_bayes.studies.complexity import MISORDERED, Cost
from recmem_bayes.studies.group.frequencies import model_frequencies, population_frequencies
from recmem_bayes.studies.group.verdict import POPULATION, Verdict
from recmem_bayes.studies.scores import win_shares

if TYPE_CHECKING:
    from recmem_bayes.bayes.sampling.evidence import Evidence

EVIDENCE = "evidence"


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Scores for each person and model, and the verdict on the group. Smaller scores are better.

    Attributes:
        fits: Each model's fit, by name.
        costs: Each model's penalties in each of the people's designs.
        scores: For "aic", "bic", "fia", "nml" and, if asked for, "evidence" (−log marginal likelihood):
            the scores and their Monte Carlo errors, each (person, model).
        marks: What is wrong with a score, as text, (person, model).
        left_out: The ids of the people who are in no sum, each with the reason.
        evidence: Each model's marginal likelihoods, if they were asked for.
        differing: If the models are hypotheses about conditions, the parameters that differ under each.
        by: A trait whose values each get a verdict of their own when the comparison is printed.
    """

    data: Data
    fits: Mapping[str, Fit]
    costs: Mapping[Design, Mapping[str, Cost]]
    scores: Mapping[str, tuple[Floats, Floats]]
    misordered: Bools
    marks: NDArray[np.str_]
    left_out: Mapping[str, str]
    notes: tuple[str, ...]
    seed: int
    jobs: int | None = None
    by: str | None = None
    evidence: Sequence["Evidence"] = ()
    differing: Mapping[str, Sequence[str]] = field(default_factory=dict)
    _verdicts: dict[bytes, Verdict] = field(default_factory=dict)

    @property
    def models(self) -> list[str]:
        """The models' names."""
        return list(self.fits)

    @cached_property
    def counted(self) -> Bools:
        """Which people the sums cover: the same ones for every model."""
        return frozen(np.array([person not in self.left_out for person in self.data.ids]))

    def to_frame(self) -> pd.DataFrame:
        def gathered(name: str) -> np.ndarray:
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
        return WideFrame(columns).assign(flags=[f"{flag}; {mark}".strip("; ") for flag, mark in flags])

    def winners(self) -> pd.DataFrame:
        """A row per person: each criterion's winner, and its margin over the best model that does not tie.

        Models that tie are joined by " = ". FIA has no winner where it misorders nested models.
        """
        columns: dict[str, object] = {"id": self.data.ids}
        for criterion in ("nml", *(name for name in self.scores if name != "nml")):
            scores, shares = self.scores[criterion][0], self._shares(criterion)
            margin = np.where(shares > 0, np.inf, scores).min(axis=1) - scores.min(axis=1)
            columns[criterion] = [" = ".join(np.array(self.models)[row > 0]) or None for row in shares]
            columns[f"{criterion}_margin"] = np.where(
                shares.any(axis=1) & np.isfinite(margin), margin, np.nan
            )
        return WideFrame(columns)

    def summary(self, by: str | None = None) -> pd.DataFrame:
        """A row per model, best NML first: summed scores, and how many people it wins, with ties split.

        These sums are the papers' method. To choose a model for a group, see `group`.

        Args:
            by: A trait of the people, such as their experiment or group, to summarise each value of.
        """
        return self._for_each(by, self._summary)

    def group(self, by: str | None = None) -> pd.DataFrame:
        """A row per model, best first, by how well it predicts the people once its population is learned.

        `delta` is how far it is behind the best, on the log-likelihood's scale; `delta_se` is that gap's
        standard error over people; and `ruled_out` says whether the gap is decisive. With fewer than five
        people there is no population to learn: `delta` is then in NML, and `weight` has the NML weights.

        Args:
            by: A trait of the people, such as their experiment or group, to judge each value of.
        """
        return self._for_each(by, lambda people: self.verdict(people).to_frame())

    def verdict(self, people: Bools | None = None) -> Verdict:
        """What `group` and `conclusion` rest on, for everybody who is counted or for some of them."""
        members = self.counted if people is None else self.counted & people
        fresh = Verdict(self.fits, self.scores["nml"][0], members, self.seed, self.jobs, self.differing)
        return self._verdicts.setdefault(members.tobytes(), fresh)

    def frequencies(self, criterion: str | None = None) -> pd.DataFrame:
        """How common each model is in the population, if people may differ: see `model_frequencies`.

        Args:
            criterion: "population", which rests on the same learned populations as `group`. Too few people
                for that get "evidence" where it was computed, or else "nml". Those two assume that people
                spread over the whole of a model, and so favour inflexible ones.
        """
        verdict = self.verdict()
        known = [name for name in (EVIDENCE, "nml") if name in self.scores]
        known = [POPULATION, *known] if verdict.basis == POPULATION else known
        criterion = criterion or known[0]
        if criterion not in known:
            raise RecmemError(f"Model frequencies cannot rest on {criterion!r}. {suggest(criterion, known)}")
        if criterion == POPULATION:
            return population_frequencies(self.models, verdict.learned, self.seed)
        evidence = pd.DataFrame(-self.scores[criterion][0][self.counted], columns=self.models)
        return model_frequencies(evidence, self.seed)

    def conclusion(self, by: str | None = None) -> str:
        """The verdict in plain sentences: which models the data leave standing, and whether the best fits.

        Args:
            by: A trait of the people, to give a line on each of its values.
        """
        if by is None:
            return " ".join(self.verdict().sentences())
        return "\n".join(
            f"{by} {value}: {' '.join(self.verdict(people).sentences())}"
            for value, people in self.subgroups(by).items()
        )

    def subgroups(self, by: str) -> dict[str, Bools]:
        """For each value of a trait, the people who have it and are counted."""
        values = np.array(self.data.trait(by))
        return {
            value: self.counted & (values == value) for value in dict.fromkeys(values[self.counted].tolist())
        }

    def details(self) -> Result:
        """Every table of the comparison. The comparison itself prints only a row per model."""
        return overview.Details(self)

    def sections(self) -> list[Section]:
        return overview.sections(self)

    def remarks(self) -> list[str]:
        return overview.remarks(self)

    def _for_each(self, by: str | None, table: Callable[[Bools], pd.DataFrame]) -> pd.DataFrame:
        if by is None:
            return WideFrame(table(self.counted))
        tables = {value: table(people) for value, people in self.subgroups(by).items()}
        heading = f"{by}_" if by in next(iter(tables.values())) else by
        return WideFrame(pd.concat(tables, names=[heading]).reset_index(level=0).reset_index(drop=True))

    def _shares(self, criterion: str) -> Floats:
        scores, errors = self.scores[criterion]
        unfit = np.any(np.isnan(scores) | (criterion == "fia") & self.misordered, axis=1)
        return np.where(np.reshape(unfit, (-1, 1)), 0.0, win_shares(scores, errors))

    def _summary(self, people: Bools) -> pd.DataFrame:
        columns: dict[str, ArrayLike] = {"model": self.models}
        columns["n_params"] = [fit.n_params[people].max() for fit in self.fits.values()]
        columns |= {
            name: [getattr(fit, name)[people].sum() for fit in self.fits.values()] for name in ("g2", "df")
        }
        columns |= {name: self.scores[name][0][people].sum(axis=0) for name in ("aic", "bic", "fia", "nml")}
        # People share penalties, or the draws behind them, so the errors add up linearly.
        columns["nml_se"] = self.scores["nml"][1][people].sum(axis=0)
        columns["nml_delta"] = columns["nml"] - np.fmin.reduce(columns["nml"])
        if EVIDENCE in self.scores:
            cost = self.scores[EVIDENCE][0][people].sum(axis=0)
            columns |= {
                "log_marginal": -cost,
                "log_marginal_se": [each.error_of_sum(people) for each in self.evidence],
                "probability": special.softmax(-cost),
            }
        columns |= {f"{name}_wins": self._shares(name)[people].sum(axis=0) for name in self.scores}
        if self.misordered[people].any():
            columns["fia_wins"] = np.nan
        columns["flags"] = np.where(self.misordered[people].any(axis=0), MISORDERED, "")
        return WideFrame(columns).sort_values("nml", kind="stable", ignore_index=True)
