"""Which trees share their criteria, and what those criteria are called."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import BINARY, Levels, Tree
from recmem_bayes.core.matching import Matched
from recmem_bayes.core.parameters import Term
from recmem_bayes.core.restrictions import Reference, Restriction
from recmem_bayes.core.strengths import Bias


class Criteria(NamedTuple):
    """Criteria from the most lenient to the strictest, and the trees that they divide.

    Attributes:
        shifts: For some of the trees, the term by which all the criteria are moved there.
    """

    terms: tuple[Term, ...]
    trees: list[int]
    bias: Bias
    shifts: dict[int, Term]


class _Naming(NamedTuple):
    """What tells one set of criteria from another.

    Attributes:
        levels: The bias levels' labels.
        by_block: Whether each block has its own criteria; likewise `by_level` and `by_task`.
        shifted: Whether the bias levels share criteria but for a shift.
    """

    levels: list[str]
    by_block: bool
    by_level: bool
    by_task: bool
    shifted: bool

    def terms(self, tree: Tree, name: str, count: int) -> tuple[Term, ...]:
        """Yes/no criteria are numbered by bias level, and a scale's by their place on it."""
        label: Levels = tree.block_levels * self.by_block + (tree.task,) * self.by_task
        if tree.task == BINARY:
            return (
                Term(name, label, self.levels.index(tree.bias) + 1 if self.by_level and tree.bias else 1),
            )
        if self.by_level and tree.bias:
            label += (tree.bias,)
        if tree.is_roc and tree.size:
            label += (f"{tree.size}-point",)
        return tuple(Term(name, label, number + 1) for number in range(count))

    def shift(self, tree: Tree, name: str) -> Term | None:
        """Shifts are measured from the middle bias level."""
        if not self.shifted or tree.bias in ("", self.levels[len(self.levels) // 2]):
            return None
        return Term(f"{name}_shift", (*tree.block_levels * self.by_block, tree.bias))


def find_criteria(
    matched: Matched, restrictions: Sequence[Restriction]
) -> tuple[list[Criteria], list[Restriction]]:
    """The trees' criteria, and the restrictions other than same(c) and shift(c), which are used up here."""
    biases = {
        at: bias
        for at, each in enumerate(matched.predictions)
        if (each.branches or each.criteria) and (bias := each.bias or matched.bias)
    }
    names = {Reference(bias.name) for bias in biases.values()}
    sharing = [each for each in restrictions if each.relation in ("same", "shift") and each.left in names]
    naming = _naming(
        [matched.layout.trees[at] for at in biases], {each.relation: each.text for each in sharing}
    )
    groups: dict[Term, Criteria] = {}
    for at, bias in biases.items():
        tree, prediction = matched.layout.trees[at], matched.predictions[at]
        terms = naming.terms(
            tree, bias.name, len(prediction.criteria) or len(prediction.branches[0].categories) - 1
        )
        group = groups.setdefault(terms[0], Criteria(terms, [], bias, {}))
        if group.terms != terms:
            raise RecmemError(
                f"trials that share their criteria need the same levels of confidence; see {tree.label}."
            )
        group.trees.append(at)
        if shift := naming.shift(tree, bias.name):
            group.shifts[at] = shift
    return list(groups.values()), [each for each in restrictions if each not in sharing]


def _naming(trees: Sequence[Tree], sharing: Mapping[str, str]) -> _Naming:
    """same(c) joins the blocks' criteria, or if there is one block, those of its bias levels."""
    same, shift = sharing.get("same", ""), sharing.get("shift", "")
    levels = list(dict.fromkeys(tree.bias for tree in trees if tree.bias))
    joins_levels = bool(same) and len({tree.block_levels for tree in trees}) == 1
    if joins_levels and (len(levels) < 2 or shift):
        raise RecmemError(f"{same} has no effect: these trials already share their criteria.")
    if shift and (len(levels) < 2 or any(tree.task == BINARY for tree in trees)):
        raise RecmemError(f"{shift} needs ratings at several bias levels.")
    return _Naming(
        levels,
        by_block=not same,
        by_level=len(levels) > 1 and not shift and not joins_levels,
        by_task=len({tree.task for tree in trees}) > 1,
        shifted=bool(shift),
    )


def kept_as_sets(
    matched: Matched, groups: Sequence[Criteria], restrictions: Sequence[Restriction]
) -> tuple[list[Criteria], list[Criteria]]:
    """The criteria that become criterion sets, and those whose trees must be written out: because
    restrictions name criteria, because the task gave no branches, or because they are on another scale than
    the first."""
    stems = {term.stem for group in groups for term in group.terms}
    if any(each.name in stems for restriction in restrictions for each in restriction.references):
        return [], list(groups)
    able = [group for group in groups if all(matched.predictions[tree].branches for tree in group.trees)]
    sets = [group for group in able if group.bias == able[0].bias]
    return sets, [group for group in groups if group not in sets]
