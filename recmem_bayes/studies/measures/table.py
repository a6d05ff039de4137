"""A task's scores as tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from recmem_bayes.base.arrays import Floats, Ints
from recmem_bayes.base.errors import RecmemError, number, suggest, whole_number
from recmem_bayes.base.result import Section
from recmem_bayes.core.data import Data

# One row for each person: the labels that it carries, such as its condition, and each score.
Rows = tuple[Mapping[str, object], Mapping[str, Floats]]


@dataclass(frozen=True)
class Settings:
    """What the scores of lineups depend on. `describe` says what each is."""

    base_rate: float | None = None
    limit: float | None = None
    samples: int = 10_000
    seed: int = 0

    def __post_init__(self) -> None:
        for name in ("base_rate", "limit"):
            if getattr(self, name) is not None:
                number(name, getattr(self, name), 0.0001, 0.9999)
        whole_number("samples", self.samples, 100, 10**6)
        whole_number("seed", self.seed, 0, 2**63)


@dataclass(frozen=True)
class Measures:
    """One task's scores.

    Attributes:
        people: A row per person and condition.
        labels: Its columns that tell a person's rows apart.
        main: The scores that are averaged over people.
        tables: Further titled tables, by name.
        small: Their columns that need five decimals.
    """

    people: pd.DataFrame
    labels: tuple[str, ...]
    main: tuple[str, ...]
    remarks: tuple[str, ...] = ()
    tables: Mapping[str, Section] = field(default_factory=dict)
    small: tuple[str, ...] = ()

    @classmethod
    def of(
        cls, data: Data, rows: Iterable[Rows], main: Iterable[str] = (), remarks: Iterable[str] = ()
    ) -> "Measures":
        """The table of these rows, person by person. A label that all rows share is left out."""
        rows = list(rows)
        labels = tuple(
            name
            for name in rows[0][0]
            if len({own[name] for own, _ in rows}) > 1 or (name == "condition" and rows[0][0][name])
        )
        frames = [
            pd.DataFrame({"id": data.ids, **{n: own[n] for n in labels}, **scores}) for own, scores in rows
        ]
        people = pd.concat(frames).sort_index(kind="stable", ignore_index=True)
        scores = [name for name in people.columns if name not in ("id", *labels)]
        # Of several kinds of row, a person keeps those that they have trials in.
        has_scores = people[scores].notna().any(axis=1)
        is_first = ~people["id"].duplicated() & ~has_scores.groupby(people["id"]).transform("any")
        people = people[has_scores | is_first | (labels == ("condition",))].reset_index(drop=True)
        return cls(people, labels, tuple(name for name in main or scores if name in scores), tuple(remarks))

    def summary(self) -> pd.DataFrame:
        """A row per score and condition, with its mean and standard deviation over people."""
        long = self.people.melt(list(self.labels), list(self.main), "measure").replace(
            [np.inf, -np.inf], np.nan
        )
        groups = long.groupby(["measure", *self.labels], sort=False)["value"]
        table = groups.agg(mean="mean", sd="std", people="count").reset_index()
        return table[table["people"] > 0].reset_index(drop=True)

    def sections(self) -> list[Section]:
        """The further tables, as they are printed."""
        return [
            (
                title,
                table.assign(
                    **{name: table[name].map("{:.5f}".format) for name in self.small if name in table}
                ),
            )
            for title, table in self.tables.values()
        ]

    def table(self, name: str) -> pd.DataFrame:
        """One of the further tables."""
        if name not in self.tables:
            hint = suggest(name, self.tables) if self.tables else "Use `to_frame()` or `summary()`."
            raise RecmemError(f"These data have no table {name!r}. {hint}")
        return self.tables[name][1].copy()


def ratio(part: Floats | Ints, whole: Floats | Ints) -> Floats:
    """A share, which is missing where there is no whole."""
    with np.errstate(all="ignore"):
        return np.where(whole > 0, part / whole, np.nan)


def shares(data: Data, settings: Settings) -> Measures:
    """The share of each response to each kind of trial."""
    scores: dict[str, dict[str, Floats]] = {}
    for at, tree in enumerate(data.layout.trees):
        for place, category in enumerate(tree.categories):
            share = ratio(data.counts[:, at, place], data.trials[:, at])
            scores.setdefault(tree.condition, {})[f"{tree.stimulus}: {category}"] = share
    return Measures.of(data, (({"condition": condition}, own) for condition, own in scores.items()))
