"""The engine against the PyMC model. They share the equations and nothing else, so agreement is a check."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints, stream
from recmem_bayes.base.errors import whole_number
from recmem_bayes.base.progress import progress
from recmem_bayes.base.result import Result, Section
from recmem_bayes.bayes.sampling.evidence import marginal_likelihood
from recmem_bayes.bayes.sampling.prior import potential_integral
from recmem_bayes.core.catalog import ModelLike
from recmem_bayes.core.data import Data
from recmem_bayes.core.design import Design
from recmem_bayes.engine.maximum import maximise
from recmem_bayes.engine.penalties import MAX_TRIALS, NML_SE, fia, nml, prepare
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.samplers import Saturated
from recmem_bayes.engine.search import saturated_loglik
from recmem_bayes.studies.simulate import simulate

_ERRORS = 4  # how many standard errors apart two estimates may be
_COVERING_SHARE = 0.25
_EVIDENCE_SE = 0.05
_GROWTH = (1, 10, 100)
_LIMIT_DATASETS = 40
_STREAM = 11


class Row(NamedTuple):
    """Two routes to one number. `agrees` is None on the way to a limit, where they need not."""

    check: str
    trials: int
    first: float
    second: float
    se: float
    agrees: bool | None


@dataclass(frozen=True, eq=False, repr=False)
class Crosscheck(Result):
    """Each check's two values, their difference with its standard error, and a verdict."""

    model: str
    design: Design
    rows: tuple[Row, ...]

    @property
    def passed(self) -> bool:
        """Whether no check failed."""
        return all(row.agrees is not False for row in self.rows)

    def to_frame(self) -> pd.DataFrame:
        frame = pd.DataFrame(self.rows)
        frame.insert(4, "difference", frame["first"] - frame["second"])
        verdicts = [{True: "pass", False: "FAIL", None: ""}[row.agrees] for row in self.rows]
        return frame.drop(columns="agrees").assign(verdict=verdicts)

    def sections(self) -> list[Section]:
        return [(f"{self.model}: {self.design}", self.to_frame())]

    def remarks(self) -> list[str]:
        failed = "; ".join(row.check for row in self.rows if row.agrees is False)
        return [
            f"Two estimates agree within {_ERRORS} standard errors. A limit is approached if 100 times the "
            "trials at least halve the gap, and evidence is then about as close to NML as FIA is.",
            f"FAILED: {failed}. Do not rely on these penalties." if failed else "Every check passed.",
        ]


def crosscheck(
    model: ModelLike, design: Design, *, datasets: int = 1000, seed: int = 0, jobs: int | None = None
) -> Crosscheck:
    """Check FIA and NML by a second route, and check that NML, FIA and the evidence meet as trials grow.

    Args:
        datasets: Simulated data sets for the second route to NML.
    """
    compiled, design = prepare(model, design, NML_SE, seed)
    model, datasets = compiled.likelihood.model, whole_number("datasets", datasets, 100, 1_000_000)
    with progress("Cross-checking", 2 + len(_GROWTH)) as advance:
        volume, potential = (
            fia(model, design, 0.002, seed, jobs=jobs),
            potential_integral(model, design, seed=seed),
        )
        rows = [
            _compared(
                "Integral of the prior, FIA for form", design, potential[:2], (volume.functional, volume.se)
            )
        ]
        advance(1)
        penalty, second = (
            nml(model, design, seed=seed, jobs=jobs),
            _second_route(compiled, design, datasets, seed, jobs),
        )
        rows.append(_compared("NML from Jeffreys draws, NML", design, second, (penalty.value, penalty.se)))
        advance(1)
        functional, evidence = [], []
        shrink = math.ceil(max(design.trials) * _GROWTH[-1] / MAX_TRIALS)
        for factor in _GROWTH:
            larger = Design(
                design.layout, tuple(math.ceil(trials / shrink) * factor for trials in design.trials)
            )
            penalty, limit = (
                nml(model, larger, 0.02, seed, jobs=jobs),
                fia(model, larger, 0.002, seed, jobs=jobs),
            )
            se = math.hypot(penalty.se, limit.se)
            functional.append(
                Row(
                    "NML for form, FIA for form", larger.total, penalty.functional, limit.functional, se, None
                )
            )
            counts = simulate(model, larger, size=_LIMIT_DATASETS, seed=seed).counts
            # The evidence's own penalty is what it takes off the best fit; its spread should vanish too.
            costs = maximise([compiled], counts)[0].loglik - _log_evidence(compiled, counts, seed, jobs)
            low, median, high = np.quantile(costs, 0.5 + np.array([-0.5, 0, 0.5]) / math.sqrt(len(costs)))
            se = math.hypot(penalty.se, (high - low) / 2, _EVIDENCE_SE / 2)
            evidence.append(
                Row("median loglik − log evidence, NML", larger.total, median, penalty.value, se, None)
            )
            advance(1)
    first, last = (abs(row.first - row.second) for row in (functional[0], functional[-1]))
    functional[-1] = functional[-1]._replace(agrees=bool(last <= first / 2 + _ERRORS * functional[-1].se))
    gap = abs(evidence[-1].first - evidence[-1].second)
    evidence[-1] = evidence[-1]._replace(agrees=bool(gap <= last + _ERRORS * evidence[-1].se))
    return Crosscheck(model.name, design, (*rows, *functional, *evidence))


def _compared(check: str, design: Design, first: tuple[float, ...], second: tuple[float, ...]) -> Row:
    se = math.hypot(first[1], second[1])
    return Row(check, design.total, first[0], second[0], se, bool(abs(first[0] - second[0]) <= _ERRORS * se))


def _second_route(
    compiled: Program, design: Design, datasets: int, seed: int, jobs: int | None
) -> tuple[float, float]:
    """The NML penalty by importance sampling from the prior predictive, whose mass is the evidence.

    That proposal is thin where data lie outside the model, so a share of the draws come from the
    saturated sampler, which bounds every weight.
    """
    covering, cover = Saturated(compiled, design.trials), round(_COVERING_SHARE * datasets)
    predicted = simulate(compiled.likelihood.model, design, size=datasets - cover, seed=seed).counts
    counts = np.concatenate([predicted, covering.counts(cover, stream(seed, _STREAM))])
    loglik = maximise([compiled], counts)[0].loglik
    log_cover = saturated_loglik(counts) - covering.log_constant + math.log(cover / datasets)
    # The evidence cannot exceed the best fit, so it is not needed where even that would not count.
    near, log_model = loglik > log_cover - 8, np.full(datasets, -np.inf)
    log_model[near] = _log_evidence(compiled, counts[near], seed, jobs) + math.log(1 - cover / datasets)
    log_weights = loglik - np.logaddexp(log_model, log_cover)
    value = special.logsumexp(log_weights) - math.log(datasets)
    parts = np.split(np.exp(log_weights - value), [datasets - cover])
    se = math.sqrt(sum(len(part) * part.var(ddof=1) for part in parts)) / datasets
    # All evidences share one normalising constant, whose error does not average out.
    return float(value), math.hypot(se, _EVIDENCE_SE / 2)


def _log_evidence(compiled: Program, counts: Ints, seed: int, jobs: int | None) -> Floats:
    data = Data(compiled.likelihood.layout, counts)
    found = marginal_likelihood(data, compiled.likelihood.model, _EVIDENCE_SE, seed, jobs)
    return found.to_frame()["log_marginal"].to_numpy()
