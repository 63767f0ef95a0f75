"""The types' correlation as a clustered heat map, and the genes that tell a pair apart."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.panel import type_position
from cytoatlas.errors import check_kind
from cytoatlas.experiments.lookalikes import THRESHOLD, LookAlikes
from cytoatlas.plot.chart import figure_of, name_ticks, new_chart
from cytoatlas.plot.colors import ORANGE, SIGNED
from cytoatlas.plot.experiments import draw_bars
from cytoatlas.plot.text import LABEL, SMALL, shortened

_MOST_CELLS = 500  # a side; more types are averaged in blocks
_MOST_NAMED, _MOST_OUTLINED = 150, 300
_BESIDE = 6


def look_alikes(
    alike: LookAlikes,
    threshold: float = THRESHOLD,
    *,
    around: Sequence[str] = (),
    axes: Axes | None = None,
) -> Figure:
    """Draw the types against each other, with an outline around each group at a threshold.

    Parameters
    ----------
    around
        Draw only these types, and their neighbours in the map.
    """
    check_kind("alike", alike, LookAlikes, "look_alikes")
    places, runs = _places(alike, around), alike.runs(threshold)
    shown, count, is_new = alike.order[places], len(places), axes is None
    if axes is None:
        side = 60 + 2.6 * count if count <= _MOST_NAMED else 170
        title = f"Look-alikes, outlined at {threshold:g}" + " (simulated data)" * alike.simulated
        axes = new_chart(title, max(side, 90) + 20, max(side, 90))
    values, edges = _in_blocks(alike.correlation, shown), (-0.5, count - 0.5, count - 0.5, -0.5)
    image = axes.imshow(values, SIGNED, extent=edges, aspect="auto", interpolation="nearest")
    image.set_clim(-1, 1)
    ends = places.searchsorted([(run.start, run.stop) for run in runs]).reshape(-1, 2) - 0.5
    largest = ends[np.argsort(ends[:, 0] - ends[:, 1], kind="stable")[:_MOST_OUTLINED]]
    boxes = [[(a, a), (a, b), (b, b), (b, a)] for a, b in largest if b - a > max(1, count / 250)]
    axes.add_collection(PolyCollection(boxes, facecolor="none", edgecolor=ORANGE, linewidth=1))

    names = [alike.types[row] for row in shown]
    name_ticks(axes.yaxis, names, 30 if is_new else 16, SMALL if is_new else LABEL + 1)
    if is_new and count <= _MOST_NAMED:
        name_ticks(axes.xaxis, names, 30, SMALL)
        axes.tick_params("x", labelrotation=90)
    else:
        axes.set_xticks([])
        note = f"{count:,} of {len(alike.types):,} types" if around else f"{count:,} types"
        axes.set_xlabel(note + ", averaged in blocks" * (len(values) < count))
    bar = figure_of(axes).colorbar(
        image, ax=axes, ticks=[-1, 0, 1], shrink=0.6, aspect=25, pad=0.02
    )
    bar.set_label("correlation of centred profiles" * is_new, size=LABEL)
    bar.ax.tick_params(labelsize=LABEL)
    return figure_of(axes)


def telling_genes(alike: LookAlikes, first: str | int, second: str | int) -> Figure:
    """Draw the 20 genes that most tell two types apart."""
    check_kind("alike", alike, LookAlikes, "look_alikes")
    genes = alike.telling_genes(first, second)["difference"].head(20).sort_values(ascending=False)
    one, other = (
        shortened(alike.types[type_position(t, alike.types)], 40) for t in (first, second)
    )
    title = f"{one} less {other}" + " (simulated data)" * alike.simulated
    return draw_bars(genes, title, "difference of the profiles, as they are fitted")


def _places(alike: LookAlikes, around: Sequence[str]) -> Ints:
    count = len(alike.types)
    if not len(around):
        return np.arange(count)
    own = np.argsort(alike.order)[[type_position(name, alike.types) for name in around]]
    return np.unique((own[:, None] + np.arange(-_BESIDE, _BESIDE + 1)).clip(0, count - 1))


def _in_blocks(correlation: Floats, shown: Ints) -> Floats:
    """Put rows and columns in order, averaging as many as it takes to fit the picture."""
    if len(shown) <= _MOST_CELLS:
        return np.asarray(correlation[np.ix_(shown, shown)])
    blocks = np.array_split(shown, _MOST_CELLS)
    rows = np.array([correlation[block].mean(axis=0) for block in blocks]).T
    return np.array([rows[block].mean(axis=0) for block in blocks])
