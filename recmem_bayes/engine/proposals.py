"""Choosing the proposal that suits a likelihood's shape."""

from recmem_bayes.base.arrays import Floats
from recmem_bayes.engine.classes import Classes, suits_classes
from recmem_bayes.engine.program import Metric, Program
from recmem_bayes.engine.volume import Histograms, Integrand, Proposal

_RATING_WARP = 0.3  # between ordered criteria, the integrand is simplest in the rates themselves
_PILOT_STREAM = 1


def proposal_type(program: Program) -> type[Classes] | type[Histograms]:
    """The kind of proposal to use."""
    return Classes if suits_classes(program) else Histograms


def fitted_proposal(program: Program, trials: Floats, information_ridge: float, seed: int) -> Proposal:
    """A proposal for the volume of a design, adapted on pilot draws."""
    integrand = Integrand(
        program, Metric(_RATING_WARP if program.in_scale.any() else 1.0, trials, information_ridge)
    )
    return proposal_type(program).fitted(integrand, program.stream(seed, _PILOT_STREAM))
