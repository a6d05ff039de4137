"""The estimates behind FIA and NML, for one program and its trials. Each is computed once, and stored."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from recmem_bayes.base.cache import digest, source_digest, stored
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.engine.enumeration import count_patterns, exact_penalty
from recmem_bayes.engine.montecarlo import REPLICATES, Estimate, Piece, Target, converge
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.proposals import fitted_proposal, point_cost
from recmem_bayes.engine.samplers import Mixture, Saturated, fit_cost
from recmem_bayes.engine.volume import Proposal

Criterion = Literal["fia", "nml"]
Method = Literal["auto", "exact", "mixture", "saturated"]
Trials = tuple[int, ...]

# Any change to the code behind a penalty retires the stored ones, so none is ever an older algorithm's.
_PACKAGE = Path(__file__).parents[1]
ENGINE_VERSION = digest(*(source_digest(_PACKAGE / folder) for folder in ("base", "core", "engine")))
MAX_PATTERNS = 20_000_000
_MAX_DRAWS = {"fia": 2_000_000_000, "nml": 100_000_000}
_POINTS_EACH = 4  # of the proposal, for a data set of NML, until its pilots have chosen
_PATTERNS_AT_UNIT_SE = 1.0  # enumeration is cheaper than sampling up to this many patterns, over se²
_FIA_STREAM, _NML_STREAM = 2, 3
_FIRST_NET, _LEAST_NET, _MOST_NET, _FIA_PIECE = 64, 2**7, 2**16, 8192
_NET_RATE = 1.3  # a net's size should grow as this power of 1 / error
_NML_PIECE, _NML_REPLICATES = 1024, 8  # data sets and replicates in a piece
_PIECE_WORK = 4e8  # a piece of NML is made smaller if it would take more than this


class Task(NamedTuple):
    """One penalty to estimate.

    Attributes:
        work: The most that it may take, in the units of `Program.work`, after which it settles for a larger
            error. If this is infinite, it gives up as soon as `se` proves out of reach.
    """

    criterion: Criterion
    program: Program
    trials: Trials
    se: float
    seed: int
    method: Method
    work: float

    @property
    def label(self) -> str:
        """Its name, for messages."""
        return f"{self.criterion.upper()} of {self.program.likelihood.model.name}"

    @property
    def draw_work(self) -> float:
        """The work of one draw."""
        point = point_cost(self.program)
        cost = point if self.criterion == "fia" else fit_cost(self.program) + _POINTS_EACH * point
        return int(self.program.work * cost)

    @property
    def target(self) -> Target:
        """When its run stops."""
        return self.target_at(self.draw_work)

    def target_at(self, draw_work: float) -> Target:
        """The same, for draws that take this much work."""
        return Target(self.se, min(self.work / draw_work, _MAX_DRAWS[self.criterion]), math.isinf(self.work))

    @property
    def design_key(self) -> tuple[float, ...]:
        """All that its estimate takes from the trials. FIA's integral depends only on their shares."""
        return (
            tuple(count / sum(self.trials) for count in self.trials)
            if self.criterion == "fia"
            else self.trials
        )

    @property
    def own_seed(self) -> int:
        """A seed for this design alone, so that the errors of two designs are independent."""
        return int(digest(self.seed, self.design_key)[:15], 16)

    @property
    def chosen_method(self) -> str:
        """How it is computed."""
        if self.criterion == "fia":
            return "sobol"
        if self.method != "auto":
            return self.method
        cheap = min(_PATTERNS_AT_UNIT_SE / self.se**2, self.work / self.draw_work, MAX_PATTERNS)
        return "exact" if count_patterns(self.program, self.trials) <= cheap else "mixture"


def size_term(n_params: int, trials: int) -> float:
    """(k/2)·ln(N/2π): the part of a penalty that depends only on the numbers of parameters and trials."""
    return n_params / 2 * math.log(trials / (2 * math.pi))


def estimate(task: Task, jobs: int | None) -> Estimate:
    """The whole penalty."""
    method = task.chosen_method
    if method == "exact":
        return remembered(task.program, ("nml", task.trials), lambda: _enumerated(task, jobs))
    key = task.criterion, task.design_key, method, task.target, task.seed
    if task.criterion == "nml":
        return remembered(task.program, key, lambda: _sampled_nml(task, jobs))
    integral = remembered(task.program, key, lambda: _fia_integral(task, jobs))
    return integral._replace(value=integral.value + size_term(task.program.size, sum(task.trials)))


def remembered(compiled: Program, key: tuple[object, ...], compute: Callable[[], Estimate]) -> Estimate:
    """An estimate from the cache folder, or computed and put there."""
    whole = (compiled.likelihood.key, *(repr(np.asarray(part).tolist()) for part in key), ENGINE_VERSION)
    entry = stored("penalties", whole, lambda: {"estimate": np.array(compute())})
    value, se, draws, k, heavy_tailed = entry["estimate"].tolist()
    return Estimate(value, se, int(draws), k, bool(heavy_tailed))


def _enumerated(task: Task, jobs: int | None) -> Estimate:
    if (patterns := count_patterns(task.program, task.trials)) > MAX_PATTERNS:
        raise RecmemError(
            f"This design has about 10^{math.log10(patterns):.0f} patterns of counts; "
            f'method="exact" fits at most {MAX_PATTERNS:,}. Use method="auto".'
        )
    return Estimate(exact_penalty(task.program, task.trials, jobs), 0.0, patterns)


def _fia_integral(task: Task, jobs: int | None) -> Estimate:
    compiled, seed = task.program, task.own_seed

    def run(proposal: Proposal, size: int, target: Target) -> Estimate:
        nets = int(np.clip(_FIA_PIECE // size, 1, REPLICATES // 2))

        def piece(index: int) -> Piece:
            points = proposal.draw(size, compiled.stream(seed, _FIA_STREAM, size, index), nets)
            return Piece.of(points.log_weights.reshape(nets, size))

        return converge(piece, math.ceil(REPLICATES / nets), target, jobs, task.label)

    # A larger Sobol net gains more than as many small ones do, so a first look picks the size.
    proposal = fitted_proposal(compiled, np.array(task.design_key), 0.0, seed)
    first = run(proposal, _FIRST_NET, Target(math.inf, 0))
    if not math.isfinite(first.se):
        return first
    wanted = min(
        1.2 * _FIRST_NET * (first.se / task.se) ** _NET_RATE, task.target.most_draws / REPLICATES / 2
    )
    size = 2 ** int(math.log2(np.clip(wanted, _LEAST_NET, _MOST_NET)))
    if size >= _FIA_PIECE // 4:
        proposal = proposal.adapted(2 * size, compiled.stream(seed, _FIA_STREAM))
    return run(proposal, size, task.target)


def _sampled_nml(task: Task, jobs: int | None) -> Estimate:
    compiled, seed = task.program, task.own_seed
    size = int(
        _NML_PIECE / 2 ** np.clip(math.ceil(math.log2(_NML_PIECE * task.draw_work / _PIECE_WORK)), 0, 3)
    )
    sampler = (
        Saturated(compiled, task.trials)
        if task.method == "saturated"
        else Mixture.of(compiled, task.trials, seed, task.target)
    )

    def piece(index: int) -> Piece:
        drawn = sampler.draw(size, compiled.stream(seed, _NML_STREAM, index), _NML_REPLICATES)
        return Piece.of(drawn.log_weights.reshape(_NML_REPLICATES, -1))

    target = task.target_at(compiled.work * sampler.cost)
    return converge(piece, REPLICATES // _NML_REPLICATES, target, jobs, task.label)
