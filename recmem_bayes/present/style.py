"""What all plots share: figures that need no display, marks that survive greyscale, and literal text."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import Container
from matplotlib.figure import Figure
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from recmem_bayes.base.errors import RecmemError

INK, GREY, PALE = "#1a1a1a", "#767676", "#e4e4e4"
# Users' names are shown as typed, never read as TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
SMALL = 8.5
# Okabe and Ito's colours, less the yellow. Colour never carries a meaning alone.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_PATTERNS = (
    (5, 2),
    (1, 1.4),
    (6, 1.5, 1, 1.5),
    (11, 2),
    (4, 1.5, 1, 1.5, 1, 1.5),
    (2.5, 2.5),
    (1, 4),
    (9, 2, 3, 2),
)
_DASHES = ("-", *((0, pattern) for pattern in _PATTERNS), (0, (5, 6)))
_MARKERS = "os^DvPX<>ph*"
_LONGEST = 44
_UNDER_THE_LABEL = 0.4  # inches below the axes

Entry = tuple[Artist | tuple[Artist, ...] | Container, str]  # of a legend
Key = list[Entry]
Options = dict[str, Any]  # matplotlib's keyword arguments, whose types differ by name
MADE_OF = (
    "recmem_key"  # A legend keeps its artists and place under this name, to be set again at another size.
)


class Look(NamedTuple):
    """How one of several series is told from the others."""

    colour: str
    dashes: str | tuple[float, tuple[float, ...]]
    marker: str

    def line(self, **changes: object) -> Options:
        """Arguments for a line."""
        return {"color": self.colour, "linestyle": self.dashes, "linewidth": 1.6, **changes}

    def points(self, **changes: object) -> Options:
        """Arguments for points without a line."""
        edge = {"markeredgecolor": INK, "markeredgewidth": 0.5}
        return {"color": self.colour, "marker": self.marker, "linestyle": "none", **edge, **changes}


class Sheet(Figure):
    """A figure that pyplot does not know of, and that a notebook shows all the same."""

    def __init__(self, width: float, height: float) -> None:
        super().__init__(figsize=(width, height), layout="constrained")

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png")
        return picture.getvalue()


def look(index: int) -> Look:
    """The look of the series at this position."""
    return Look(*(options[index % len(options)] for options in (_COLOURS, _DASHES, _MARKERS)))  # type: ignore[arg-type]


def axes(ax: Axes | None, width: float = 5.6, height: float = 3.8) -> Axes:
    """`ax`, or else the axes of a new figure of this size in inches."""
    if ax is None:
        ax = Sheet(width, height).add_subplot()
    if not isinstance(ax, Axes):
        raise RecmemError(f"ax must be one matplotlib Axes, not a {type(ax).__name__}.")
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=9)
    return ax


def shown(name: object, longest: int = _LONGEST) -> str:
    """A user's name on one line, with the middle of a very long one left out."""
    text = "".join(letter if letter.isprintable() else " " for letter in str(name))
    return text if len(text) <= longest else f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"


def label(ax: Axes, title: str, x: str, y: str) -> None:
    """Name the plot and its axes."""
    ax.set_title(title, fontsize=10, **LITERAL)
    ax.set_xlabel(x, fontsize=10, **LITERAL)
    ax.set_ylabel(y, fontsize=10, **LITERAL)


def name_ticks(axis: Axis, places: ArrayLike, names: Sequence[str], **options: object) -> None:
    """Put these names along an axis."""
    axis.set_ticks(places, [shown(name) for name in names], **{"fontsize": SMALL, **LITERAL, **options})


def legend(
    ax: Axes, key: Sequence[Entry], place: str = "best", title: str = "", size: float = SMALL, room: float = 0
) -> None:
    """A legend of (artist, name) pairs.

    Args:
        place: One of matplotlib's; or outside the axes, "beside" or "below".
        room: The width in inches that a legend below the axes may take.
    """
    if not key:
        return
    names = [shown(name) for _, name in key]
    where: Options = {"loc": place, "edgecolor": "none", "framealpha": 0.85}
    if place == "beside":
        where = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "frameon": False}
    elif place == "below":
        # Each entry is its line, and letters of about 0.6 of their size.
        across = max(1, int(0.9 * room * 72 / size / (5 + 0.6 * max(map(len, names)))))
        under = ax.transAxes + ScaledTranslation(0, -_UNDER_THE_LABEL, ax.figure.dpi_scale_trans)
        where = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": under, "frameon": False}
        where |= {"ncols": across, "columnspacing": 1.0}
    # Names are set afterwards, since matplotlib drops one that begins with an underscore.
    artists = [artist for artist, _ in key]
    sizes = {"fontsize": size, "title_fontsize": size, "handlelength": 2.6}
    box = ax.legend(artists, ["name"] * len(key), title=title or None, alignment="left", **sizes, **where)
    for text, name in zip(box.get_texts(), names, strict=True):
        text.set(text=name, **LITERAL)
    setattr(box, MADE_OF, (artists, place))
