"""multiTree's data files: for each data set a title, a line per category with its count, and `===`."""

from pathlib import Path

import numpy as np

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.core.layout import numbered
from recmem_bayes.io.options import ReadOptions, option
from recmem_bayes.io.table import Places, Table, listed


def mdt_table(path: Path, text: str, options: ReadOptions) -> Table:
    """A row per data set, and a column per category. Titles are the ids, if they tell the sets apart."""
    if options.trees is None:
        raise RecmemError(f"{path} holds the data of a tree model. Name its file with {option('trees')}.")
    titles: dict[int, str] = {}
    sets: list[dict[str, str]] = []
    is_open = False
    for number, line in enumerate(text.splitlines(), 1):
        words = line.split()
        if not words or words[0].startswith("=="):
            is_open = is_open and not words
        elif not is_open:
            titles[number], is_open = " ".join(words), True
            sets.append({})
        elif len(words) != 2 or words[0] in sets[-1]:
            raise RecmemError(
                f"{path}, line {number}: expected a further category and its count, or === to end the set."
            )
        else:
            sets[-1][words[0]] = words[1]
    categories = list(dict.fromkeys(category for counts in sets for category in counts))
    for number, counts in zip(titles, sets, strict=True):
        if lacking := [category for category in categories if category not in counts]:
            raise RecmemError(f"{path}, line {number}: this data set has no count for {listed(lacking)}.")
    ids = list(titles.values()) if len(set(titles.values())) == len(sets) else numbered(len(sets))
    columns = [ids, *([counts[category] for counts in sets] for category in categories)]
    places = Places(str(path), "data set in line", np.array(list(titles), dtype=np.int64))
    return Table.of(places, ["id", *categories], np.array(columns, dtype=object))
