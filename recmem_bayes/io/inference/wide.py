"""Which columns of a table hold counts of old and new items."""

from collections.abc import Sequence

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import NEW, OLD
from recmem_bayes.io.counting.wide import OUTCOME_CELLS, Cell, cell_of
from recmem_bayes.io.options import option
from recmem_bayes.io.table import Table, listed

_NO_COUNTS = ("rate", "prop", "percent", "pct", "rt")  # as in hit_rate, which is no bias level


def count_columns(table: Table, names: Sequence[str]) -> tuple[str, ...]:
    """Those of these columns whose headings name counts, if they make whole sets."""
    cells = {name: cell for name in names if (cell := cell_of(name))}
    rated = {name: cell for name, cell in cells.items() if "bias" not in cell}
    found = _ratings(table, rated) or _outcomes(table, {n: c for n, c in cells.items() if n not in rated})
    seen: dict[tuple[str, ...], str] = {}
    for name in found:
        if (twin := seen.setdefault(tuple(map(str.casefold, cells[name].values())), name)) != name:
            raise RecmemError(f"{table.source}: the columns {listed([twin, name])} are the same count.")
    return tuple(found)


def _ratings(table: Table, cells: dict[str, Cell]) -> list[str]:
    """Headings such as old1, or OLD_3new for old items called "new" with confidence 3."""
    if len(cells) < 3:
        return []
    kinds = [
        (OLD, ""),
        *((NEW, lures) for lures in {cell["condition"] for cell in cells.values()} - {""} or [""]),
    ]
    for name, cell in cells.items():
        if cell.keys() != next(iter(cells.values())).keys():
            raise RecmemError(f"{table.source}: the heading {name!r} has another form than those before it.")
        for stimulus, lures in kinds:
            if cell | {"stimulus": stimulus, "condition": lures} not in cells.values():
                others = "old items" if stimulus == OLD else "lures"
                raise RecmemError(f"{table.source}: the column {name!r} has no counterpart for {others}.")
    return list(cells)


def _outcomes(table: Table, cells: dict[str, Cell]) -> list[str]:
    """Headings such as hit1 or fa_strict."""
    levels: dict[str, dict[str, tuple[str, str]]] = {}
    for name, cell in cells.items():
        levels.setdefault(cell["bias"].casefold(), {})[name] = cell["stimulus"], cell["response"]
    lacking = {
        level: [outcome for outcome, cell in OUTCOME_CELLS.items() if cell not in own.values()]
        for level, own in levels.items()
    }
    found: list[str] = []
    for level, own in levels.items() if len(cells) > 1 else ():
        if level.startswith(_NO_COUNTS) and not all(lacking.values()) and len(levels) > 1:
            continue
        if lacking[level]:
            raise RecmemError(
                f"{table.source}: beside {listed(own)}, there is no column for {listed(lacking[level])}. "
                "Give counts, not proportions, of hits, misses, false alarms and correct rejections; "
                f"or set columns aside with {option('ignore')}."
            )
        found += own
    return found
