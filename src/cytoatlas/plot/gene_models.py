"""A gene's data with its fitted curve, surface or group means."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from cytoatlas.arrays import Floats, Ints
from cytoatlas.errors import InputError, check_choice, check_kind
from cytoatlas.genemodels.result import GeneModels
from cytoatlas.genemodels.surfaces import Surface, spatial_columns, typical
from cytoatlas.plot.chart import figure_of, name_ticks, new_chart
from cytoatlas.plot.colors import BLUE, GREY, ORANGE
from cytoatlas.plot.text import LABEL, shortened

_COLORS = (ORANGE, BLUE, "#009e73", "#cc79a7", "#d5c32c", "#8f6bff")
_MOST_POINTS = 5000
_CURVE_STEPS = 120


def gene_model(models: GeneModels, gene: str | int, along: str | None = None) -> Figure:
    """Draw a gene's values and its fit along one covariate, or over its smooth's surface.

    Parameters
    ----------
    along
        A column of the mean's formula. By default that of its first smooth, or its first.
    """
    check_kind("models", models, GeneModels, "fit_gene_models")
    name = models.genes[models.fitted_gene(gene)[0]]
    title = f"{name}: {models.family}, {models.formulas['mean']}"
    axes = new_chart(shortened(title, 160) + " (simulated data)" * models.source.simulated, 120, 90)
    draw_gene_model(axes, models, gene, along)
    return figure_of(axes)


def views_of(models: GeneModels) -> list[str]:
    """List the columns that a gene can be drawn along, the most telling first."""
    formula = models.model.predictors["mean"].formula
    variables = [smooth.variables[0] for smooth in formula.smooths]
    variables += [variable for term in formula.terms for variable in term]
    return list(dict.fromkeys(name for variable in variables for name in variable.columns))


def draw_gene_model(
    axes: Axes,
    models: GeneModels,
    gene: str | int,
    along: str | None = None,
    surface: Surface | None = None,
) -> None:
    """Draw on given axes. Other covariates are held at their typical values."""
    position, views = int(models.fitted_gene(gene)[0]), views_of(models)
    if not views:
        raise InputError("The mean's formula has no column to draw along.")
    check_choice("along", along := along or views[0], views)
    model, values = models.model, models.responses.values(np.array([position]))[0]
    usual = model.predictors["mean"].offset(typical(model.covariates, 1)) - model.offset
    if model.family.base != "binomial":
        values = values * np.exp(usual) if model.family.counts else values + usual
    label = "log(1 + count)" if models.responses.log1p else "count" if model.family.counts else ""
    label = (label or "value") + " at the median offset" * bool(usual.any())

    if along in spatial_columns(models):
        _draw_surface(axes, models, values, surface or models.surface(gene), label)
        return
    if along in model.predictors["mean"].levels:
        _draw_groups(axes, models, gene, values, along)
    else:
        _draw_curves(axes, models, gene, values, along)
    axes.set_xlabel(shortened(along, 60), parse_math=False)
    axes.set_ylabel(label)
    low, high = values.min(), values.max()
    if model.family.counts:
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.yaxis.set_major_formatter("{x:g}")
        axes.set_ylim(-0.1, 1.5 * high)
    else:
        axes.set_ylim(low - (high - low) / 20, high + (high - low) / 20)
    axes.spines[["top", "right"]].set_visible(False)


def _draw_groups(
    axes: Axes, models: GeneModels, gene: str | int, values: Floats, along: str
) -> None:
    table, levels = models.model.covariates, models.model.predictors["mean"].levels[along]
    codes = pd.Categorical(table[along]).codes
    shown = _some_of(np.arange(len(table)))
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(shown))
    axes.scatter(codes[shown] + jitter, values[shown], 4, GREY, alpha=0.35, linewidths=0)
    groups = [_typical_of(models, np.flatnonzero(codes == code), 1) for code in range(len(levels))]
    mean, lower, upper = _band(models, gene, pd.concat(groups))
    bounded = np.flatnonzero(upper < mean + 100 * np.ptp(values))  # not so in a group of zeros
    axes.vlines(bounded, lower[bounded], upper[bounded], ORANGE)
    axes.plot(mean, "o", color=ORANGE, markersize=4)
    name_ticks(axes.xaxis, levels, 14)
    axes.tick_params("x", rotation=90 * (sum(map(len, levels)) > 30))


def _draw_curves(
    axes: Axes, models: GeneModels, gene: str | int, values: Floats, along: str
) -> None:
    table, predictor = models.model.covariates, models.model.predictors["mean"]
    smooths = [s for s in predictor.formula.smooths if along in s.variables[0].columns]
    by = next((smooth.by.columns[0] for smooth in smooths if smooth.by), None)
    groups: dict[str, Ints] = {"": np.arange(len(table))}
    if by is not None and table[by].nunique() <= 4 * len(_COLORS):
        found = table.groupby(by, observed=True).indices.items()
        groups = {f"{by} = {key}": np.asarray(cells) for key, cells in found}
    x = table[along].to_numpy()
    groups = {name: cells for name, cells in groups.items() if np.ptp(x[cells])} or groups
    for number, (name, cells) in enumerate(groups.items()):
        color, shown = _COLORS[number % len(_COLORS)], _some_of(cells)
        dots = color if len(groups) > 1 else GREY
        axes.scatter(x[shown], values[shown], 4, dots, alpha=0.35, linewidths=0)
        new = _typical_of(models, cells, _CURVE_STEPS)
        new[along] = grid = np.linspace(x[cells].min(), x[cells].max(), _CURVE_STEPS)
        mean, lower, upper = _band(models, gene, new)
        axes.fill_between(grid, lower, upper, color=color, alpha=0.3, linewidth=0)
        axes.plot(grid, mean, color=color, label=" " + shortened(name, 24).replace("$", r"\$"))
    if 1 < len(groups) <= len(_COLORS):
        axes.legend(frameon=False, fontsize=LABEL)


def _draw_surface(
    axes: Axes, models: GeneModels, values: Floats, surface: Surface, label: str
) -> None:
    """Put the cells on the left and the surface on the right. In 3D, each shows its largest."""
    image = np.fmax.reduce(surface.values, axis=2) if surface.values.ndim == 3 else surface.values
    (left, top), step = surface.origin[:2], surface.step[:2]
    width, height = np.multiply(image.shape, step)
    style: dict[str, Any] = {"cmap": "inferno", "rasterized": True}
    power = 0.5 if models.model.family.counts else 1
    style["norm"] = PowerNorm(power, min(float(np.nanmin(image)), 0), float(np.nanmax(image)))
    order = _some_of(np.arange(len(values)))
    order = order[np.argsort(values[order], kind="stable")]
    x, y = models.model.covariates[list(surface.columns[:2])].to_numpy()[order].T
    size = np.clip(9000 / len(order), 2, 30) * axes.bbox.width / axes.figure.dpi / 3
    axes.scatter(x, y, size, values[order], linewidths=0, **style)
    left, top = left - step[0] / 2, top - step[1] / 2
    box = left + 1.05 * width, left + 2.05 * width, top + height, top
    shown = axes.imshow(image.T, extent=box, interpolation="nearest", **style)
    axes.set(xlim=(left - 0.02 * width, box[1]), ylim=(top + 1.02 * height, top - 0.02 * height))
    axes.set_xticks([left + width / 2, left + 1.55 * width], ["data", "fitted"])
    axes.set_yticks([])
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    depth = "".join(f", largest along {name}" for name in surface.columns[2:])
    sides = f"{surface.columns[0]} across, {surface.columns[1]} down{depth}"
    axes.set_xlabel(shortened(sides, 60), parse_math=False)
    bar = figure_of(axes).colorbar(shown, ax=axes, shrink=0.6, aspect=15)
    bar.set_label(label, size=LABEL)
    bar.ax.tick_params(labelsize=LABEL)


def _typical_of(models: GeneModels, cells: Ints, rows: int) -> pd.DataFrame:
    """Take a group's own typical values, so that the fit lies among its cells, at one offset."""
    table, fitted = models.model.covariates, models.model.columns
    return typical(table[fitted].iloc[cells], rows).join(typical(table.drop(columns=fitted), rows))


def _band(models: GeneModels, gene: str | int, new: pd.DataFrame) -> list[Floats]:
    """Return the expected value and the ends of its 95% interval."""
    fit, kept = models.predict(new, gene), np.ones(len(new))
    if models.model.family.inflated:
        kept -= models.predict(new, gene, parameter="zero").mean.to_numpy()[:, 0]
    return [
        (kept * part.to_numpy()[:, 0]).clip(max=1e30) for part in (fit.mean, fit.lower, fit.upper)
    ]


def _some_of(cells: Ints) -> Ints:
    return np.random.default_rng(0).permutation(cells)[:_MOST_POINTS]
