"""Charts of the region table: one type's bars, and all types as a heat map."""

from typing import get_args

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.transforms import Bbox

from cytoatlas.data.annotation import Annotation
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.partition import Level
from cytoatlas.density.rankings import Measure
from cytoatlas.density.regions import region_table
from cytoatlas.density.result import Fit
from cytoatlas.errors import check_choice
from cytoatlas.plot.chart import figure_of, name_ticks, new_chart
from cytoatlas.plot.colors import BLUE, DENSITY, NO_RESULT, SIGNED
from cytoatlas.plot.text import (
    LABEL,
    SMALL,
    fit_of,
    part_label,
    shortened,
    title_for,
    type_name,
    type_title,
)
from cytoatlas.stability.assessment import Assessment

MEASURES: dict[Measure, str] = {
    "fraction": "fraction of the type's density",
    "mean": "mean density (arbitrary units)",
    "localization": "localization (share of Σ density²)",
    "correlation": "mean correlation (-1 to 1)",
}
MOST_ROWS = 300
_MOST_BARS = 20
_CELL_MM = 3.2
_LONGEST_MM = 3500  # PDF pages end at 5 m


def region_bars(
    fit: Fit | Assessment,
    cell_type: str | int,
    annotation: Annotation | None = None,
    *,
    level: Level = "major",
    by: Measure = "fraction",
    hemisphere: Hemisphere | None = None,
) -> Figure:
    """Draw a type's highest 20 regions. Shares stand beside the regions' shares of the volume."""
    result, fit = fit, fit_of(fit)
    check_choice("by", by, get_args(Measure))
    name = type_name(fit, cell_type)
    table = region_table(fit, annotation, level=level, types=[name], hemisphere=hemisphere)
    shown = table[table["fitted_voxels"] > 0].nlargest(_MOST_BARS, by)
    axes = new_chart(type_title(result, name), 120, 32 + 4 * len(shown))
    axes.barh(range(len(shown)), shown[by], color=BLUE)
    if by in ("fraction", "localization"):
        share = shown["volume_share"]
        axes.plot(share, range(len(shown)), "k|", markersize=7, label="share of the volume")
        figure_of(axes).legend(loc="outside lower right", frameon=False, fontsize=LABEL)
        axes.set_xlim(left=0)
    rows = shown[["name", "acronym"]].to_numpy()
    name_ticks(axes.yaxis, [f"{shortened(name, 27)} ({acronym})" for name, acronym in rows], 38)
    axes.set_ylim(max(len(shown), 1) - 0.4, -0.6)
    axes.set_xlabel(_unit(table, by), loc="right")
    axes.spines[["top", "right"]].set_visible(False)
    return figure_of(axes)


def heat_map(
    fit: Fit | Assessment,
    annotation: Annotation | None = None,
    *,
    level: Level = "major",
    by: Measure = "fraction",
    hemisphere: Hemisphere | None = None,
    axes: Axes | None = None,
) -> Figure:
    """Draw types against regions, with the types grouped by their highest region.

    A new figure grows until every name has room. On given axes, as many are named as fit. Of
    over 300 types, those with the most density are drawn.
    """
    fit = fit_of(fit)
    check_choice("by", by, get_args(Measure))
    table = region_table(fit, annotation, level=level, hemisphere=hemisphere)
    values = table[by].where(table["fitted_voxels"] > 0).to_numpy().reshape(len(fit.types), -1)
    known = np.nan_to_num(values, nan=-np.inf)
    highest = np.where(fit.voxel_counts > 0, known.argmax(axis=1), values.shape[1])
    order = np.lexsort((-known.max(axis=1), highest))
    title = "Types by region"
    if len(order) > MOST_ROWS:
        order = order[np.isin(order, np.argsort(-fit.density.sum(axis=0))[:MOST_ROWS])]
        title = f"The {MOST_ROWS} types with the most density, by region"
    if axes is None:
        cells = len(order), values.shape[1]
        height, width = np.minimum(np.multiply(cells, _CELL_MM), _LONGEST_MM)
        axes = new_chart(title_for(fit, title), max(width + 70, 130), height + 55)
    elif fit.simulated:
        axes.set_title("simulated data", size=LABEL)

    peak, signed = float(np.fmax.reduce(np.abs(values), None, initial=0)) or 1, by == "correlation"
    colormap = (SIGNED if signed else DENSITY).with_extremes(bad=NO_RESULT)
    image = axes.imshow(values[order], colormap, aspect="auto", interpolation="nearest")
    image.set_clim(-peak * signed, peak)
    parts = table.head(values.shape[1])
    name_ticks(axes.yaxis, [fit.panel.types[row] for row in order], 36)
    name_ticks(axes.xaxis, [*map(part_label, parts["acronym"], parts["name"])], 21, SMALL)
    axes.tick_params("x", labelrotation=90, top=True, labeltop=True)
    if len(order) <= 40:
        axes.tick_params("x", bottom=False, labelbottom=False)
    if np.isnan(values).any():
        axes.set_xlabel("blue: no result", size=LABEL)
    _add_color_bar(axes, _unit(table, by))
    return figure_of(axes)


def _add_color_bar(axes: Axes, unit: str) -> None:
    """Put a bar beside the top of the axes, at a size that does not grow with them."""
    figure = figure_of(axes)

    def beside(*_: object) -> Bbox:
        box, inch = axes.bbox, figure.dpi
        length = min(box.height, 2.5 * inch)
        pixels = Bbox.from_bounds(box.x1 + 0.08 * inch, box.y1 - length, 0.1 * inch, length)
        return pixels.transformed(figure.transFigure.inverted())

    bar_axes = axes.inset_axes((1, 0, 0.1, 1))
    bar_axes.set_axes_locator(beside)
    bar = figure.colorbar(axes.images[0], bar_axes)
    bar.set_label(unit, size=LABEL)
    bar.ax.tick_params(labelsize=LABEL)


def _unit(table: pd.DataFrame, by: Measure) -> str:
    side = table["hemisphere"].iloc[0]
    return MEASURES[by] + ("" if side.startswith("both") else f",\n{side}")
