"""Maximum-likelihood fits of one model to each person."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints, frozen
from recmem_bayes.base.errors import RecmemError, number, whole_number
from recmem_bayes.base.parallel import tracked
from recmem_bayes.base.result import Result, Section, WideFrame
from recmem_bayes.core.catalog import ModelLike, get_model
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.core.design import Design
from recmem_bayes.core.identify import require_possible
from recmem_bayes.core.likelihood import Likelihood, likelihood
from recmem_bayes.engine.bootstrap import draw_counts, refit, tail_share
from recmem_bayes.engine.estimates import Estimates, estimate
from recmem_bayes.engine.identify import why_unidentified
from recmem_bayes.engine.intervals import profile_limits
from recmem_bayes.engine.maximum import maximise
from recmem_bayes.engine.program import Program, program
from recmem_bayes.engine.search import Maxima, saturated_loglik
from recmem_bayes.engine.summary import INFINITE_REMARK, group_table

AT_BOUND, UNIDENTIFIED, UNCONVERGED = "at a bound", "not identified by these data", "did not converge"
FLAGS = {
    AT_BOUND: "the best fit has a parameter at the end of its range, which may be infinity, or two equal "
    "criteria.",
    UNIDENTIFIED: "other parameter values fit just as well. The fit and its scores are right; the "
    "estimates are one choice among many.",
    UNCONVERGED: "the search stopped before it could confirm a maximum, so the best fit may be a little "
    "better.",
}
BOOTSTRAP_SAMPLES = 1000
_STATISTICS = ("id", "loglik", "g2", "df", "p", "p_boot", "p_boot_se", "aic", "bic", "flags")
_PIECE, _PROFILE_PIECE = 512, 64  # people
_LIMITS, _LIMIT_HEADINGS = ("_low", "_high"), ("lower limit", "upper limit")
_BOOTSTRAP_STREAM = 5


class Settings(TypedDict):
    """The arguments of `fit` that intervals and `p_boot` came from. `intervals` names the method, if any."""

    intervals: str
    level: float
    samples: int
    seed: int


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Result):
    """One model's fit to each person. Arrays have a row per person, in input order.

    Attributes:
        limits: If intervals were asked for, their ends, (person, free parameter, side).
        p_boot: If asked for, the bootstrap p-values of G², and their standard errors.
    """

    data: Data
    likelihood: Likelihood
    estimates: Estimates
    limits: Floats | None = None
    p_boot: tuple[Floats, Floats] | None = None
    settings: Settings = field(default_factory=lambda: Settings(intervals="", level=0.95, samples=0, seed=0))

    @property
    def model(self) -> str:
        """The model's name."""
        return self.likelihood.model.name

    @property
    def loglik(self) -> Floats:
        """Σ observed · ln p."""
        return self.estimates.loglik

    @property
    def probabilities(self) -> Floats:
        """The fitted cell probabilities, (person, tree, category)."""
        return self.estimates.probabilities

    @property
    def finite_values(self) -> dict[str, Floats]:
        """The free parameters, with huge numbers for infinite ones, so that they give the fitted ROC."""
        return program(self.likelihood).values(self.estimates.x, self.estimates.bias)

    @property
    def n_params(self) -> Ints:
        """The number of free parameters, less those of levels or conditions where a person has no trials."""
        return np.count_nonzero(~np.isnan(self.estimates.values), axis=1).astype(np.int64)

    @property
    def g2(self) -> Floats:
        """The deviance from the saturated model."""
        deviance = 2 * (saturated_loglik(self.data.counts) - self.loglik)
        return np.where(deviance < 1e-6, 0.0, deviance)

    @property
    def df(self) -> Ints:
        """Free response rates, less parameters."""
        return np.maximum(
            (self.data.trials > 0) @ (self.data.layout.cells.sum(axis=1) - 1) - self.n_params, 0
        )

    @property
    def p(self) -> Floats:
        """G²'s χ² p-value. It is missing where df = 0, or where Cochran's rule calls the counts too sparse:
        an expected count is below 1, or more than a fifth of them are below 5."""
        trials = self.data.trials[..., None]
        expected = np.where(self.data.layout.cells & (trials > 0), self.probabilities * trials, np.nan)
        few = (expected < 5).sum(axis=(1, 2)) > 0.2 * np.isfinite(expected).sum(axis=(1, 2))
        trusted = (self.df > 0) & ~few & ~(expected < 1).any(axis=(1, 2))
        return np.where(trusted, special.chdtrc(np.maximum(self.df, 1), self.g2), np.nan)

    @property
    def aic(self) -> Floats:
        """−2·loglik + 2k."""
        return -2 * self.loglik + 2 * self.n_params

    @property
    def bic(self) -> Floats:
        """−2·loglik + k·ln N."""
        return -2 * self.loglik + self.n_params * np.log(np.maximum(self.data.trials.sum(axis=1), 1))

    @property
    def flags(self) -> list[str]:
        """For each person, what a reader of the estimates should know: see `FLAGS`."""
        marks = zip(
            self.estimates.at_bound, ~self.estimates.identified, ~self.estimates.converged, strict=True
        )
        flags = ["; ".join(flag for flag, on in zip(FLAGS, row, strict=True) if on) for row in marks]
        for row, reason in self.data.unusable().items():
            flags[row] = f"{reason}; {flags[row]}".strip("; ")
        return flags

    def parameters(self) -> pd.DataFrame:
        """The estimates under the model's own names, fixed parameters included."""
        return pd.DataFrame(self._reported(self.estimates.values))

    def summary(self, by: str | None = None) -> pd.DataFrame:
        """The group's estimates: a row per parameter and condition, with the mean, SD, standard error of the
        mean, median and quartiles over people. People whose data cannot be used are left out.

        Args:
            by: A trait of the people, such as their experiment or group, to summarise each value of.
        """
        usable = ~np.isin(np.arange(len(self.data)), list(self.data.unusable()))
        labels = np.array(("",) * len(self.data) if by is None else self.data.trait(by))
        groups = {label: usable & (labels == label) for label in dict.fromkeys(labels.tolist())}
        values = self._reported(self.estimates.values)
        estimates = {
            term: values[str(term)]
            for term, source in self.likelihood.columns
            if not isinstance(source, float)
        }
        return WideFrame(group_table(estimates, groups, by))

    def sections(self) -> list[Section]:
        if len(self.data) == 1:
            return [("", self.to_frame())]
        return [("", self.to_frame()), (f"The group's estimates under {self.model}", self.summary())]

    def paper_table(self) -> pd.DataFrame:
        if len(self.data) > 1:
            return self.summary().drop(columns=["se", "q1", "q3"])
        row, names = self.to_frame().iloc[0], headings(list(self.parameters()))
        columns = {"estimate": ""} | (
            {} if self.limits is None else dict(zip(_LIMIT_HEADINGS, _LIMITS, strict=True))
        )
        return pd.DataFrame(
            {"parameter": name}
            | {label: row.get(heading + ending, np.nan) for label, ending in columns.items()}
            for name, heading in names.items()
        )

    def to_frame(self) -> pd.DataFrame:
        columns: dict[str, object] = {
            "id": self.data.ids,
            "loglik": self.loglik,
            "g2": self.g2,
            "df": self.df,
        }
        columns["p"] = self.p
        if self.p_boot:
            columns["p_boot"], columns["p_boot_se"] = self.p_boot
        columns |= {"aic": self.aic, "bic": self.bic}
        tables = {"": self.estimates.values}
        if self.limits is not None:
            tables |= dict(zip(_LIMITS, np.moveaxis(self.limits, 2, 0), strict=True))
        reported = {ending: self._reported(table) for ending, table in tables.items()}
        for name, heading in headings(list(reported[""])).items():
            # The limits of a formula are not that formula of its parameters' limits.
            endings = reported if isinstance(self.likelihood.reported.get(name, name), str | float) else [""]
            columns |= {heading + ending: reported[ending][name] for ending in endings}
        return pd.DataFrame(columns | {"flags": self.flags})

    def remarks(self) -> list[str]:
        remarks = explain_flags(self.flags)
        if self.limits is not None:
            remarks.insert(
                0, f"Intervals: {100 * self.settings['level']:.4g}%, by {self.settings['intervals']}."
            )
        if self.p_boot is None and np.isnan(self.p[self.df > 0]).any():
            remarks.append("p is left out where counts are too sparse for χ²; ask for p_boot there.")
        if len(self.data) > 1 and np.isinf(self.estimates.values).any():
            remarks.append(INFINITE_REMARK)
        if len(self.data) > 1 and not self.estimates.identified.all():
            remarks.append(
                "The group's estimates include those of the people who are flagged as not identified."
            )
        return remarks

    def _reported(self, table: Floats) -> dict[str, Floats]:
        return self.likelihood.report(dict(zip(self.likelihood.free, table.T, strict=True)))


@dataclass(frozen=True, eq=False, repr=False)
class Fits(Result):
    """Several models' fits of the same people, with a row per model and person."""

    fits: tuple[Fit, ...]

    def to_frame(self) -> pd.DataFrame:
        frame = self._by_model(Fit.to_frame)
        frame["flags"] = frame.pop("flags")
        return frame

    def summary(self, by: str | None = None) -> pd.DataFrame:
        """Each model's `Fit.summary`."""
        return self._by_model(lambda each: each.summary(by))

    def sections(self) -> list[Section]:
        return [("", self.to_frame())] + [section for each in self.fits for section in each.sections()[1:]]

    def paper_table(self) -> pd.DataFrame:
        return self._by_model(Fit.paper_table)

    def remarks(self) -> list[str]:
        return list(dict.fromkeys(remark for each in self.fits for remark in each.remarks()))

    def _by_model(self, table: Callable[[Fit], pd.DataFrame]) -> pd.DataFrame:
        frame = pd.concat(map(table, self.fits), keys=[each.model for each in self.fits], names=["model"])
        return frame.reset_index(level=0).reset_index(drop=True)


def stacked(fits: Sequence[Fit]) -> Fits:
    """Several models' fits as one result."""
    return Fits(tuple(fits))


def headings(names: Sequence[str]) -> dict[str, str]:
    """Parameters' column names. Where one is a statistic's, as g2 is, they become g_1, g_2, … or p_.

    One that is another's limit, as a_low is beside a, gets underscores until it is no column's name.
    """
    stems = {name.rstrip("0123456789") for name in names if name in _STATISTICS}
    found: dict[str, str] = {}
    taken = set(_STATISTICS)
    for name in sorted(names, key=len):
        heading = re.sub(r"(\d*)$", r"_\1", name, count=1) if name.rstrip("0123456789") in stems else name
        while not taken.isdisjoint(heading + ending for ending in ("", *_LIMITS)):
            heading += "_"
        found[name] = heading
        taken.update(heading + ending for ending in ("", *_LIMITS))
    return {name: found[name] for name in names}


def explain_flags(flags: Sequence[str]) -> list[str]:
    """A sentence for each of `FLAGS` that occurs."""
    present = "; ".join(set(flags))
    return [f'"{flag}": {meaning}' for flag, meaning in FLAGS.items() if flag in present]


def fit(
    data: Data,
    model: ModelLike,
    *,
    intervals: Literal["profile", "bootstrap"] | bool = False,
    level: float = 0.95,
    p_boot: bool = False,
    samples: int = BOOTSTRAP_SAMPLES,
    seed: int = 0,
    jobs: int | None = None,
) -> Fit:
    """Fit a model to each person by maximum likelihood. No correction is added to the counts.

    Args:
        intervals: Add an interval for every parameter: by profile likelihood (also `True`), or from the
            percentiles of a parametric bootstrap.
        level: The intervals' coverage.
        p_boot: Add G²'s p-value by parametric bootstrap, which holds where counts are too sparse for χ².
        samples: Simulated data sets per person, for either bootstrap.
    """
    if intervals not in (False, True, "profile", "bootstrap"):
        raise RecmemError(f'intervals must be "profile" or "bootstrap", not {intervals!r}.')
    method = "profile" if intervals is True else intervals or ""
    samples, level = whole_number("samples", samples, 20, 1_000_000), number("level", level, 0.01, 0.9999)
    settings = Settings(intervals=method, level=level, samples=samples, seed=seed)
    compiled = program_for(check_data(data), model)
    result = replace(fit_all(data, [compiled], jobs)[0], settings=settings)
    if method == "profile":

        def profile(rows: slice) -> tuple[Floats]:
            fitted = Estimates._make(array[rows] for array in result.estimates)
            limits = profile_limits(compiled, data.counts[rows], fitted.maxima, level)
            low, high = np.roll(limits, -compiled.criteria, axis=1).transpose(2, 0, 1)
            return (np.dstack([np.minimum(low, fitted.values), np.maximum(high, fitted.values)]),)

        result = replace(
            result, limits=in_pieces(profile, len(data), _PROFILE_PIECE, jobs, "Profile intervals")[0]
        )
    if p_boot or method == "bootstrap":

        def bootstrap(rows: slice) -> tuple[Floats, Floats, Floats]:
            return _bootstrap(result, rows.start, method == "bootstrap")

        p, se, limits = in_pieces(bootstrap, len(data), 1, jobs, "Bootstrap")
        result = replace(
            result, p_boot=(p, se) if p_boot else None, limits=limits if limits.size else result.limits
        )
    return result


def program_for(data: Data, model: ModelLike) -> Program:
    """The program for a model and data, unless no design identifies it or it rules out a response."""
    found = get_model(model)
    if reason := why_unidentified(found, Design(data.layout, tuple(data.trials.max(axis=0)))):
        raise RecmemError(reason)
    compiled = program(likelihood(found, data.layout))
    require_possible(compiled.likelihood, data.counts, data.ids)
    return compiled


def fit_all(data: Data, programs: Sequence[Program], jobs: int | None) -> list[Fit]:
    """Fit several models. Where they contain the same smaller model, it is fitted once."""

    def work(rows: slice) -> list[NDArray]:
        pairs = zip(programs, maximise(programs, data.counts[rows]), strict=True)
        return [
            array for compiled, maxima in pairs for array in estimate(compiled, data.counts[rows], maxima)
        ]

    arrays = iter(in_pieces(work, len(data), _PIECE, jobs, "Fitting"))
    return [
        Fit(data, each.likelihood, Estimates(*islice(arrays, len(Estimates._fields)))) for each in programs
    ]


def in_pieces(
    work: Callable[[slice], Sequence[NDArray]], rows: int, size: int, jobs: int | None, label: str
) -> list[NDArray]:
    """The arrays that `work` returns for each slice of rows, joined."""
    slices = [(slice(start, start + size),) for start in range(0, rows, size)]
    return [
        frozen(np.concatenate(arrays)) for arrays in zip(*tracked(label, work, slices, jobs), strict=True)
    ]


def _bootstrap(result: Fit, person: int, with_limits: bool) -> tuple[Floats, Floats, Floats]:
    compiled, settings, fitted = program(result.likelihood), result.settings, result.estimates
    random = compiled.stream(settings["seed"], _BOOTSTRAP_STREAM, person)
    observed = result.data.counts[person]
    counts = draw_counts(fitted.probabilities[person], observed.sum(axis=1), random, settings["samples"])
    maxima = refit(compiled, counts, Maxima._make(array[[person]] for array in fitted.maxima))
    g2 = 2 * (saturated_loglik(observed[None]) - fitted.loglik[person])
    p, se = tail_share(g2, 2 * (saturated_loglik(counts) - maxima.loglik)[None])
    if not with_limits:
        return p, se, np.empty((0, compiled.size, 2))
    # Order statistics, unlike interpolated quantiles, survive infinite estimates.
    values = np.sort(estimate(compiled, counts, maxima).values, axis=0)
    rank = int((1 - settings["level"]) / 2 * len(values))
    return p, se, values[[rank, -1 - rank]].T[None]
