"""Eyewitness lineups and showups."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from recmem_bayes.base.arrays import Ints
from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.core.layout import Layout, Response, Tree, numbered
from recmem_bayes.core.tasks.task import Task, answer_counts, cell_counts, either

LINEUP, SEQUENTIAL = "lineup", "sequential_lineup"
PRESENT, ABSENT = "present", "absent"  # the stimulus: whether the culprit is there
REJECT, FILLER, SUSPECT = "reject", "filler", "suspect"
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


TASKS = (Task(LINEUP, _describe), Task(SEQUENTIAL, _describe))
