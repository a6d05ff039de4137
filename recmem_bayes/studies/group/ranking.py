"""Ranking models, and ruling some out, from each person's scores."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from recmem_bayes.base.arrays import Bools, Floats, Ints
from recmem_bayes.studies.group.learning import Learned

DECISIVE = 3.5  # a gap on the log-likelihood's scale: odds of over 30 to 1
# No population is exactly normal, which can cost one model about this much more than another, per person.
FORM_ALLOWANCE = 0.02


class Ranking(NamedTuple):
    """For each model: how far it is behind the best, that gap's error over people, and if it is ruled out."""

    delta: Floats
    delta_se: Floats
    ruled_out: Bools

    @property
    def order(self) -> Ints:
        """The models' positions, best first."""
        return np.argsort(self.delta, kind="stable")

    @property
    def weights(self) -> Floats:
        """Each model's share of the evidence."""
        return special.softmax(-self.delta)


def rank_populations(models: Sequence[Learned]) -> Ranking:
    """By how well each model predicts each person from the others.

    A model that contains the true one predicts almost as well, however many people there are. So each of a
    person's parameters is also charged once for the whole group: ln(people)/2, as BIC would charge its mean,
    or less where the design can hardly measure it.

    A model is ruled out if it is decisively behind, and would not be decisively ahead without two standard
    errors and the allowance for the population's form. The first condition guards against chance. The second
    guards against a few unusual people, and against a small bias that many people would add up.
    """
    held_out = np.column_stack([model.held_out for model in models])
    charges = np.array([np.log1p((len(held_out) - 1) * model.reliabilities).sum() / 2 for model in models])
    delta, delta_se = _gaps(charges / len(held_out) - held_out)
    decisive, least = decisive_gap(len(models)), delta - 2 * delta_se - FORM_ALLOWANCE * len(held_out)
    return Ranking(delta, delta_se, (delta > decisive) & (least > -decisive))


def decisive_gap(models: int) -> float:
    """The gap that counts. Among many models it is larger, since the best has had the best of their luck."""
    return max(DECISIVE, 2 * math.log(models))


def rank_scores(scores: Floats, loglik: Floats) -> Ranking:
    """By the sum of penalised scores, (person, model), for too few people to learn a population from.

    A penalty alone rules no model out: it must also fit decisively worse than the best one does, by a margin
    that grows with the people as chance differences in fit do.
    """
    delta, delta_se = _gaps(scores)
    fits = loglik.sum(axis=0)
    fits_worse = fits[delta.argmin()] - fits > DECISIVE * math.sqrt(len(loglik))
    return Ranking(delta, delta_se, (delta > DECISIVE) & fits_worse)


def _gaps(scores: Floats) -> tuple[Floats, Floats]:
    """Each model's summed distance from the smallest scores, (person, model), and its standard error."""
    people = len(scores)
    differences = scores - scores[:, [scores.sum(axis=0).argmin()]]
    spread = differences.std(axis=0, ddof=1) if people > 1 else np.full(scores.shape[1], np.nan)
    return np.maximum(differences.sum(axis=0), 0), spread * math.sqrt(people)
