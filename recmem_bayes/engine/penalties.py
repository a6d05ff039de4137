"""The complexity penalties FIA and NML."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

import numpy as np
import pandas as pd

from recmem_bayes.base.cache import digest, source_digest, stored
from recmem_bayes.base.errors import RecmemError, number, suggest, whole_number
from recmem_bayes.base.result import Result
from recmem_bayes.core.catalog import ModelLike
from recmem_bayes.core.design import Design, check_design
from recmem_bayes.engine.enumeration import count_patterns, exact_penalty
from recmem_bayes.engine.identify import identified_program
from recmem_bayes.engine.montecarlo import REPLICATES, Estimate, Piece, Target, converge
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.samplers import Mixture, Saturated
from recmem_bayes.engine.volume import Proposal, fitted_proposal

Method = Literal["auto", "exact", "mixture", "saturated"]

# Any change to the code behind a penalty retires the stored ones, so none is ever an older algorithm's.
_PACKAGE = Path(__file__).parents[1]
ENGINE_VERSION = digest(*(source_digest(_PACKAGE / folder) for folder in ("base", "core", "tasks", "engine")))
FIA_SE, NML_SE = 0.001, 0.01
MAX_LEVELS, MAX_CATEGORIES, MAX_PARAMETERS, MAX_TRIALS = 12, 20, 60, 1_000_000
MAX_PATTERNS = 20_000_000
MAX_FIA_DRAWS, MAX_NML_DRAWS = 2_000_000_000, 100_000_000
# What a bounded penalty may spend at the usual error, as draws times cells times parameters.
_FIA_WORK, _NML_WORK = 1e8, 5e6
_NML_REPLICATES = 8  # in a piece
_CHEAP_PATTERNS = 10_000
_FIA_STREAM, _NML_STREAM = 2, 3
_FIRST_NET, _FIA_PIECE, _NML_PIECE = 64, 8192, 1024


@dataclass(frozen=True, eq=False, repr=False)
class Penalty(Result):
    """What a model pays for its flexibility in a design. A score is −loglik + `value`.

    Attributes:
        value: The whole penalty.
        se: Its Monte Carlo standard error; 0 where it was enumerated.
        draws: The points or data sets that it rests on.
        pareto_k: The tail index of the importance weights. Up to 0.7, `se` can be trusted.
        note: Why `value` is missing (NaN), or why `se` is larger than was asked for; otherwise "".
    """

    criterion: Literal["fia", "nml"]
    model: str
    design: Design
    n_params: int
    value: float
    se: float
    method: str
    draws: int
    pareto_k: float
    note: str = ""

    @property
    def missing(self) -> bool:
        """Whether there is no value. `note` says why."""
        return math.isnan(self.value)

    @property
    def functional(self) -> float:
        """The part that is due to the model's form: the penalty less (k/2)·ln(N/2π)."""
        return self.value - size_term(self.n_params, self.design)

    def to_frame(self) -> pd.DataFrame:
        names = "model", "criterion", "n_params", "value", "functional", "se", "method", "draws"
        return pd.DataFrame([{name: getattr(self, name) for name in names}])


def fia(
    model: ModelLike,
    design: Design,
    se: float = FIA_SE,
    seed: int = 0,
    *,
    jobs: int | None = None,
    bounded: bool = False,
) -> Penalty:
    """The FIA penalty: (k/2)·ln(N/2π) + ln ∫ sqrt(det I), with I the Fisher information of one trial."""
    compiled, design = prepare(model, design, se, seed)
    shares = np.array(design.trials) / design.total
    target = target_for("fia", compiled, se, bounded)

    def compute() -> Estimate:
        proposal = fitted_proposal(compiled, shares, 0.0, seed)

        def run(proposal: Proposal, size: int, target: Target) -> Estimate:
            nets = int(np.clip(_FIA_PIECE // size, 1, REPLICATES // 2))

            def piece(index: int) -> Piece:
                points = proposal.draw(size, compiled.stream(seed, _FIA_STREAM, size, index), nets)
                return Piece.of(points.log_weights.reshape(nets, size))

            label = f"FIA of {compiled.likelihood.model.name}"
            return converge(piece, REPLICATES // nets, target, jobs, label)

        # A larger Sobol net gains more than as many small ones do, so a first look picks the size.
        first = run(proposal, _FIRST_NET, Target(math.inf, 0))
        size = 2 ** int(np.clip(math.log2(_FIRST_NET * (first.se / se) ** 1.3 + 1) + 0.3, 7, 16))
        size = min(size, 2 ** max(int(math.log2(target.most_draws / REPLICATES)), 7))
        if size > 2048:
            proposal = proposal.adapted(size, compiled.stream(seed, _FIA_STREAM))
        return run(proposal, size, target)

    estimate = remembered(compiled, ("fia", tuple(shares.tolist()), target, seed), compute)
    value = estimate.value + size_term(compiled.size, design)
    return _penalty("fia", compiled, design, "sobol", estimate._replace(value=value), target)


def nml(
    model: ModelLike,
    design: Design,
    se: float = NML_SE,
    seed: int = 0,
    method: Method = "auto",
    *,
    jobs: int | None = None,
    bounded: bool = False,
) -> Penalty:
    """The NML penalty: ln Σ_y f(y | best fit to y), over all data y that the design could give.

    Args:
        method: "exact" fits every pattern of counts. "mixture" samples data from the model itself.
            "saturated" is Klauer and Kellen's sampler: an independent check, but slow on large designs.
            "auto" is "exact" where that is cheap, and "mixture" elsewhere.
    """
    compiled, design = prepare(model, design, se, seed)
    check_settings(se, seed, method)
    patterns, target = count_patterns(compiled, design.trials), target_for("nml", compiled, se, bounded)
    if method == "auto":
        method = "exact" if patterns <= min(_CHEAP_PATTERNS * (NML_SE / se) ** 2, MAX_PATTERNS) else "mixture"
    if method == "exact" and patterns > MAX_PATTERNS:
        raise RecmemError(
            f"This design has about 10^{math.log10(patterns):.0f} patterns of counts; "
            f'method="exact" fits at most {MAX_PATTERNS:,}. Use method="auto".'
        )

    def compute() -> Estimate:
        if method == "exact":
            return Estimate(exact_penalty(compiled, design.trials, jobs), 0.0, patterns, math.nan)
        sampler: Mixture | Saturated = (
            Mixture.of(compiled, design.trials, seed, se)
            if method == "mixture"
            else Saturated(compiled, design.trials)
        )

        def piece(index: int) -> Piece:
            drawn = sampler.draw(_NML_PIECE, compiled.stream(seed, _NML_STREAM, index), _NML_REPLICATES)
            return Piece.of(drawn.log_weights.reshape(_NML_REPLICATES, -1))

        return converge(
            piece, REPLICATES // _NML_REPLICATES, target, jobs, f"NML of {compiled.likelihood.model.name}"
        )

    settings = () if method == "exact" else (target, seed)
    estimate = remembered(compiled, ("nml", design.trials, method, *settings), compute)
    return _penalty("nml", compiled, design, method, estimate, target)


def target_for(criterion: Literal["fia", "nml"], compiled: Program, se: float, bounded: bool) -> Target:
    """When a penalty's run stops. A `bounded` one gets more draws only as a smaller `se` calls for them."""
    usual_se, work, most = (
        (FIA_SE, _FIA_WORK, MAX_FIA_DRAWS) if criterion == "fia" else (NML_SE, _NML_WORK, MAX_NML_DRAWS)
    )
    if not bounded:
        return Target(se, most, all_or_nothing=True)
    per_draw = int(compiled.likelihood.layout.cells.sum()) * compiled.size
    return Target(se, min(work / per_draw * max(usual_se / se, 1) ** 2, most))


def missing(
    criterion: Literal["fia", "nml"], model: str, design: Design, n_params: int, reason: str
) -> Penalty:
    """A penalty that could not be computed."""
    return Penalty(criterion, model, design, n_params, math.nan, math.nan, "", 0, math.nan, reason)


def size_term(n_params: int, design: Design) -> float:
    """(k/2)·ln(N/2π): the part of a penalty that depends only on the numbers of parameters and trials."""
    return n_params / 2 * math.log(design.total / (2 * math.pi))


def check_settings(se: float, seed: int, method: Method = "auto") -> None:
    """Refuse settings that no penalty could use."""
    number("se", se, 1e-5, 1)
    whole_number("seed", seed, 0, 2**63 - 1)
    if method not in (known := get_args(Method)):
        raise RecmemError(f"Unknown method {method!r}. {suggest(str(method), known)}")


def prepare(model: ModelLike, design: Design, se: float, seed: int) -> tuple[Program, Design]:
    """Check a request for a penalty. Returns the program, and the design less its empty levels."""
    check_settings(se, seed)
    check_limits(design)
    design = design.without_empty_levels()
    compiled = identified_program(model, design)
    if compiled.size > MAX_PARAMETERS:
        raise RecmemError(
            f"FIA and NML are limited to {MAX_PARAMETERS} parameters; this takes {compiled.size}."
        )
    if cause := compiled.likelihood.imprecision:
        raise RecmemError(cause)
    return compiled, design


def check_limits(design: Design) -> None:
    """Refuse a design beyond the sizes at which the penalties have been tested."""
    layout = check_design(design).without_empty_levels().layout
    for what, size, limit in (
        ("bias levels", len(layout.levels), MAX_LEVELS),
        ("rating categories", layout.width * (layout.kind == "ratings"), MAX_CATEGORIES),
        ("trials of one kind", max(design.trials), MAX_TRIALS),
    ):
        if size > limit:
            raise RecmemError(
                f"FIA and NML are limited to {limit:,} {what}, the most at which their errors have been "
                f"checked; this design has {size:,}."
            )


def remembered(compiled: Program, key: tuple[object, ...], compute: Callable[[], Estimate]) -> Estimate:
    """An estimate from the cache folder, or computed and put there."""
    whole = (compiled.likelihood.key, *(repr(np.asarray(part).tolist()) for part in key), ENGINE_VERSION)
    entry = stored("penalties", whole, lambda: {"estimate": np.array(compute())})
    value, se, draws, k, heavy_tailed = entry["estimate"].tolist()
    return Estimate(value, se, int(draws), k, bool(heavy_tailed))


def _penalty(
    criterion: Literal["fia", "nml"],
    compiled: Program,
    design: Design,
    method: str,
    estimate: Estimate,
    target: Target,
) -> Penalty:
    name = compiled.likelihood.model.name
    note = shortfall(f"{criterion.upper()} of {name}", estimate, target)
    if note and target.all_or_nothing:
        raise RecmemError(note)
    if estimate.heavy_tailed or not math.isfinite(estimate.value + estimate.se):
        return missing(criterion, name, design, compiled.size, note)
    return Penalty(
        criterion,
        name,
        design,
        compiled.size,
        estimate.value,
        estimate.se,
        method,
        estimate.draws,
        estimate.pareto_k,
        note,
    )


def shortfall(label: str, estimate: Estimate, target: Target) -> str:
    """A sentence on how an estimate falls short of its target, or "" if it does not."""
    if not math.isfinite(estimate.value + estimate.se):
        return f"{label} failed: the model's equations are undefined over part of their parameters' ranges."
    if target.all_or_nothing and estimate.se > target.se:
        needed = estimate.draws * (estimate.se / target.se) ** 2
        return (
            f"{label} would need about {needed:.0e} draws to reach se = {target.se:g}; the limit is "
            f"{target.most_draws:.0e}. Allow a larger se."
        )
    if estimate.heavy_tailed:
        return (
            f"{label} failed: after {estimate.draws:,} draws, a few weights still dominate "
            f"(Pareto k = {estimate.pareto_k:.2f}), so its error cannot be trusted."
        )
    if estimate.se > max(target.se, NML_SE):
        return f"{label} is slow to compute, so it was stopped at a simulation error of {estimate.se:.2g}."
    return ""
