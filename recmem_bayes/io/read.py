"""Reading data, in three steps: open a table, work out its meaning, and count under that meaning."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.notes import tell
from recmem_bayes.core.data import Data
from recmem_bayes.core.long_form import is_untouched
from recmem_bayes.io.counting.trials import shows_item
from recmem_bayes.io.doubts import doubt_single_trials
from recmem_bayes.io.inference.roles import with_headings
from recmem_bayes.io.inference.trees import tree_headings, with_first_row
from recmem_bayes.io.meaning import Meaning, starting_meaning
from recmem_bayes.io.opening.sources import Source, open_table
from recmem_bayes.io.rows import data_rows
from recmem_bayes.io.table import Table, listed
from recmem_bayes.io.tasks import reader_for


def read(source: Source, **options: object) -> Data:
    """The counts in a DataFrame, or in text, Excel, SPSS, R, Matlab or JSON files.

    What was read, and anything left out or added up, goes to standard error and into `Data.notes`.
    `Data.meaning` says what each column and code was taken to mean.

    Args:
        source: A DataFrame; a file or a folder; a pattern such as "data/*.csv"; or a list of those paths.
        **options: The fields of `ReadOptions`, such as `id="sub"`, `old=1` or `missing=[0, 9]`.
            `trees` also takes a `Model`, and `meaning` the `meaning` of other data.
    """
    said = starting_meaning(options)
    table = open_table(source, said, tree_headings(said))
    if said.trees is not None:
        table = with_first_row(table)
    notes = list(table.notes)
    table = data_rows(table, said.keep, notes)
    said = with_headings(table, said)
    is_own = isinstance(source, pd.DataFrame) and not said.options() and is_untouched(source)
    reader = reader_for(table, said)
    if is_own:
        said = _trusting(table, said, reader.takes)
    meaning = reader.infer(table, said, notes)
    data = reader.count(table, meaning, notes)
    doubt_single_trials(table, meaning, data)
    data = reader.checked(table, said, meaning, data)
    notes += _files_without_trials(table, meaning) + _about_people(table.source, data, is_own)
    data = replace(data, notes=(f"Read {data.describe()}.", *notes), meaning=meaning)
    if not options.get("quiet"):
        tell(*data.notes)
    if path := options.get("save_meaning"):
        meaning.save(str(path))
    return data


def _trusting(table: Table, said: Meaning, takes: tuple[str, ...]) -> Meaning:
    """What needs no saying of a table that `Data.to_frame` wrote: its counts are as they should be."""
    calming = {"direction": "normal", "cumulative": "no", "lures": "blocks"}
    within = [name for name in ("condition", "bias") if name in table.cells]
    return said.where(within=within, **{name: value for name, value in calming.items() if name in takes})


def _files_without_trials(table: Table, meaning: Meaning) -> list[str]:
    """A note on files that add nobody, such as that of a session which was broken off."""
    files = table.places.files
    if files is None or meaning.keep:
        return []
    shown = shows_item(table, meaning)
    empty = np.delete(np.array(table.places.names), np.unique(files[shown]))
    return [f"Found no trials in {listed(name[-60:] for name in empty)}."] * bool(len(empty))


def _about_people(source: str, data: Data, is_own: bool) -> list[str]:
    """Who cannot be used or says nothing about memory, and ids that may be one person's."""
    unusable = data.unusable()
    if len(unusable) == len(data) and not is_own:
        reasons = " or ".join(dict.fromkeys(unusable.values()))
        raise RecmemError(f"{source}: nobody's data can be used, as each person has {reasons}.")
    people: dict[str, list[str]] = {}
    for row, reason in sorted(unusable.items()):
        people.setdefault(f"Cannot be used, with {reason}", []).append(data.ids[row])
    single = np.flatnonzero(data.single_response())
    people["Used a single response category"] = [data.ids[row] for row in single if row not in unusable]
    spellings = Counter(person.casefold().removesuffix(".0") for person in data.ids)
    people["Kept apart, though their ids differ only in letter case or in .0"] = [
        person for person in data.ids if spellings[person.casefold().removesuffix(".0")] > 1
    ]
    return [f"{remark}: {listed(ids)}." for remark, ids in people.items() if ids]
