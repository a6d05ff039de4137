"""Meta-d′ against d′."""

import numpy as np
from matplotlib.axes import Axes

from recmem_bayes.present.choice import expect
from recmem_bayes.present.style import GREY, Key, axes, label, legend, look
from recmem_bayes.studies.meta_d import MetaD


def plot_meta_d(result: MetaD, *, ax: Axes | None = None) -> Axes:
    """Each person's meta-d′ against their d′. On the diagonal, confidence uses all that the decision used."""
    table = expect(result, MetaD, "meta_d").to_frame()
    shown = table.dropna(subset=["d_prime", "meta_d"])
    ax, key = axes(ax, 4.4, 4.4), Key()
    groups = shown.groupby("condition", sort=False) if "condition" in shown else [("", shown)]
    for index, (condition, own) in enumerate(groups):
        (points,) = ax.plot(own["d_prime"], own["meta_d"], markersize=5, **look(index).points())
        key += [(points, str(condition))] * bool(condition)
    values = shown[["d_prime", "meta_d"]].to_numpy(dtype=float)
    limits = np.min(values, initial=0) - 0.2, np.max(values, initial=1) + 0.2
    key.append((ax.plot(limits, limits, color=GREY, linewidth=0.6, zorder=1)[0], "M-ratio of 1"))
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    lost = len(table) - len(shown)
    label(ax, f"{lost:,} without an estimate not shown" * bool(lost), "d′", "Meta-d′")
    legend(ax, key, "upper left")
    return ax
