"""What a user may say about a data file. The command line's help loads this, so it imports little."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Literal

from recmem_bayes.base.errors import RecmemError, suggest, whole_number

MAX_POINTS = 100
RULES = ("keep", "reverse")  # Options whose values hold commas of their own.
_CHOICES = {
    "surest": ("high", "low"),
    "unrated": ("old", "new"),
    "find": ("old", "new"),
    "direction": ("normal", "reversed"),
    "cumulative": ("yes", "no"),
    "lures": ("shared", "repeated", "classes", "blocks"),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a data file. Several values go in a list, or in one text with commas.

    Attributes:
        id: The column that names the person, or several columns that do so together.
        stimulus: The column that says whether an item is old or new.
        old: The codes of old items in the stimulus column.
        new: The codes of lures in the stimulus column.
        response: The column of yes/no responses.
        said_old: The codes of "old" responses, if they are not those of old items.
        said_new: The codes of "new" responses, if there are several.
        old_key: The column that holds the response that means "old", where it differs between people.
        correct: The column that says whether each response was correct, in place of the response.
        rating: The column of ratings that run from surest "new" to surest "old".
        confidence: The column that says how sure each yes/no response was.
        count: The column of counts, where a row is more than one trial.
        bias: The column of bias levels, such as base rates or payoffs.
        condition: The column of conditions, or several.
        keep: Rules for the rows to read, such as phase=test, block!=0,1 or rt>0.2.
        missing: The codes of trials without a response, such as 9, -99 or, for one column, conf=0.
        meaning: A file of these options, as --save-meaning writes it. Options given here go first.
        save_meaning: Write how the data were read to this .toml file.
        ignore: Columns that mean nothing here, whatever their headings and values suggest.
        within: Columns that do vary within people, though they look as if they named groups.
        lures: How the lures' labels are meant. "shared": all lures are one set; "repeated": the same,
            with their counts written again for each condition; "classes": each label is a kind of lure;
            "blocks": each condition has its own lures.
        categories: The number of points on the scale of ratings or of confidence.
        scale: Every code of the scale, from surest "new" to surest "old"; for confidence, from
            least sure to surest.
        scale_by: The column, such as the experiment or the id, whose groups had different scales.
        cuts: Where to cut a continuous scale. A value on a cut goes to the category above it.
        bins: Cut a continuous scale into this many categories with about equal numbers of trials.
        surest: Which end of the confidence column is the surest.
        unrated: The response that was given without confidence.
        confidence_rows: A rule, such as screen=confidence, for rows that only add confidence to a trial.
        direction: "reversed" if low ratings mean "old", or the responses are swapped; "normal" accepts
            performance below chance as it is.
        reverse: Rules for the rows whose responses run the other way, such as version=B or id=2,4.
        cumulative: Whether counts of ratings are running totals.
        item: The column that names each trial's item, for effects of items.
        columns: The headings, for a file that has none.
        count_columns: In a file with a row per person, the columns of counts, such as hit1 or old6.
        old_columns: In such a file with other headings, the counts of old items, surest "new" first.
        new_columns: The same for lures.
        task: What people were asked, where the columns do not show it: old_new, forced_choice, ranking,
            paired, lineup, sequential_lineup, remember_know, source, source_ratings or similarity.
        size: The number of alternatives in a forced choice or ranking, or of faces in a lineup.
        size_column: The column that gives it for each trial.
        find: "new" if people had to find the one new item among old ones.
        position: The column of the suspect's place in a sequential lineup.
        judgment: The column of remember/know judgments.
        lure_bin: The column of the lures' similarity, in the mnemonic similarity task.
        stimulus_codes: What the stimulus column's codes stand for in another task, as in present=1,absent=2.
        response_codes: The same for responses, as in remember=1,know=2,new=3.
        trees: The file of the tree model whose categories the data count.
        sheet: The sheet of a workbook, or the object in an R, Matlab or JSON file.
        encoding: The encoding of a text file that is neither Unicode nor Western European.
        quiet: Do not say what was read.
    """

    id: tuple[str, ...] = ()
    stimulus: str | None = None
    old: tuple[str, ...] = ()
    new: tuple[str, ...] = ()
    response: str | None = None
    said_old: tuple[str, ...] = ()
    said_new: tuple[str, ...] = ()
    old_key: str | None = None
    correct: str | None = None
    rating: str | None = None
    confidence: str | None = None
    count: str | None = None
    bias: str | None = None
    condition: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    meaning: str | None = None
    save_meaning: str | None = None
    ignore: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    lures: Literal["shared", "repeated", "classes", "blocks"] | None = None
    categories: int | None = None
    scale: tuple[str, ...] = ()
    scale_by: str | None = None
    cuts: tuple[str, ...] = ()
    bins: int | None = None
    surest: Literal["high", "low"] | None = None
    unrated: Literal["old", "new"] | None = None
    confidence_rows: str | None = None
    direction: Literal["normal", "reversed"] | None = None
    reverse: tuple[str, ...] = ()
    cumulative: Literal["yes", "no"] | None = None
    item: str | None = None
    columns: tuple[str, ...] = ()
    count_columns: tuple[str, ...] = ()
    old_columns: tuple[str, ...] = ()
    new_columns: tuple[str, ...] = ()
    task: str | None = None
    size: int | None = None
    size_column: str | None = None
    find: Literal["old", "new"] | None = None
    position: str | None = None
    judgment: str | None = None
    lure_bin: str | None = None
    stimulus_codes: tuple[str, ...] = ()
    response_codes: tuple[str, ...] = ()
    trees: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    quiet: bool = False

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if field.default == ():
                object.__setattr__(self, field.name, _texts(value, commas=field.name not in RULES))
            elif field.name in COLUMN_ROLES and value is not None:
                object.__setattr__(self, field.name, str(value))
        if isinstance(self.cumulative, bool):
            object.__setattr__(self, "cumulative", "yes" if self.cumulative else "no")
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise RecmemError(f"{option(name)} cannot be {value!r}. {suggest(str(value), choices)}")
        for name in self.given("categories", "bins"):
            whole_number(option(name), getattr(self, name), 2, MAX_POINTS)
        for rivals in RIVALS:
            if len(clash := self.given(*rivals)) > 1:
                raise RecmemError(f"Give {option(clash[0])} or {option(clash[1])}, not both.")

    def given(self, *names: str) -> list[str]:
        """Those of these options that have a value."""
        return [name for name in names if (value := getattr(self, name)) is not None and str(value) != "()"]

    def refuse(self, reason: str, *names: str) -> None:
        """Raise an error if one of these options, which would have no effect, has a value."""
        for name in self.given(*names):
            raise RecmemError(f"{option(name)} does not apply: {reason}.")

    def named(self, *roles: str) -> list[str]:
        """The columns that these options name."""
        values = (getattr(self, role) for role in self.given(*roles))
        return [name for value in values for name in (value if isinstance(value, tuple) else [value])]


# The options that give columns a role, and the sets of options of which only one may be given.
COLUMN_ROLES = (
    *("id", "stimulus", "response", "old_key", "correct", "rating", "confidence", "count", "bias"),
    *("condition", "item", "count_columns", "old_columns", "new_columns"),
    *("size_column", "position", "judgment", "lure_bin"),
)
RIVALS = (
    ("categories", "scale", "cuts", "bins"),
    ("rating", "confidence"),
    ("size", "size_column"),
)


def option(name: str) -> str:
    """An option as messages name it: for the command line, then for Python."""
    return f"{flag(name)} ({name}=)"


def flag(name: str) -> str:
    """An option's name on the command line."""
    return f"--{name.replace('_', '-')}"


def advice(**options: object) -> str:
    """Options with their values, ready to be copied: for the command line, then for Python."""
    texts = {name: ",".join(map(str, v)) if isinstance(v, list | tuple) else v for name, v in options.items()}
    typed = (
        f"{flag(n)}{'=' if str(v).startswith('-') else ' '}{shlex.quote(str(v))}" for n, v in texts.items()
    )
    return f"{' '.join(typed)} ({', '.join(f'{name}={value!r}' for name, value in texts.items())})"


def _texts(value: object, commas: bool) -> tuple[str, ...]:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(str(item).strip() for item in value)
    if value is None:
        return ()
    return tuple(part.strip() for part in (str(value).split(",") if commas else [str(value)]))
