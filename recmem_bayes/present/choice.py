"""Which fits, and whose data, a plot shows."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from recmem_bayes.base.errors import RecmemError, suggest
from recmem_bayes.base.names import paper_name
from recmem_bayes.core.data import Data
from recmem_bayes.engine.fit import Fit, fit
from recmem_bayes.present.style import Look, look, shown
from recmem_bayes.studies.comparison import Comparison

Fits = Fit | Sequence[Fit] | Comparison
Names = str | Sequence[str] | None
Kind = TypeVar("Kind")
_MOST_MODELS = 4


class Choice(NamedTuple):
    """Some fits to the same data.

    Attributes:
        rows: The positions of the people to show: one person's, or everybody's.
        order: A comparison's models, best first. A model's place gives it the same look in every plot.
        heading: What the legend should say about models that were left out.
    """

    data: Data
    fits: list[Fit]
    rows: list[int]
    order: list[str]
    heading: str

    def look(self, fit: Fit) -> Look:
        """The look of one of the fits."""
        return look(self.order.index(fit.model) if self.order else self.fits.index(fit))

    @property
    def title(self) -> str:
        """Whose data these are."""
        return whose(self.data.ids, self.rows)

    def as_one(self) -> "Choice":
        """The same with one row. Several people's counts are summed, and the models fitted to the sums."""
        if len(self.rows) == 1:
            return self
        pooled = self.data.take(self.rows).pooled()
        fits = [fit(pooled, each.likelihood.model, jobs=1) for each in self.fits]
        return self._replace(data=pooled, fits=fits, rows=[0])


def expect(result: object, kind: type[Kind], source: str) -> Kind:
    """`result`, if it is of the kind that the function `source` returns."""
    if not isinstance(result, kind):
        raise RecmemError(f"This plot needs the result of `{source}`, not a {type(result).__name__}.")
    return result


def rows_of(ids: Sequence[str], person: object) -> list[int]:
    """The position of the person with this id, or for None everybody's."""
    if person is None:
        return list(range(len(ids)))
    if str(person) not in ids:
        raise RecmemError(f"Nobody has the id {person!r}. {suggest(str(person), ids[:20])}")
    return [ids.index(str(person))]


def whose(ids: Sequence[str], rows: Sequence[int]) -> str:
    """A title for the data of these people."""
    if len(rows) > 1:
        return f"Pooled over {len(rows):,} people"
    return "Pooled data" if tuple(ids) == ("pooled",) else f"Person {shown(ids[rows[0]])}"


def ranking(result: Comparison) -> list[str]:
    """The models, best first by the verdict."""
    return list(dict.fromkeys([*result.group().model, *result.models]))


def data_in(result: Data | Fits) -> Data:
    """The data themselves, or those that were fitted."""
    return result if isinstance(result, Data) else _fits(result)[0].data


def choose(result: Data | Fits, person: object = None, models: Names = None) -> Choice:
    """The data and fits in `result`. Of a comparison's models, the default is the four best."""
    fits, data = _fits(result), data_in(result)
    rows, order, heading = rows_of(data.ids, person), [], ""
    if not data.counts[rows].any():
        raise RecmemError(f"Person {person} has no responses to plot.")
    if isinstance(result, Comparison):
        rows = [row for row in rows if result.counted[row]] or rows
        order = ranking(result)
        own = result.scores["nml"][0][rows[0]]
        places = own if len(rows) == 1 else [order.index(model) for model in result.models]
        fits = [fits[at] for at in np.argsort(places, kind="stable")]
        if models is None and len(fits) > _MOST_MODELS:
            fits, heading = fits[:_MOST_MODELS], f"Best {_MOST_MODELS} of {len(fits)}"
    if models is not None:
        by_name = {name.casefold(): each for each in fits for name in (paper_name(each.model), each.model)}
        names = list(models) if isinstance(models, list | tuple) else [models]
        for name in names or [""]:
            if str(name).casefold() not in by_name:
                hint = suggest(str(name), [each.model for each in fits]) if fits else "Fit a model first."
                raise RecmemError(f"There is no fit of {name!r} here. {hint}")
        fits = [by_name[str(name).casefold()] for name in names]
    return Choice(data, fits, rows, order, heading)


def choose_fits(result: Data | Fits, person: object = None, models: Names = None) -> Choice:
    """As `choose`, for a plot that data alone cannot give."""
    if isinstance(result, Data):
        raise RecmemError("This plot needs a fitted model: give it the result of `fit` or `compare`.")
    return choose(result, person, models)


def _fits(result: Data | Fits) -> list[Fit]:
    if isinstance(result, Data):
        return []
    if isinstance(result, Comparison):
        return list(result.fits.values())
    given = list(result) if isinstance(result, list | tuple) else [result]
    fits = [each for each in given if isinstance(each, Fit)]
    if not fits or len(fits) < len(given):
        raise RecmemError(
            f"Expected Data, a fit, a list of fits or a comparison, not this {type(result).__name__}."
        )
    first = fits[0].data
    for other in fits[1:]:
        same = (other.data.layout, other.data.ids) == (first.layout, first.ids)
        if not same or not np.array_equal(other.data.counts, first.counts):
            raise RecmemError(f"{fits[0].model} and {other.model} were fitted to different data.")
    return fits
