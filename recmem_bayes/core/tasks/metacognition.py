"""Meta-d′ (Maniscalco and Lau, 2012): how well confidence tells right answers from wrong ones.

The decision follows equal-variance signal detection with the sensitivity d′ and the criterion c, measured
from the midpoint. Confidence, given the decision, follows a second such model with the sensitivity meta-d′,
which is cut at c·meta-d′/d′ and at further criteria on each side.
"""

import sympy

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.functions import LogPhi, OneMinusExp
from recmem_bayes.core.layout import NEW, OLD, Tree
from recmem_bayes.core.strengths import Strengths, Tails, intervals
from recmem_bayes.core.tasks.task import Prediction

M_RATIO = sympy.Symbol("m_ratio")
DISTANCE = sympy.Symbol("distance")
# Over a d′ next to 0 the ratio could be anything, so it is kept within what people can plausibly have.
_LARGEST_RATIO = 3.0


def confidence(lead: sympy.Expr) -> Tails:
    """The chances that confidence passes a criterion at `DISTANCE` beyond the cut, and that it does not,
    given a decision to whose side the item's mean lies by `lead`. The ratio of tails is taken in logs."""
    log_share = LogPhi(lead - DISTANCE) - LogPhi(lead)
    return Tails(sympy.exp(log_share), OneMinusExp(log_share))


def predict(strengths: Strengths, tree: Tree) -> Prediction:
    """Ratings whose lower half means "new". The middle criterion is the decision's, and the others keep their
    distances from it."""
    points, (mean, sd) = len(tree.categories), strengths.normal()
    if points % 2 or points < 4 or sd != 1 or tree.stimulus not in (OLD, NEW):
        raise RecmemError(
            "meta-d′ needs equal variances, one class of lure, and 4, 6 or another even number of ratings."
        )
    criteria = strengths.criteria(points - 1)
    middle = criteria[points // 2 - 1]
    lead = M_RATIO * (mean * int(tree.stimulus == OLD) - middle)
    said_old, said_new = strengths.tails(tree.stimulus).at(strengths.bias.symbol, middle)
    lower = intervals(
        confidence(-lead), DISTANCE, [middle - each for each in criteria[: points // 2 - 1][::-1]]
    )
    upper = intervals(confidence(lead), DISTANCE, [each - middle for each in criteria[points // 2 :]])
    cells = (*(said_new * share for share in lower[::-1]), *(said_old * share for share in upper))
    return Prediction(cells=cells, criteria=criteria, ranges={M_RATIO.name: (0.0, _LARGEST_RATIO)})
