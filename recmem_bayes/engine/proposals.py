"""Choosing the proposal that suits a likelihood's shape."""

from recmem_bayes.base.arrays import Floats
from recmem_bayes.engine.classes import Classes, suits_classes
from recmem_bayes.engine.program import Metric, Program
from recmem_bayes.engine.volume import Histograms, Integrand, Proposal

_RATING_WARP = 0.3  # between ordered criteria, the integrand is simplest in the rates themselves
_PILOT_STREAM = 1


def point_cost(program: Program) -> float:
    """What a weighted point takes, in evaluations. Maps of classes take more, and most if they zoom in."""
    if not suits_classes(program):
        return 1.5
    return 8.0 if program.spreads.any() else 2.5


def fitted_proposal(program: Program, trials: Floats, information_ridge: float, seed: int) -> Proposal:
    """A proposal for the volume of a design, adapted on pilot draws."""
    integrand = Integrand(
        program, Metric(_RATING_WARP if program.in_scale.any() else 1.0, trials, information_ridge)
    )
    kind = Classes if suits_classes(program) else Histograms
    return kind.fitted(integrand, program.stream(seed, _PILOT_STREAM))
