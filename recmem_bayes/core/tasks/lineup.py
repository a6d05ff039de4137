"""Eyewitness lineups and showups."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Ints
from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.core.layout import NEW, OLD, Layout, Response, Tree, numbered
from recmem_bayes.core.tasks.task import Branch, Prediction, Task, answer_counts, cell_counts, either

if TYPE_CHECKING:
    from recmem_bayes.core.strengths import Strengths

LINEUP, SEQUENTIAL = "lineup", "sequential_lineup"
PRESENT, ABSENT = "present", "absent"  # the stimulus: whether the culprit is there
REJECT, FILLER, SUSPECT = "reject", "filler", "suspect"
UNFAIR, CORRELATED, ENSEMBLE, INTEGRATION = "unfair", "correlated", "ensemble", "integration"
MAX_SIZE = 20


def layout(
    size: int,
    confidence: Sequence[str],
    designated: bool = False,
    sequential: bool = False,
    position: int = 0,
) -> Layout:
    """Culprit present and absent. Categories are the rejection, then fillers and suspects by `confidence`.

    Without a `designated` innocent suspect, every pick from a lineup without the culprit is a filler.
    """
    size = whole_number("The size of a lineup", size, 1, MAX_SIZE)
    if whole_number("The suspect's position", position, 0, size) and not sequential:
        raise RecmemError("The suspect's position matters only in a sequential lineup.")
    labels = [str(label) for label in confidence] if len(confidence) > 1 else [""]
    trees = []
    for stimulus, has_suspect in ((PRESENT, True), (ABSENT, designated)):
        picks = _picks(size, has_suspect)
        responses = (Response(REJECT), *(Response(pick, label) for pick in picks for label in labels))
        task, categories = SEQUENTIAL if sequential else LINEUP, tuple(map(str, responses))
        trees.append(Tree(stimulus, categories, task=task, size=size, position=position, responses=responses))
    return Layout(tuple(trees))


def counted(
    size: int,
    present: Mapping[str, ArrayLike],
    absent: Mapping[str, ArrayLike],
    confidence: Sequence[str],
    sequential: bool,
    position: int,
) -> tuple[Layout, Ints]:
    """The layout of `Data.lineups`, and its counts as (person, cell)."""
    designated = isinstance(absent, Mapping) and SUSPECT in absent
    counts = [
        answer_counts(PRESENT, present, (REJECT, *_picks(size, True))),
        answer_counts(ABSENT, absent, (REJECT, *_picks(size, designated))),
    ]
    labels = confidence if len(confidence) else numbered(counts[0][SUSPECT].shape[1])
    found = layout(size, labels, designated, sequential, position)
    return found, cell_counts(found.trees, counts)


def _picks(size: int, has_suspect: bool) -> tuple[str, ...]:
    return (SUSPECT,) if size == 1 else (FILLER, SUSPECT) if has_suspect else (FILLER,)


def _describe(trees: Sequence[Tree]) -> str:
    if all(tree.size == 1 for tree in trees):
        return "showups"
    kind = "sequential lineups" if trees[0].task == SEQUENTIAL else "lineups"
    return f"{kind} of {either(tree.size for tree in trees)} faces"


def _covers(tree: Tree) -> list[tuple[str, ...]]:
    """A written tree has "suspect", "filler" and "reject". An undesignated suspect counts as a filler."""
    if any(response.confidence for response in tree.responses):
        raise RecmemError(
            "it says nothing of confidence. To fit it, leave that column out with --ignore, or in Python use "
            "`data.without_confidence()`."
        )
    picks = (FILLER, SUSPECT)
    return [picks if label in picks and len(tree.categories) == 2 else (label,) for label in tree.categories]


def _places(tree: Tree, answer: str) -> tuple[int, ...]:
    """The categories of a pick, from the weakest strength up: the rejection, then each confidence."""
    return tuple(at for at, response in enumerate(tree.responses) if response.answer in (REJECT, answer))


def _suspect(strengths: Strengths, tree: Tree) -> str:
    """The distribution of the suspect's strength. In a fair lineup an innocent suspect is like the
    fillers."""
    if tree.stimulus == PRESENT:
        return OLD
    if strengths.rule == UNFAIR and (
        tree.size == 1 or SUSPECT not in (each.answer for each in tree.responses)
    ):
        raise RecmemError("it needs lineups with fillers and a designated innocent suspect.")
    return strengths.OTHER_LURES if strengths.rule == UNFAIR else NEW


def _simultaneous(strengths: Strengths, tree: Tree) -> Prediction:
    """The witness picks the strongest face, if the rule's decision variable passes the first criterion."""
    from recmem_bayes.core.tasks.lineup_rules import rule_of  # It loads SymPy.

    rule, suspect = rule_of(strengths, tree.size), _suspect(strengths, tree)
    picks = [pick for pick in (FILLER, SUSPECT) if len(_places(tree, pick)) > 1]
    if suspect == NEW:
        above, below = rule.anybody()
        shares = [rule.share(tree.size - 1), rule.share(1)] if len(picks) > 1 else [1]
        tails = [(share * above, share * below) for share in shares]
    else:
        tails = [rule.filler(suspect) if pick == FILLER else rule.suspect(suspect) for pick in picks]
    branches = (Branch(*pair, _places(tree, pick)) for pair, pick in zip(tails, picks, strict=True))
    return Prediction(tuple(branches), bias=rule.bias, ranges=rule.ranges)


def _sequential(strengths: Strengths, tree: Tree) -> Prediction:
    """The witness takes the first face above the first criterion, and the others give its confidence.

    Where the suspect's position is not known, each is equally likely.
    """
    if strengths.rule not in ("", UNFAIR):
        raise RecmemError(f"the {strengths.rule} rule needs all faces at once.")
    criteria = strengths.criteria(max(len(_places(tree, pick)) for pick in (FILLER, SUSPECT)) - 1)
    (passed_over, *suspect), (passed, *filler) = (
        strengths.intervals(item, criteria) for item in (_suspect(strengths, tree), NEW)
    )
    positions = [tree.position] if tree.position else range(1, tree.size + 1)
    reaches_suspect = sum(passed ** (at - 1) for at in positions)
    fillers_seen = sum(
        passed**before * (passed_over if before >= at - 1 else 1)
        for at in positions
        for before in range(tree.size - 1)
    )
    cells = [passed_over * passed ** (tree.size - 1), *[0] * (len(tree.categories) - 1)]
    for pick, reached, chances in ((SUSPECT, reaches_suspect, suspect), (FILLER, fillers_seen, filler)):
        places = _places(tree, pick)[1:] or _places(tree, FILLER)[1:]
        for at, chance in zip(places, chances, strict=False):
            cells[at] += reached * chance / len(positions)
    return Prediction(cells=tuple(cells), criteria=criteria)


_EXAMPLES = (layout(6, numbered(3), designated=True), layout(6, (), designated=True))
TASKS = (
    Task(LINEUP, _describe, _simultaneous, (UNFAIR, CORRELATED, ENSEMBLE, INTEGRATION), _EXAMPLES, _covers),
    Task(SEQUENTIAL, _describe, _sequential, covers=_covers),
)
