"""Tables of parameter values."""

import pandas as pd

from recmem_bayes.base.files import PathLike
from recmem_bayes.io.opening.sources import open_table
from recmem_bayes.io.options import ReadOptions
from recmem_bayes.io.table import as_numbers


def read_parameters(path: PathLike, names: tuple[str, ...]) -> pd.DataFrame:
    """A file's columns as numbers, missing where a cell is none. `names` help to find its header."""
    table = open_table(path, ReadOptions(), names)
    columns = {name.strip(): table[name] for name in table.cells}
    frame = pd.DataFrame({name: as_numbers(column.values)[column.codes] for name, column in columns.items()})
    return frame.dropna(how="all")
