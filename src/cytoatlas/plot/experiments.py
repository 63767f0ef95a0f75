"""Charts of panel experiments. Each also draws on given axes, as the dock has it do."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cytoatlas.data.partition import Level
from cytoatlas.errors import check_kind
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.experiment import Experiment
from cytoatlas.experiments.lacking import Lacking
from cytoatlas.experiments.missing import MissingType
from cytoatlas.plot.chart import figure_of, name_ticks, new_chart
from cytoatlas.plot.colors import BLUE, GREY, ORANGE
from cytoatlas.plot.text import LABEL, part_label, shortened

_MOST_BARS = 20


def exchange(comparison: Comparison, *, axes: Axes | None = None) -> Figure:
    """Draw the types that gained and lost the most density."""
    check_kind("comparison", comparison, Comparison, "drop, ca.merge or ca.compare")
    change = comparison.types["change"]
    largest = change.abs().nlargest(_MOST_BARS if axes is None else 8)
    shown = 100 * change[change.index.isin(largest.index[largest > 0])]
    return draw_bars(shown, title_of(comparison), "change, in % of all density", axes)


def residual_change(
    comparison: Comparison, level: Level = "major", *, axes: Axes | None = None
) -> Figure:
    """Draw the rise in the mean residual, for the 20 regions where it changed most."""
    check_kind("comparison", comparison, Comparison, "drop, ca.merge or ca.compare")
    rise = _labelled(comparison.regions(level=level))["rise"]
    shown = rise.iloc[np.sort(np.argsort(-rise.abs().to_numpy())[:_MOST_BARS])]
    return draw_bars(shown, title_of(comparison), "rise in the mean residual", axes)


def map_agreement(comparison: Comparison, *, axes: Axes | None = None) -> Figure:
    """Draw each type's r between its two maps, by voxel and by region (Grange et al., Fig. 51)."""
    check_kind("comparison", comparison, Comparison, "drop, ca.merge or ca.compare")
    types = comparison.types.dropna(subset="r").sort_values("r")
    is_new, axes = axes is None, axes or new_chart(title_of(comparison), 150, 85)
    axes.plot(types["r"].to_numpy(), "o", color=ORANGE, markersize=3, label="by voxel")
    if "r_regions" in types:
        axes.plot(types["r_regions"].to_numpy(), "x", color=BLUE, markersize=4, label="by region")
    if is_new and len(types):
        name_ticks(axes.xaxis, list(types.index), 20)
        axes.tick_params("x", labelrotation=90)
    else:
        axes.set(xticks=[], xlabel=f"{len(types):,} types with a map in both fits")
    axes.set(ylabel="r, before with after", ylim=(None, 1.02))
    return _finished(axes, "lower right")


def phi_curve(missing: MissingType, *, axes: Axes | None = None) -> Figure:
    """Draw how the density in the region passes to the added type as phi grows."""
    check_kind("missing", missing, MissingType, "missing_type")
    axes, curve = axes or new_chart(title_of(missing), 120, 80), missing.curve
    name = shortened(missing.details["type"], 24).replace("$", r"\$")
    axes.plot(curve["type_inside"], "o-", color=BLUE, markersize=3, label=f"region: {name}")
    axes.plot(curve["added_inside"], "o-", color=ORANGE, markersize=3, label="region: added type")
    if curve["type_outside"].notna().any():
        axes.plot(curve["type_outside"], "--", color=GREY, label=f"elsewhere: {name}")
    if curve["added_inside"].max() > 5:  # or the type's own fall would not show
        axes.set_yscale("symlog", linthresh=1)
    axes.set(xlabel="phi", ylabel="sum / the type's original", ylim=(0, None))
    return _finished(axes, "best")


def lacking_regions(
    lacking: Lacking, level: Level = "major", *, axes: Axes | None = None
) -> Figure:
    """Draw the 20 regions where the fit is closest to chance."""
    check_kind("lacking", lacking, Lacking, "lacking")
    shown = _labelled(lacking.regions(level))["unexplained"].head(_MOST_BARS)
    unit = "residual / chance's residual (1 is chance)"
    return draw_bars(shown, title_of(lacking), unit, axes, start=1)


def draw_bars(
    values: "pd.Series[float]", title: str, unit: str, axes: Axes | None = None, start: float = 0
) -> Figure:
    """Draw named values as bars that rise from `start` in orange, or fall in blue."""
    axes = axes or new_chart(title, 120, 36 + 4 * len(values))
    colors = np.where(values > start, ORANGE, BLUE).tolist() or None
    axes.barh(range(len(values)), values - start, left=start, color=colors)
    axes.axvline(start, color=GREY, linewidth=0.8)
    name_ticks(axes.yaxis, list(values.index) or ["nothing changed"], 24)
    axes.set_ylim(max(len(values), 1) - 0.4, -0.6)
    axes.locator_params(axis="x", nbins=5)
    axes.set_xlabel(unit, loc="right")
    axes.spines[["top", "right"]].set_visible(False)
    return figure_of(axes)


def title_of(experiment: Experiment, subject: str = "") -> str:
    """Return a figure's title, which says so if the data are simulated."""
    title = shortened(experiment.title, 160) + f": {shortened(subject, 80)}" * bool(subject)
    return title + " (simulated data)" * experiment.simulated


def _labelled(regions: pd.DataFrame) -> pd.DataFrame:
    return regions.set_axis(list(map(part_label, regions.index, regions["name"])))


def _finished(axes: Axes, corner: str) -> Figure:
    axes.legend(loc=corner, frameon=False, fontsize=LABEL)  # type: ignore[call-overload]
    axes.spines[["top", "right"]].set_visible(False)
    return figure_of(axes)
