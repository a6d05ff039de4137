"""Groups of options that several commands share, and what they stand for."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from cyclopts import Group, Parameter

import recmem_bayes as rb
from recmem_bayes.base.errors import RecmemError
from recmem_bayes.base.notes import tell
from recmem_bayes.io.options import RULES, ReadOptions

if TYPE_CHECKING:
    import pandas as pd

    from recmem_bayes.base.result import Result

T = TypeVar("T")

ModelNames = Annotated[tuple[str, ...], Parameter(name=["--models", "--model"])]
Restrictions = Annotated[
    tuple[str, ...],
    Parameter(help='A restriction on every model, such as "sigma = 1.25" or "same(mu)", or a file of them.'),
]
RUNNING = Group("Running", sort_key=2)
Scheduler = Annotated[
    str | None, Parameter(help="The address of a Dask scheduler to do the work on.", group=RUNNING)
]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading the file", sort_key=9))]
READING = ReadOptions()
# One file or several, as a shell's pattern gives them; or a folder, or a pattern in quotes.
Files = list[Path]


@Parameter(name="*", group=RUNNING)
@dataclass(frozen=True, kw_only=True)
class Run:
    """How to run.

    Attributes:
        seed: The same seed gives the same numbers, on any number of cores.
        jobs: How many cores to use; by default, all.
    """

    seed: int = 0
    jobs: int | None = None


@Parameter(name="*", group=Group("Output", sort_key=3))
@dataclass(frozen=True, kw_only=True)
class Output:
    """Where results go.

    Attributes:
        out: Write the table to a .csv, .tsv, .xlsx, .json or .md file, or for a paper to .tex or .docx.
        report: Write one self-contained .html page.
        plot: Save the main figure as a .pdf, .svg or .png file.
        json: Print the table's rows as a JSON array.
        title: The title of the figure.
        xlabel: The label of its horizontal axis.
        ylabel: That of its vertical axis.
        label: A new name in the figure for a model, condition or bias level, as in 1=Strict.
        width: Its width: column (85 mm), page (175 mm), or a length such as 120mm.
    """

    out: Path | None = None
    report: Path | None = None
    plot: Path | None = None
    json: bool = False
    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    label: tuple[str, ...] = ()
    width: str | None = None

    def _style(self) -> dict[str, object]:
        """What the user says of the figure, as `restyle` takes it."""
        if wrong := [text for text in self.label if "=" not in text]:
            raise RecmemError(f"--label takes a name and its new name, as in 1=Strict, not {wrong[0]!r}.")
        style = {"title": self.title, "xlabel": self.xlabel, "ylabel": self.ylabel, "width": self.width}
        labels = dict(text.split("=", 1) for text in self.label) or None
        return {name: value for name, value in (style | {"labels": labels}).items() if value is not None}

    def check(self, *inputs: object, endings: Collection[str] | None = None, plots: bool = True) -> None:
        """Refuse, before any long work, a path that cannot be written or that would replace an input."""
        from recmem_bayes.io.write import check_writable

        if self.plot and not plots:
            raise RecmemError("This result is only a table, so there is nothing for --plot to draw.")
        if self._style() and not self.plot:
            raise RecmemError(
                "--title, --xlabel, --ylabel, --label and --width are for the figure of --plot."
            )
        files = _files_among(inputs) if self.out or self.report or self.plot else []
        for path, allowed in (
            (self.out, endings),
            (self.report, [".html", ".htm"]),
            (self.plot, [".pdf", ".svg", ".png"]),
        ):
            if path:
                check_writable(path, allowed, files)

    def show(self, result: "Result", table: "pd.DataFrame | None" = None, drawn: object = None) -> None:
        """Print and write a result. `table` replaces its rows in files, and `drawn` it in pictures."""
        from recmem_bayes.io.write import json_text

        rows = result.to_frame() if table is None else table
        subject = result if drawn is None else drawn
        for path, writer, content, options in (
            (self.out, "write", result if table is None else table, {}),
            (self.report, "report", subject, {}),
            (self.plot, "save_plot", subject, self._style()),
        ):
            if path:
                getattr(rb, writer)(content, path, **options)
                tell(f"Wrote {path}.")
        print(json_text(rows) if self.json else result)


@Parameter(name="*", group=Group("Design", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Trials:
    """A design.

    Attributes:
        signal: Old trials at each bias level, as in 50,50,50; with --ratings, one number. Or named
            classes that share the lures, as in strong=50,weak=50.
        noise: New trials at each bias level; with --ratings, one number.
        ratings: The number of points on the rating scale.
        trials: For a tree model, the trials in each of its trees.
        like: Take the commonest design in this data file.
    """

    signal: str | None = None
    noise: str | None = None
    ratings: int | None = None
    trials: str | None = None
    like: Path | None = None

    def design(self, models: Sequence["rb.Model"] | None, reading: ReadOptions = READING) -> "rb.Design":
        """The design that the options describe."""
        if sum(map(bool, (self.signal or self.noise or self.ratings, self.trials, self.like))) != 1:
            raise RecmemError(
                "Give the design in one way: --signal and --noise, or --trials, or --like FILE."
            )
        if self.like:
            return commonest_design(load(self.like, reading, models))
        if self.trials:
            if not models or not models[0].trees:
                raise RecmemError("--trials is for tree models. Give --signal and --noise.")
            return rb.Design(models[0].trees[0], tuple(listed("--trials", self.trials, int)))
        if not (self.signal and self.noise):
            raise RecmemError("Give both --signal and --noise.")
        noise = listed("--noise", self.noise, int)
        if self.ratings is None and "=" not in self.signal:
            return rb.Design.binary(listed("--signal", self.signal, int), noise)
        pairs = [part.rpartition("=") for part in self.signal.split(",")]
        classes = {name.strip(): listed("--signal", count, int)[0] for name, _, count in pairs}
        if len(noise) > 1 or len(classes) < len(pairs) or ("" in classes and len(pairs) > 1):
            raise RecmemError(
                "With ratings or classes, --noise is one number, and --signal is one or names each class."
            )
        return rb.Design.ratings(2 if self.ratings is None else self.ratings, classes, noise[0])


RUN, OUTPUT, TRIALS = Run(), Output(), Trials()


def commonest_design(data: "rb.Data") -> "rb.Design":
    """The design that most people have."""
    designs = data.designs()
    return max(designs, key=lambda design: len(designs[design]))


def listed(option: str, text: str, kind: Callable[[str], T]) -> list[T]:
    """Values with commas between them."""
    try:
        return [kind(part) for part in text.split(",")]
    except ValueError as error:
        what = "whole numbers" if kind is int else "numbers"
        raise RecmemError(f"{option} takes {what} with commas between them, not {text!r}.") from error


def words(texts: Sequence[str]) -> list[str]:
    """Names, given one at a time or with commas. A comma inside brackets belongs to its name."""
    return [part.strip() for text in texts for part in re.split(r",(?![^(\[]*[)\]])", text) if part.strip()]


def models_of(names: Sequence[str], restrict: Sequence[str], count: int | None = None) -> list["rb.Model"]:
    """The named models under the restrictions. `count` is how many there must be."""
    found = [rb.get_model(name) for name in words(names)]
    if count is not None and len(found) != count:
        wanted = "one model, as in --model uvsdt" if count == 1 else "two models, as in --models evsdt,dpsdt"
        raise RecmemError(f"Name {wanted}. `recmem models` lists them.")
    if restrict and not found:
        raise RecmemError("--restrict needs --models.")
    for restriction in restrict:
        found = [rb.get_model(model, restriction) for model in found]
    return found


def load(
    files: Path | Sequence[Path], reading: ReadOptions, models: Sequence["rb.Model"] | None = None
) -> "rb.Data":
    """The data in these files. A tree model says what they count, unless its task has a reader."""
    options = {
        name: ",".join(value) if isinstance(value, tuple) and value and name not in RULES else value
        for name, value in vars(reading).items()
    }
    of_trees = (model for model in models or () if model.trees and not model.default_for)
    options["trees"] = reading.trees or next(of_trees, None)
    return rb.read(files, **options)


def _files_among(inputs: Sequence[object]) -> list[Path]:
    """The files that a command reads, given its paths, folders, patterns and lists of them."""
    from recmem_bayes.io.opening.sources import data_files

    files: list[Path] = []
    for entry in (entry for each in inputs for entry in (each if isinstance(each, list) else [each])):
        if isinstance(entry, Path):
            files += data_files([entry])[0]
        elif entry:
            files.append(Path(str(entry)))
    return files
