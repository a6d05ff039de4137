"""Saving any result as a report, or as its main figure."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from recmem_bayes.base.errors import RecmemError, whole_number
from recmem_bayes.base.files import PathLike, replacing
from recmem_bayes.base.result import Result
from recmem_bayes.bayes.results import is_posterior
from recmem_bayes.core.data import Data
from recmem_bayes.engine.fit import Fit
from recmem_bayes.io.write import check_writable
from recmem_bayes.present.files import figure_bytes
from recmem_bayes.present.metacognition import plot_meta_d
from recmem_bayes.present.pages import page
from recmem_bayes.present.restyle import restyle
from recmem_bayes.present.scores import plot_flexibility, plot_penalties, plot_verdict
from recmem_bayes.present.simulations import plot_mimicry, plot_plan, plot_power, plot_recovery
from recmem_bayes.present.tasks import plot_task
from recmem_bayes.studies.comparison import Comparison
from recmem_bayes.studies.complexity import Complexity
from recmem_bayes.studies.describe import Description
from recmem_bayes.studies.meta_d import MetaD
from recmem_bayes.studies.mimicry import Mimicry
from recmem_bayes.studies.planning.result import Plan
from recmem_bayes.studies.power import Power
from recmem_bayes.studies.recover import Recovery

REPORT_ENDINGS = (".html", ".htm")
PLOT_ENDINGS = (".pdf", ".svg", ".png")
_MAIN_PLOTS: dict[type, Callable[[Any], Axes]] = {
    Data: plot_task,
    Description: lambda result: plot_task(result.data),
    Fit: plot_task,
    Comparison: lambda result: (
        plot_verdict(result) if result.verdict().people > 1 else plot_flexibility(result)
    ),
    Complexity: plot_penalties,
    Recovery: plot_recovery,
    Plan: plot_plan,
    Power: plot_power,
    Mimicry: plot_mimicry,
    MetaD: plot_meta_d,
}


def report(result: object, path: PathLike) -> None:
    """Write one self-contained HTML page on any result, or on a posterior, whole or not at all."""
    check_writable(_path(path), REPORT_ENDINGS)
    with matplotlib.style.context("default"):
        if isinstance(result, Result):
            content = page(result)
        elif is_posterior(result):
            from recmem_bayes.present.posterior_page import posterior_page  # loads PyMC

            content = posterior_page(result)
        else:
            raise RecmemError(f"A report needs a result or a posterior, not a {type(result).__name__}.")
    with replacing(path) as scratch:
        scratch.write_text(content.html(), encoding="utf-8", errors="replace")


def save_plot(result: Any, path: PathLike, *, dpi: int = 300, **style: Any) -> None:
    """Write a result's main figure as PDF, SVG or PNG, by the file's ending, whole or not at all.

    Args:
        result: A result or a posterior; or the axes that a plot function returned, or a figure.
        dpi: A PNG's dots per inch.
        **style: Your own `title`, `xlabel`, `ylabel`, `labels`, `width` or `height`: see `restyle`.
    """
    check_writable(_path(path), PLOT_ENDINGS)
    dpi = whole_number("dpi", dpi, 30, 1200)
    drawn = result if isinstance(result, Axes | Figure) else _main_plot(result)
    drawn = restyle(drawn, **style) if isinstance(drawn, Axes) else restyle(drawn.figure, **style)
    with replacing(path) as scratch:
        scratch.write_bytes(figure_bytes(drawn.figure.figure, Path(path).suffix[1:].lower(), dpi))


def _main_plot(result: Any) -> Axes:
    if is_posterior(result):
        from recmem_bayes.present import posterior  # loads PyMC

        if posterior.is_hierarchical(result) and posterior.data_of(result).layout.is_roc:
            return posterior.plot_population_roc(result)
        return posterior.plot_predictive(result)
    if type(result) not in _MAIN_PLOTS:
        raise RecmemError(f"There is no plot of a {type(result).__name__}; a report shows its tables.")
    return _MAIN_PLOTS[type(result)](result)


def _path(path: object) -> PathLike:
    if not isinstance(path, str | os.PathLike):
        raise RecmemError(f"Expected the name of a file to write, not a {type(path).__name__}.")
    return path
