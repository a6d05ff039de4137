"""Reading ranks of the old item, and right and wrong choices among several alternatives."""

import re
from dataclasses import replace

import numpy as np

from recmem_bayes.base.arrays import Ints
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.data import Data
from recmem_bayes.core.layout import OLD, Layout, as_levels
from recmem_bayes.core.tasks import ranking
from recmem_bayes.io.counting.conditions import in_order
from recmem_bayes.io.counting.count import Counter, Placed, Trials
from recmem_bayes.io.counting.old_new import correct_rows
from recmem_bayes.io.counting.trials import weights_of
from recmem_bayes.io.counting.wide import lengthened
from recmem_bayes.io.doubts import is_clearly_lower
from recmem_bayes.io.inference import roles
from recmem_bayes.io.inference.responses import is_accuracy
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import advice, option
from recmem_bayes.io.table import Column, Table, as_numbers, grouped, plain
from recmem_bayes.io.tasks.reader import Reader, has_response, headed, needed, sizes_of, with_common_roles

FORCED_CHOICE = "forced_choice"
_RANK = r"(target|old)?rank|ranking|rankof(target|old)"
_SIZE = r"m|k|size|setsize|n?alternatives|n?options|afc"
_RANK_COUNT = re.compile(r"rank(\d)")
_CHOICE_COUNTS = {"1": r"n?(correct|right)", "2": r"n?(incorrect|wrong|errors?)"}
_ENOUGH_TRIALS = 50  # for every rank to be expected at least once


def rank_of(heading: str) -> str | None:
    """The rank that a heading such as rank2 or `correct` counts. Wrong choices are the second of two."""
    if found := _RANK_COUNT.fullmatch(plain(heading)):
        return found[1]
    return next((rank for rank, form in _CHOICE_COUNTS.items() if re.fullmatch(form, plain(heading))), None)


def count_columns(table: Table, meaning: Meaning) -> list[str]:
    """The columns rank1, rank2, …, or else `correct` and `incorrect`."""
    names = [name for name in roles.free_columns(table, meaning) if rank_of(name)]
    names = [name for name in names if _RANK_COUNT.fullmatch(plain(name))] or names
    ranks = sorted(str(rank_of(name)) for name in names)
    return names if len(names) > 1 and ranks == [str(at + 1) for at in range(len(names))] else []


def _recognises(table: Table, said: Meaning) -> bool:
    if said.given("stimulus", "old", "new") or any(roles.is_headed(n, "stimulus") for n in table.cells):
        return False
    return bool(headed(table, said, "response", _RANK) and not said.response) or any(
        _RANK_COUNT.fullmatch(plain(name)) for name in count_columns(table, said)
    )


def _recognises_choices(table: Table, said: Meaning) -> bool:
    if said.given("size", "size_column"):
        return True
    has_items = any(
        roles.is_headed(name, "stimulus") or re.match("old|hit", plain(name)) for name in table.cells
    )
    is_counted = count_columns(table, said) or (
        headed(table, said, "size_column", _SIZE) and roles.by_heading(table, said, "correct")
    )
    return bool(is_counted) and not has_items and not said.given("stimulus", "old", "new", "old_columns")


def _recast(table: Table, meaning: Meaning) -> tuple[Table, Meaning]:
    if not meaning.count_columns:
        return table, meaning
    if None in (ranks := [rank_of(name) for name in meaning.count_columns]):
        raise RecmemError(
            f"{option('count_columns')} takes headings such as rank1, or correct and incorrect."
        )
    cells = {name: {"rating": str(rank)} for name, rank in zip(meaning.count_columns, ranks, strict=True)}
    table, meaning = lengthened(table, meaning, cells)
    return table, meaning.where(response=meaning.rating, rating=None)


def _infer(table: Table, said: Meaning, notes: list[str], task: str = ranking.RANKING) -> Meaning:
    meaning = roles.with_id(table, said).where(find=said.find or OLD)
    if not said.size:
        meaning = meaning.where(size_column=headed(table, meaning, "size_column", _SIZE))
    if not said.given("response", "correct"):
        meaning = meaning.where(response=headed(table, meaning, "response", _RANK))
    if not meaning.given("response", "correct"):
        meaning = meaning.where(count_columns=said.count_columns or count_columns(table, meaning))
    if meaning.count_columns:
        task = ranking.RANKING if _RANK_COUNT.fullmatch(plain(meaning.count_columns[0])) else FORCED_CHOICE
        meaning = roles.with_conditions(table, meaning) if meaning.id else meaning
    else:
        is_ranked = meaning.response and (
            task == ranking.RANKING or re.fullmatch(_RANK, plain(meaning.response))
        )
        task, meaning = (
            (ranking.RANKING, meaning) if is_ranked else (FORCED_CHOICE, _with_choices(table, meaning))
        )
        meaning = with_common_roles(table, _with_strength(table, meaning))
    return _with_size(table, meaning.where(task=task), notes)


def _with_strength(table: Table, meaning: Meaning) -> Meaning:
    """Ranking studies set weak against strong items, so a column of that name holds their conditions."""
    name = None if meaning.condition else headed(table, meaning, "condition", "strength")
    is_needed = name and len(table[name].values) > 1 and not roles.by_heading(table, meaning, "condition")
    return meaning.where(condition=[name]) if is_needed else meaning


def _with_choices(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with the column of accuracy, or else those of the right place and the chosen one."""
    if not meaning.stimulus and (correct := roles.by_heading(table, meaning, "correct", is_accuracy)):
        return meaning.where(correct=correct, response=roles.by_heading(table, meaning, "response"))
    place = headed(
        table,
        meaning,
        "stimulus",
        r"stimulus|(target|old|correct)(side|position|pos|location)|corr(ect)?(ans|answer)",
    )
    response = roles.by_heading(table, meaning, "response")
    if place is None or response is None:
        needed(table, None, "correct", "whether each choice was correct")
    return meaning.where(stimulus=place, response=response)


def _with_size(table: Table, meaning: Meaning, notes: list[str]) -> Meaning:
    """The meaning with the number of alternatives, and that of the ranks which were recorded."""
    has_size = meaning.given("size", "size_column")
    if meaning.task == FORCED_CHOICE:
        if not has_size:
            raise RecmemError(
                f"{table.source}: no column says how many alternatives there were. Give their number, "
                f"as in {advice(size=2)}."
            )
        return meaning
    trials, working = _recast(table, meaning)
    trials = trials.take(has_response(trials, working))
    if not len(trials):
        return meaning
    column = trials[str(working.response)]
    ranks = _ranks(column, working)
    is_open = column.values.str.endswith("+").any()
    if is_open and not meaning.categories:
        meaning = meaning.where(categories=int(ranks.max()))
    if not has_size:
        if meaning.categories:
            raise RecmemError(
                f"{column.title}: say how many alternatives there were, "
                f"as in {advice(size=meaning.categories + 1)}."
            )
        notes.append(
            f"Took the highest rank, {ranks.max()}, for the number of alternatives; if not, "
            f"give {option('size')}."
        )
        return meaning.where(size=max(int(ranks.max()), 2))
    size = int(sizes_of(trials, working, 2, ranking.MAX_SIZE).max())
    is_counted = meaning.count_columns or weights_of(trials, working).sum() >= _ENOUGH_TRIALS
    if ranks.max() < size and is_counted and not meaning.categories:
        raise RecmemError(
            f"{column.title}: no rank is above {ranks.max()}, among {size} alternatives. "
            "If it stands for all "
            f"later ranks too, say {advice(categories=max(int(ranks.max()), 2))}; if not, "
            f"say {advice(categories=size)}."
        )
    return meaning


def _ranks(column: Column, meaning: Meaning) -> Ints:
    """Each row's rank, from 1. A last rank such as 3+ stands for all later ones."""
    numbers = as_numbers(column.values.str.removesuffix("+"))
    if meaning.scale:
        places = np.array([column.matches([code]) for code in meaning.scale])
        numbers = np.where(places.any(axis=0), places.argmax(axis=0) + 1.0, np.nan)
    elif (numbers == 0).any() and np.isin(numbers, range(ranking.MAX_SIZE)).all():
        column.refuse(
            numbers == 0,
            f"is no rank. If ranks count from 0, say {advice(scale=list(range(int(numbers.max()) + 1)))}; "
            f"if it marks no response, say {advice(missing=[*meaning.missing, 0])}.",
        )
    strays = ~np.isin(numbers, range(1, ranking.MAX_SIZE + 1))
    missing = advice(missing=[*meaning.missing, *column.values[strays][:5]])
    column.refuse(
        strays, f"is not a rank from 1 to {ranking.MAX_SIZE}. If it marks no response, say {missing}."
    )
    return numbers.astype(np.int64)[column.codes]


def _outcomes(table: Table, meaning: Meaning, sizes: Ints) -> tuple[Ints, Ints]:
    """Each row's rank, and how many ranks were told apart."""
    if meaning.task == FORCED_CHOICE and (meaning.correct or meaning.stimulus):
        if meaning.correct:
            correct = correct_rows(table[meaning.correct])
        else:
            place, choice = (table[name] for name in meaning.named("stimulus", "response"))
            same = np.array([choice.matches([value]) for value in place.values])
            choice.refuse(
                ~same.any(axis=0),
                f"is never the right choice. If it marks no response, name it in {option('missing')}.",
            )
            correct = same[place.codes, choice.codes]
        return 2 - correct, np.full(len(table), 2)
    column = table[str(meaning.response)]
    ranks = _ranks(column, meaning)
    if meaning.task == FORCED_CHOICE:
        return ranks, np.full(len(table), 2)
    # A wide table has zeros past the last rank of a smaller set.
    column.refuse_rows(
        (ranks > sizes) & (weights_of(table, meaning) > 0), "is a rank beyond the number of alternatives."
    )
    ranks = np.where(ranks > sizes, 0, sizes + 1 - ranks if meaning.direction == "reversed" else ranks)
    return ranks, np.minimum(sizes, meaning.categories or ranking.MAX_SIZE)


def _place(trials: Trials, meaning: Meaning, notes: list[str]) -> Placed:
    sizes = sizes_of(trials.table, meaning, 2, ranking.MAX_SIZE)
    ranks, told = _outcomes(trials.table, meaning, sizes)
    for column in trials.conditions:
        column.refuse(column.values == "", "names no condition.")
    group, first = grouped(sizes, *(column.codes for column in trials.conditions))
    order = in_order(trials.conditions, first)
    order = order[np.argsort(sizes[first[order]], kind="stable")]
    trees = []
    for row in first[order]:
        (tree,) = ranking.layout(int(sizes[row]), int(told[row]) - 1, str(meaning.find)).trees
        levels = as_levels([column.values[column.codes[row]] for column in trials.conditions])
        trees.append(replace(tree, levels=levels, block_levels=levels if meaning.lures == "blocks" else ()))
    tree_of_row = np.where(ranks > 0, np.argsort(order)[group], -1)
    return Placed(Layout(tuple(trees)), tree_of_row, np.minimum(ranks, told) - 1)


def _checked(table: Table, said: Meaning, meaning: Meaning, data: Data) -> Data:
    """Refuse ranks that are clearly worse than chance."""
    pooled = data.counts.sum(axis=0)
    whole = [at for at, tree in enumerate(data.layout.trees) if len(tree.categories) == tree.size]
    if meaning.direction is None and meaning.task != FORCED_CHOICE and whole:
        mirrored = [np.roll(pooled[at, ::-1], data.layout.trees[at].size) for at in whole]
        if is_clearly_lower(np.array(mirrored), pooled[whole]):
            raise RecmemError(
                f"{table.source}: the item to be found is mostly ranked last. "
                "If the highest rank is the first "
                f"choice, say {advice(direction='reversed')}; if not, say {advice(direction='normal')}."
            )
    return data


COUNTER = Counter(_recast, has_response, _place)
_TAKES = ("size", "size_column", "find", "lures", "count_columns")
READERS = (
    Reader(
        ranking.RANKING,
        _recognises,
        _infer,
        COUNTER.count,
        (*_TAKES, "categories", "scale", "direction"),
        _checked,
    ),
    Reader(
        FORCED_CHOICE,
        _recognises_choices,
        lambda table, said, notes: _infer(table, said, notes, FORCED_CHOICE),
        COUNTER.count,
        (*_TAKES, "correct"),
    ),
)
