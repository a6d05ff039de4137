"""Two importance samplers for T = Σ_y f(y | best fit to y), whose logarithm is the NML penalty."""

import math
import threading
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.engine.bootstrap import draw_counts
from recmem_bayes.engine.kernels.climb import LOGLIK, Summits
from recmem_bayes.engine.kernels.posterior import Approximation, Sample, draw_near, new_approximation
from recmem_bayes.engine.kernels.state import NONE
from recmem_bayes.engine.montecarlo import Target, log_mean, resample
from recmem_bayes.engine.program import Program
from recmem_bayes.engine.proposals import fitted_proposal, point_cost
from recmem_bayes.engine.search import Effort, Explorer, Search, explore, saturated_loglik
from recmem_bayes.engine.start_table import is_dense
from recmem_bayes.engine.structure import item_classes
from recmem_bayes.engine.volume import Proposal, unwarped, warped

# With this much added to its information, a direction that the data cannot resolve counts once.
_INFORMATION_RIDGE = 15.0
_AUDIT = 64  # one data set in this many gets a wide search
_AUDIT_SIZE = 120  # its starts times its parameters, at most
_MINOR = 2.0  # how far below the best fit's log-likelihood a peak is no place for the r's
_SLACK = 0.03  # how far a criterion may miss its position, in standard errors
_FIRST_PILOT, _MOST_PILOTS = 1024, 4  # each is twice as large as the one before
_PILOT_REPAID = 10  # a pilot is run if the estimate would take this many times its draws
_UNEVEN = 5.0  # a relative variance above which a pilot's largest tenth of weights are mostly luck
_EVEN_ENOUGH = 0.6  # a relative variance of the weights that a tilt would hardly lower
# Fitting and weighing a data set costs this many evaluations of a point, and more per shared parameter.
_FIT_COST, _COST_PER_SHARED = 15, 5
_POOL_RUN, _POOL_RUNS = 32, 128  # points in a run, and runs, from which to judge a proposal
_WIDE, _WIDE_WITH_CLASSES = {0.0: 6, 100.0: 2}, {0.0: 12, 30.0: 6}  # how many r's add each precision
_ROUGH = Target(1.0, 0)
_POOL_STREAM = 12


class Draws(NamedTuple):
    """Simulated counts (data set, tree, category), with weights whose mean estimates T.

    Attributes:
        sources: The points that they were drawn at, if any.
    """

    counts: Ints
    loglik: Floats
    log_weights: Floats
    sources: Floats


def fit_cost(program: Program) -> int:
    """What it takes to fit and weigh one data set, in evaluations of a point."""
    return _FIT_COST + _COST_PER_SHARED * max(len(program.code.shared), 2)


def _missed(program: Program, counts: Ints, loglik: Floats, random: np.random.Generator) -> Floats:
    """The log of a factor on each weight that makes up, on average, for maxima that a quick search misses.

    One data set in `_AUDIT` gets a wide search, and what that gains counts `_AUDIT` times.
    """
    factors, rows = np.zeros(len(counts)), np.arange(0, len(counts), _AUDIT)
    rows += random.integers(_AUDIT, size=len(rows))
    rows = rows[rows < len(counts)]
    if len(rows):
        effort = Effort(
            min(max(4 * len(program.code.shared), 1), 12, 1 + _AUDIT_SIZE // program.size),
            0.12,
            5.0,
            5e-5,
            at_once=True,
        )
        gain = explore(program, counts[rows], effort).loglik - loglik[rows]
        factors[rows] = np.logaddexp(0, np.log(_AUDIT * np.expm1(np.clip(gain, 1e-300, 300))))
    return factors


@dataclass(frozen=True, eq=False)
class Mixture:
    """Draws counts from the model itself, under a Jeffreys-like prior.

    A point x is drawn from a prior π and counts y from the model at x, so y has the mass m(y) = ∫ π f(y|x).
    The weight f(y | best fit) / m(y) would be exact, but m(y) is unknown. Further points x₁ … x_L are drawn
    from densities r₁ … r_L that depend on y alone, and the generating point takes the place of one of them,
    chosen in proportion to r_l(x). Then

        m̂ = Σ_l π(x_l) f(y|x_l) / Σ_k r_k(x_l)

    has E[1/m̂ | y] = 1/m(y) exactly, whatever the r's are. They are normal approximations to the posterior,
    cut to the parameter space. A poor approximation costs variance, and never bias.

    Attributes:
        points_each: How many weighted points to draw per data set: the more, the more uneven they are.
    """

    proposal: Proposal
    points_each: int

    @classmethod
    def of(cls, program: Program, trials: tuple[int, ...], seed: int, target: Target = _ROUGH) -> "Mixture":
        """The sampler for a design. The more draws that its `target` will take, the more pilots tune it.

        The best prior is the one under which all weights are equal. It has more mass near the boundaries
        than Jeffreys's, because data from beyond them are fitted there. Each pilot tilts the prior that way.
        """
        proposal = fitted_proposal(program, np.array(trials, dtype=float), _INFORMATION_RIDGE, seed)
        variance = 1.0 + program.size / 10  # of the weights, as a guess until a pilot has been run
        for number in range(_MOST_PILOTS + 1):
            random = program.stream(seed, _POOL_STREAM, number)
            sampler = cls(proposal, _points_each(proposal, variance, random))
            size = (_FIRST_PILOT if target.most_draws > 20 * _FIRST_PILOT else _FIRST_PILOT // 4) << number
            if (
                number == _MOST_PILOTS
                or min(variance / target.se**2, target.most_draws) < _PILOT_REPAID * size
            ):
                break
            drawn = sampler.draw(size, random)
            weights = np.exp(drawn.log_weights - log_mean(drawn.log_weights))
            variance = float(weights.var())
            if not variance > _EVEN_ENOUGH:
                break
            integrand = proposal.integrand.tilted(
                drawn.sources, np.minimum(weights, np.quantile(weights, 0.9 if variance > _UNEVEN else 0.995))
            )
            proposal = proposal.adapted(2 * size, random, integrand)
        return sampler

    @property
    def cost(self) -> float:
        """That of one draw, in evaluations of a point."""
        program = self.proposal.integrand.program
        return fit_cost(program) + self.points_each * point_cost(program)

    @cached_property
    def components(self) -> tuple[Floats, Ints]:
        """The precisions that the r's add to the shared coordinates, and which of them each r has.

        Narrower densities keep m̂ from collapsing where the posterior is a curved ridge, as it is the more,
        the more trials there are. With several classes, a data set's fit costs enough to repay more r's.
        """
        integrand = self.proposal.integrand
        narrow = [precision for precision in (1e3, 1e4) if precision < integrand.metric.trials.max()]
        wide = _WIDE_WITH_CLASSES if item_classes(integrand.program) else _WIDE
        numbers = wide | dict.fromkeys(narrow, 1)
        return np.array(list(numbers)), np.repeat(np.arange(len(numbers)), list(numbers.values()))

    def draw(self, count: int, random: np.random.Generator, replicates: int = 1) -> Draws:
        """`count` weighted data sets, a power of 2, in equal runs that are independent `replicates`."""
        program, metric = self.proposal.integrand.program, self.proposal.integrand.metric
        pool = self.proposal.draw(self.points_each * count // replicates, random, replicates)
        chosen, log_volume = resample(pool.log_weights.reshape(replicates, -1), count // replicates, random)
        x, bias = pool.x[chosen], pool.bias[chosen]
        source = program.at(unwarped(program, x), bias)
        counts = draw_counts(source.probabilities, metric.trials.astype(int), random)
        effort = Effort.on_own_data(program)
        if item_classes(program) and not is_dense(program):  # starts at random help no more than the source
            effort = effort._replace(starts=1)
        search = Search(program, counts, effort.tolerance)
        log_mass = self._log_mass(search.counts, self._modes(search, effort), x, random)
        # With many shared parameters, the table of starts can miss the maximum near the generating point.
        doubtful = ~(search.height >= special.xlogy(counts, source.probabilities).sum(axis=(1, 2)))
        if len(program.code.shared) > 3:
            doubtful |= _apart(program, search.x, source.x) > 2 * effort.radius
        if doubtful.any():
            search.climb(np.flatnonzero(doubtful), source.x[doubtful], bias[doubtful])
        loglik = search.height
        return Draws(
            counts, loglik, loglik - log_mass + log_volume + _missed(program, counts, loglik, random), x
        )

    def _modes(self, search: Search, effort: Effort) -> Summits:
        """Find each data set's posterior mode, and from there its best fit."""
        program, metric, explorer = search.compiled, self.proposal.integrand.metric, Explorer(search, effort)
        rows, x, bias = explorer.take(search.rows)
        x[:, : program.criteria][:, ~program.in_scale] = np.nan
        modes = search.modes(rows, warped(program, x), bias, metric)
        centres = unwarped(program, modes.x)
        explorer.run((rows, program.by_bias(centres), modes.bias))
        # Around a minor peak, the r's would leave this data set's share of T to weights too rare to be met.
        minor = search.height > modes.outcome[:, LOGLIK] + _MINOR
        if len(rows := np.flatnonzero(minor & (_apart(program, search.x, centres) > effort.radius))):
            inside = warped(program, 0.98 * search.x[rows] + 0.02 * program.middle)
            again = search.modes(rows, inside, np.zeros((len(rows), program.criteria)), metric)
            for table, better in zip(modes, again, strict=True):
                table[rows] = better
        # Any density will do where the climb has failed.
        modes.matrix[~np.isfinite(modes.matrix).all(axis=1)] = np.eye(program.size).ravel()
        return modes

    def _log_mass(
        self, counts: Floats, modes: Summits, source: Floats, random: np.random.Generator
    ) -> Floats:
        """ln m̂ for rows of counts that were drawn at the points `source`."""
        program, metric, (precisions, slots) = (
            self.proposal.integrand.program,
            self.proposal.integrand.metric,
            self.components,
        )
        count, points = len(counts), len(slots) + 1
        x = np.vstack([random.random((len(slots) * count, program.size)), source])
        sample = Sample(x, np.empty((len(x), program.criteria)), np.empty((len(x), len(precisions))))
        space = _approximation(program, len(precisions), threading.get_ident())
        draw_near(program.code, space, modes, precisions, np.append(slots, NONE), sample)
        densities = sample.log_densities.T + np.log(np.bincount(slots))[:, None]
        log_proposal = np.logaddexp.reduce(densities, axis=0)
        shares = np.exp(sample.log_densities[-count:, slots] - log_proposal[-count:, None]).cumsum(axis=1)
        taken = (random.random((count, 1)) > shares[:, :-1]).sum(axis=1) * count + np.arange(count)
        for table in (sample.x, sample.bias, log_proposal):
            table[taken] = table[-count:]
        slack = _SLACK / np.sqrt(4 * metric.trials.sum() / max(len(program.code.sets), 1))
        there = program.evaluate(
            x[:-count],
            metric.trials,
            bias=sample.bias[:-count],
            metric=metric,
            counts=counts,
            cells=False,
            slack=slack,
        )
        terms = np.fmax(there.loglik + self.proposal.integrand.log(there) - log_proposal[:-count], -np.inf)
        return log_mean(terms.reshape(points - 1, count).T) + np.log(points - 1)


def _points_each(proposal: Proposal, variance: float, random: np.random.Generator) -> int:
    """The points per data set that give the least error for the work, given the data sets' own variance."""
    log_means = log_mean(proposal.draw(_POOL_RUN, random, _POOL_RUNS).log_weights.reshape(_POOL_RUNS, -1))
    of_points = _POOL_RUN * np.var(np.exp(log_means - log_mean(log_means)))
    program = proposal.integrand.program
    best = math.sqrt(of_points / variance * fit_cost(program) / point_cost(program))
    return int(2 ** np.clip(np.round(np.log2(best + 1e-9)), 0, 5)) if math.isfinite(best) else 1


def _apart(program: Program, x: Floats, other: Floats) -> Floats:
    """The largest distance between two points' shared coordinates."""
    return np.abs(x - other)[:, program.criteria :].max(axis=1, initial=0.0)


@lru_cache(maxsize=256)
def _approximation(program: Program, components: int, thread: int) -> Approximation:
    return new_approximation(program.code, components)


@dataclass(frozen=True, eq=False)
class Saturated:
    """Klauer and Kellen's sampler: counts drawn in proportion to the saturated model's likelihood h.

    With a(y) = y^y e^−y / y!, a tree's h is proportional to Π a(count). So its categories can be drawn
    one by one from convolutions of a, which also give the exact constant Σ h.
    """

    program: Program
    trials: tuple[int, ...]

    @property
    def cost(self) -> float:
        """That of one draw, in evaluations of a point."""
        return fit_cost(self.program)

    @cached_property
    def _convolutions(self) -> Floats:
        """Row k holds Σ Π a over the ways to share 0, 1, … trials among k + 1 categories."""
        counts = np.arange(max(self.trials) + 1)
        rows = [np.exp(special.xlogy(counts, counts) - counts - special.gammaln(counts + 1))]
        spectrum = np.fft.rfft(rows[0], 2 * len(counts))
        for _ in range(self.program.likelihood.layout.width - 1):
            rows.append(np.fft.irfft(np.fft.rfft(rows[-1], 2 * len(counts)) * spectrum)[: len(counts)])
        return np.array(rows)

    @property
    def log_constant(self) -> float:
        """ln Σ h, which is the saturated model's NML penalty."""
        widths, trials = self.program.likelihood.layout.cells.sum(axis=1), list(self.trials)
        return float(np.log(self._convolutions[widths - 1, trials] / self._convolutions[0, trials]).sum())

    def draw(self, count: int, random: np.random.Generator, replicates: int = 1) -> Draws:
        """`count` weighted data sets. All are independent, so any runs of them are `replicates`."""
        counts = self.counts(count, random)
        loglik = explore(self.program, counts, Effort.quick(self.program)).loglik
        missed = _missed(self.program, counts, loglik, random)
        return Draws(
            counts,
            loglik,
            loglik - saturated_loglik(counts) + self.log_constant + missed,
            np.empty((count, 0)),
        )

    def counts(self, count: int, random: np.random.Generator) -> Ints:
        """`count` data sets."""
        layout, table = self.program.likelihood.layout, self._convolutions
        counts = np.zeros((count, *layout.cells.shape), dtype=np.int64)
        for tree, (trials, width) in enumerate(zip(self.trials, layout.cells.sum(axis=1), strict=True)):
            left = np.full(count, trials)
            for category in range(width - 1):
                luck = random.random(count)
                for total in np.unique(left):
                    rows = left == total
                    mass = np.cumsum(table[0, : total + 1] * table[width - 2 - category, total::-1])
                    counts[rows, tree, category] = np.searchsorted(mass, luck[rows] * mass[-1])
                left -= counts[:, tree, category]
            counts[:, tree, width - 1] = left
        return counts
