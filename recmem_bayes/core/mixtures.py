"""Distributions of strength that are mixtures of normals, for which some integrals have closed forms."""

from typing import NamedTuple

import sympy

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.functions import Abs, Phi
from recmem_bayes.core.integral import LATENT
from recmem_bayes.core.links import Line


class Component(NamedTuple):
    """A normal part of a mixture. One whose mean is infinite is the mass at that end of the scale."""

    weight: sympy.Expr
    mean: sympy.Expr
    sd: sympy.Expr


def normal_mixture(tails: tuple[sympy.Expr, sympy.Expr]) -> list[Component]:
    """The tails above and below `LATENT` as a mixture of normals and end masses, or nothing if they are not
    one."""
    lines = {
        link: Line.of(link.args[0], LATENT) for link in sympy.Tuple(*tails).atoms(Phi) if link.has(LATENT)
    }
    shares: dict[tuple[sympy.Expr, sympy.Expr], sympy.Symbol] = {}
    masks = {}
    for link, line in sorted(lines.items(), key=lambda item: sympy.default_sort_key(item[0])):
        if line is None:
            return []
        falls = line.slope.could_extract_minus_sign()
        share = shares.setdefault(
            (sympy.expand(line.where(0)), (-1 if falls else 1) / line.slope), sympy.Dummy()
        )
        masks[link] = share if falls else 1 - share
    above, below = (tail.xreplace(masks) for tail in tails)
    weights = [above.diff(share) for share in shares.values()]
    if above.has(LATENT, Abs) or any(weight.has(*shares.values()) for weight in weights):
        return []
    top, bottom = (
        tail.xreplace(dict.fromkeys(shares.values(), end))
        for tail, end in ((above, sympy.S.Zero), (below, sympy.S.One))
    )
    ends = [
        Component(mass, end, sympy.S.One) for mass, end in ((top, sympy.oo), (bottom, -sympy.oo)) if mass != 0
    ]
    return [Component(weight, *shape) for weight, shape in zip(weights, shares, strict=True)] + ends


def top_mass(tails: tuple[sympy.Expr, sympy.Expr]) -> sympy.Expr:
    """The mass at the very top of the scale."""
    if not (mixture := normal_mixture(tails)):
        raise RecmemError(
            "a chance of remembering that is the same at all strengths needs normal distributions."
        )
    return sympy.Add(*(part.weight for part in mixture if part.mean == sympy.oo))
