"""The data-informed parametric bootstrap of Wagenmakers, Ratcliff, Gomez and Iverson (2004)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Floats, Ints, frozen
from recmem_bayes.base.cache import Entry, digest
from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.base.parallel import Scheduler, cluster
from recmem_bayes.base.result import Result
from recmem_bayes.core.catalog import get_models
from recmem_bayes.core.data import Data, check_data
from recmem_bayes.engine.bootstrap import draw_counts, refit, tail_share
from recmem_bayes.engine.fit import BOOTSTRAP_SAMPLES, fit_all, program_for
from recmem_bayes.studies.candidates import Models
from recmem_bayes.studies.recover import overall_rate
from recmem_bayes.studies.resumable import resumable
from recmem_bayes.studies.scores import best_cut

_CHUNK = 1000
_STREAM = 10


@dataclass(frozen=True, eq=False, repr=False)
class Mimicry(Result):
    """Differences in G², the second model's less the first's, so that high ones favour the first.

    Attributes:
        observed: Each person's difference.
        simulated: The differences in data from each model, (person, generator, sample).
    """

    ids: tuple[str, ...]
    models: tuple[str, str]
    observed: Floats
    simulated: Floats
    notes: tuple[str, ...] = ()
    seed: int | None = None

    def to_frame(self) -> pd.DataFrame:
        rows = []
        for person, observed, (first, second) in zip(self.ids, self.observed, self.simulated, strict=True):
            cut, *right = best_cut(first, second)
            tails = tail_share(np.array([-observed, observed]), np.array([-first, second]))
            rate = overall_rate(np.diag(right), len(first))
            # Cutting two samples of one distribution at their widest gap is right about this often.
            telling = rate[0] > 0.5 + 3 * rate[1]
            selected = self.models[int(observed < cut)] if telling else " = ".join(self.models)
            rows.append((person, observed, cut, selected, *rate, *tails[0], tails[1].max()))
        return pd.DataFrame(
            rows,
            columns=["id", "delta_g2", "cut", "selected", "rate", "rate_se", "p_first", "p_second", "p_se"],
        )

    def remarks(self) -> list[str]:
        first, second = self.models
        won = self.to_frame().selected.value_counts()
        return [
            f"delta_g2 is G² of {second} less G² of {first}. Above the cut it selects {first}. "
            "rate is how often that cut is right on the simulated data; at chance, the models tie.",
            f"p_first is the share of {first}'s data that favour {second} at least as much as the real data "
            f"do; p_second is the reverse. If both are small, neither model generated the data.",
            *self.notes,
            f"Selected: {first} for {won.get(first, 0)}, {second} for {won.get(second, 0)}.",
        ]


def mimicry(
    data: Data,
    models: Models,
    samples: int = BOOTSTRAP_SAMPLES,
    seed: int = 0,
    *,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Mimicry:
    """Choose between two models by how well each mimics the other near each person's data.

    Each sample resamples the person's trials, fits both models, simulates a data set from each fit, and
    fits both models to both. The cut that best separates the two distributions of differences in fit
    then classifies the real difference.

    Args:
        scheduler: A Dask Client, or a scheduler's address, to do the work on.
    """
    samples = whole_number("samples", samples, 20, 1_000_000)
    pair, unusable = get_models(models), check_data(data).unusable()
    if len(pair) != 2:
        raise RecmemError(f"Mimicry takes two models, not {len(pair)}.")
    programs = [program_for(data, model) for model in pair]
    notes = tuple(f"Left out: {data.ids[row]} ({reason})." for row, reason in unusable.items())
    data = data.take(np.setdiff1d(np.arange(len(data)), list(unusable)))
    first, second = fit_all(data, programs, jobs)
    starts = range(0, samples, _CHUNK)

    def prepare(index: int) -> tuple[int, Ints, int]:
        return index, data.counts[index // len(starts)], min(_CHUNK, samples - starts[index % len(starts)])

    def work(index: int, counts: Ints, size: int) -> Entry:
        random, trials = programs[0].stream(seed, _STREAM, index), counts.sum(axis=1)
        resampled = draw_counts(
            counts + (trials == 0)[:, None] * programs[0].likelihood.layout.cells, trials, random, size
        )
        differences = []
        for generator in programs:
            source = refit(generator, resampled)
            simulated = draw_counts(generator.at(source.x, source.bias).probabilities, trials, random)
            # Both models get the same search, so that neither is favoured on its own data.
            one, two = (refit(each, simulated) for each in programs)
            differences.append(2 * (one.loglik - two.loglik))
        return {"differences": np.array(differences)}

    key = "mimicry", [each.likelihood.key for each in programs], digest(data.counts.tobytes()), samples, seed
    with cluster(scheduler):
        entries = list(resumable("Mimicry", key, len(data) * len(starts), prepare, work, jobs))
    simulated = np.hstack([entry["differences"] for entry in entries]).reshape(2, len(data), samples)
    observed = 2 * (first.loglik - second.loglik)
    names = first.model, second.model
    return Mimicry(data.ids, names, frozen(observed), frozen(simulated.swapaxes(0, 1)), notes, seed)
