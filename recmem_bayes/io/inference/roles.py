"""Which column has which role, by the user's word, its heading, and what it holds."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.long_form import CONDITION_HEADING, LURE_CLASS, SCALE, TRAIT_SUFFIX
from recmem_bayes.io.counting.wide import ROW
from recmem_bayes.io.meaning import Meaning
from recmem_bayes.io.options import COLUMN_ROLES, advice
from recmem_bayes.io.table import Column, Table, combinations, is_unnamed, listed, plain
from recmem_bayes.io.words import PERHAPS_COUNTS, SYNONYMS

_NAMING = (*COLUMN_ROLES, "ignore", "within", "scale_by")
# PsychoPy and E-Prime put the name of a screen before these, as in Probe.RESP.
_OF_A_SCREEN = {"response": ("resp", "keys"), "correct": ("acc", "corr")}
_SHARING = ("condition", "item")  # roles that a column may have beside another


def with_headings(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with each column spelled as the table has it."""
    found: dict[str, object] = {}
    for role in meaning.given(*_NAMING):
        names = tuple(
            dict.fromkeys(name if name == ROW else table.find(name) for name in meaning.named(role))
        )
        found[role] = names if isinstance(getattr(meaning, role), tuple) else names[0]
    meaning = meaning.where(**found)
    claimed = meaning.named(*(role for role in COLUMN_ROLES if role not in _SHARING))
    for name in claimed:
        # Hits and misses say both what was shown and what was said; two rows may share their column.
        may_share = name in (meaning.response, meaning.correct) and (
            name == meaning.stimulus or meaning.confidence_rows or meaning.response == meaning.correct
        )
        if claimed.count(name) > 1 + bool(may_share):
            raise RecmemError(f"{table.source}: the options give the column {name!r} two meanings.")
    return meaning


def is_long_form(table: Table) -> bool:
    """Whether a table has the shape that `Data.to_frame` writes."""
    names = list(table.cells)
    ends = (["stimulus", "response"], ["stimulus", "rating"], ["tree", "category"])
    return names[:1] == ["id"] and names[-1] == "count" and names[-3:-1] in ends


def free_columns(table: Table, meaning: Meaning) -> list[str]:
    """The columns that may still be given a role. In the long form, people's traits may not."""
    taken = {*meaning.named(*COLUMN_ROLES, "ignore"), *table.of_paths}
    names = [n for n in table.cells if n not in taken and not is_unnamed(n) and not n.endswith(TRAIT_SUFFIX)]
    if not is_long_form(table):
        return names
    own, person = ("id", "bias", "condition", *list(table.cells)[-3:]), table["id"].codes
    return [
        name for name in names if name in own or combinations(person, table[name].codes) > person.max() + 1
    ]


def labels_in(table: Table, names: Sequence[str], most: int) -> dict[str, Column]:
    """Those of these columns that hold from two to `most` labels, not counting blanks."""
    columns = {name: table[name] for name in names if table.has_few(name, 3 * most)}
    few = {name: column.labels() for name, column in columns.items() if len(column.values) <= 3 * most}
    return {name: column for name, column in few.items() if 2 <= (~column.blanks()).sum() <= most}


def hinted(pattern: re.Pattern[str], heading: str) -> bool:
    """Whether a heading holds this hint."""
    return bool(pattern.search(plain(heading)))


def is_headed(name: str, role: str) -> bool:
    """Whether a heading is a role's own name or one of its synonyms."""
    if "." in name and role in _OF_A_SCREEN and plain(name.rpartition(".")[2]) in _OF_A_SCREEN[role]:
        return True
    return plain(name) == plain(role) or bool(SYNONYMS[role].fullmatch(plain(name)))


def exact_first(names: Sequence[str], role: str) -> list[str]:
    """The columns with the role's own name, if there are any, or else all of these."""
    return [name for name in names if plain(name) == plain(role)] or list(names)


def by_heading(
    table: Table, meaning: Meaning, role: str, fits: Callable[[Column], bool] | None = None
) -> str | None:
    """The column that the user names for a role, or the one with its heading whose content `fits`."""
    if named := meaning.named(role):
        return named[0]
    names = [name for name in free_columns(table, meaning) if is_headed(name, role)]
    return only(table, role, exact_first([name for name in names if fits is None or fits(table[name])], role))


def only(table: Table, role: str, names: Sequence[str]) -> str | None:
    """The one column that could have a role, if there is any."""
    if len(names) > 1:
        are_twins = names[0].strip() == names[1].strip()
        remedy = "Rename all but one" if are_twins else f"Name one, as in {advice(**{role: names[0]})}"
        raise RecmemError(
            f"{table.source}: each of the columns {listed(names)} could be the {role.replace('_', ' ')}. "
            f"{remedy}."
        )
    return names[0] if names else None


def with_id(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with its column of ids. Among several files, the path may stand in for one."""
    if meaning.id:
        return meaning
    names = [name for name in free_columns(table, meaning) if is_headed(name, "id")]
    names = sorted(
        (n for n in names if not table.of_paths or any(table[n].values)), key=lambda n: plain(n) != "id"
    )
    if len(names) > 1:
        # The first may number rows or items: then it is never the same twice, or another varies within it.
        first = table[names[0]]
        is_row_number = len(first.values) == len(table) > 3 * len(table[names[1]].values) > 3
        if all(combinations(first.codes, table[n].codes) == len(first.values) for n in names[1:]):
            names = names if is_row_number else names[:1]
        names.reverse()
    from_path = [name for name in table.of_paths if name.removeprefix("path_") == "sub"] or table.of_paths[:1]
    found = only(table, "id", names or [name for name in from_path if name not in meaning.ignore])
    return meaning.where(id=(found,) if found else ())


def with_conditions(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with the columns of conditions that their headings name."""
    if meaning.condition:
        return meaning
    if is_long_form(table):
        meaning = meaning.where(scale_by=meaning.scale_by or (SCALE if SCALE in table.cells else None))
        if names := [name for name in table.cells if CONDITION_HEADING.fullmatch(name) or name == LURE_CLASS]:
            names = [name for name in names if name not in meaning.ignore]
            within = dict.fromkeys([*meaning.within, *(name for name in names if name != "condition")])
            return meaning.where(condition=names, within=within)
    found = by_heading(table, meaning, "condition")
    return meaning.where(condition=(found,) if found else ())


def with_count(table: Table, meaning: Meaning) -> Meaning:
    """The meaning with its column of counts. `frequency` may be the words', unless each cell has one row."""

    def fits(column: Column) -> bool:
        return plain(column.name) not in PERHAPS_COUNTS or bool(np.isfinite(column.numbers).any())

    name = by_heading(table, meaning, "count", fits)
    is_doubtful = name and not meaning.count and plain(name) in PERHAPS_COUNTS
    if is_doubtful and combinations(*(table[each].codes for each in meaning.named(*COLUMN_ROLES))) < len(
        table
    ):
        raise RecmemError(
            f"{table[str(name)].title} may hold counts, or something about each trial. "
            f"Say {advice(count=name)} or {advice(ignore=(*meaning.ignore, name))}."
        )
    return meaning.where(count=name)
