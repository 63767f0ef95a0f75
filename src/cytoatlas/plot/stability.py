"""Plots of the stability tests. Each draws on given axes, or else makes a figure."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cytoatlas.density.result import Fit
from cytoatlas.plot.chart import figure_of, new_chart
from cytoatlas.plot.colors import BLUE, GREY, ORANGE
from cytoatlas.plot.text import shortened, title_for
from cytoatlas.stability.bound import ErrorBound
from cytoatlas.stability.chance import Chance
from cytoatlas.stability.noise import MixingNoise
from cytoatlas.stability.overlaps import Overlaps
from cytoatlas.stability.subsampling import Subsampling

_MOST_REGIONS = 14


def overlaps(result: Overlaps, cell_type: str, *, axes: Axes | None = None) -> Figure:
    """Draw the histogram and the CDF of a type's overlaps."""
    axes = _prepare(axes, result.fit, cell_type)
    column, edges = result.fit.type_index(cell_type), np.linspace(0, 1, 21)
    values = result.overlaps[:, column]
    axes.stairs(
        np.histogram(values, edges)[0] / len(values),
        edges,
        fill=True,
        color=BLUE,
        label="histogram",
    )
    steps = np.concatenate([[0], np.sort(values), [1]])
    axes.step(steps, result.cdf(steps)[:, column], where="post", color=ORANGE, label="CDF")
    support = result.fit.voxel_counts[column] / result.fit.fitted.sum()
    axes.axvline(support, color=GREY, linestyle=":", label="by chance")
    axes.set(xlim=(0, 1), ylim=(0, 1.03), xlabel="overlap with the fit's support")
    axes.set_ylabel(f"share of {len(values):,} trials")
    return _finish(axes)


def overlap_against_support(
    result: Overlaps, cell_type: str | None = None, *, axes: Axes | None = None
) -> Figure:
    """Draw each type's mean overlap against the share of voxels in which it lies."""
    axes, table = _prepare(axes, result.fit, cell_type), result.table()
    _scatter_types(axes, table["support"], table["mean_overlap"], cell_type, "by chance")
    axes.set(xlabel="support (share of voxels)", ylabel="mean overlap")
    return _finish(axes)


def noise_against_subsampling(
    noise: MixingNoise,
    subsampled: Subsampling,
    cell_type: str | None = None,
    *,
    axes: Axes | None = None,
) -> Figure:
    """Draw each type's mean overlap under noise against that under sub-sampling."""
    axes = _prepare(axes, noise.fit, cell_type)
    means = (result.table()["mean_overlap"] for result in (subsampled, noise))
    _scatter_types(axes, next(means), next(means), cell_type, "equal")
    axes.set_xlabel(f"overlap with {subsampled.parameters['n_genes']:,} genes")
    axes.set_ylabel(f"overlap at sigma {noise.sigma:.2g}")
    return _finish(axes)


def localization(result: Overlaps, cell_type: str, *, axes: Axes | None = None) -> Figure:
    """Draw a type's localization by region, with its median and quartiles over trials."""
    axes, table = _prepare(axes, result.fit, cell_type), result.localization(cell_type)
    table = table.nlargest(_MOST_REGIONS, ["localization", "median"]).sort_index()
    places = np.arange(len(table))
    axes.bar(places, table["localization"], color=BLUE, label="fit")
    spread = table["median"] - table["lower_quartile"], table["upper_quartile"] - table["median"]
    style = {"color": ORANGE, "markersize": 3, "capsize": 2, "label": "trials' quartiles"}
    axes.errorbar(places, table["median"], np.array(spread), fmt="o", **style)  # type: ignore[arg-type]
    acronyms = [shortened(acronym, 8) for acronym in table["acronym"]]
    axes.set_xticks(places, acronyms, rotation=90, parse_math=False)
    axes.set(ylim=(0, 1.03), ylabel="localization")
    return _finish(axes)


def chance(result: Chance, *, axes: Axes | None = None) -> Figure:
    """Draw the panel's median residual against those with shuffled gene names."""
    axes = _prepare(axes, result.fit, None)
    axes.hist(result.median_residuals, 15, color=GREY, label="shuffled names")
    axes.axvline(result.median_residual, color=ORANGE, label="this panel")
    axes.set(xlabel="median residual (lower is better)", ylabel="shuffles")
    return _finish(axes)


def error_bound(bound: ErrorBound, cell_type: str, *, axes: Axes | None = None) -> Figure:
    """Draw the relative bound against sigma, over the voxels in which the type is alone."""
    axes, per_sigma = _prepare(axes, bound.fit, cell_type), bound.relative(cell_type, 1)
    per_sigma = per_sigma[~np.isnan(per_sigma)]
    axes.set(xlabel="sigma of the noise in the expression", ylabel="bound / density")
    if not per_sigma.size:
        why = "No bound: it is alone in no voxel,\nor kappa is 0."
        axes.text(0.5, 0.5, why, ha="center", va="center", transform=axes.transAxes)
        return _finish(axes)
    low, median, high = np.quantile(per_sigma, [0.05, 0.5, 0.95])
    sigmas = np.geomspace(0.01, 1000, 6) / median
    axes.fill_between(
        sigmas, low * sigmas, high * sigmas, color=BLUE, alpha=0.3, label="90% of voxels"
    )
    axes.loglog(sigmas, median * sigmas, color=BLUE, label="median")
    axes.axhline(1, color=GREY, linestyle=":", label="useless above")
    return _finish(axes)


def _scatter_types(
    axes: Axes, x: pd.Series, y: pd.Series, cell_type: str | None, diagonal: str
) -> None:
    axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", label=diagonal)
    axes.scatter(x, y, 12, color=BLUE, linewidths=0, label="types")
    if cell_type is not None:
        axes.scatter([x[cell_type]], [y[cell_type]], 36, color=ORANGE, label="this type")
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))


def _prepare(axes: Axes | None, fit: Fit, cell_type: str | None) -> Axes:
    if cell_type is not None:
        fit.type_index(cell_type)
    if axes is None:
        axes = new_chart(title_for(fit, cell_type or "All types"), 90, 74)
    axes.spines[["top", "right"]].set_visible(False)
    return axes


def _finish(axes: Axes) -> Figure:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(frameon=False, fontsize="small", handlelength=1.2)
    return figure_of(axes)
