"""Projections of what an experiment changed, and of what a fit leaves unexplained."""

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from cytoatlas.arrays import Floats
from cytoatlas.density.result import UNITS
from cytoatlas.errors import check_kind
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.lacking import Lacking
from cytoatlas.plot.colors import DENSITY, SIGNED
from cytoatlas.plot.experiments import title_of
from cytoatlas.plot.maps import density_colors
from cytoatlas.plot.plate import Plate
from cytoatlas.plot.projections import project as project
from cytoatlas.plot.views import VIEWS, View


def difference(comparison: Comparison, cell_type: str | None = None) -> Figure:
    """Draw a type before, after, and their difference; by default the one that gained most."""
    check_kind("comparison", comparison, Comparison, "drop, ca.merge or ca.compare")
    name, atlas = cell_type or comparison.leading_type, comparison.before.atlas
    before, after = comparison.volumes(name)
    colors, change = density_colors(np.fmax(before, after)), after - before
    limit = float(np.fmax.reduce(np.abs(change), None, initial=0)) or 1
    signed = ScalarMappable(Normalize(-limit, limit), SIGNED)
    plate = Plate(title_of(comparison, name), atlas.grid, [v for v in VIEWS for _ in range(3)], 3)
    for row, view in enumerate(VIEWS):
        project(plate, 3 * row, before, atlas, view, colors)
        project(plate, 3 * row + 1, after, atlas, view, colors)
        project(plate, 3 * row + 2, _extreme(change, view), atlas, view, signed)
    summed = ", its group's sum" * (name in comparison.aligned.merged)
    plate.captions[:3] = f"before{summed}", "after", "after less before"
    plate.add_color_bar(colors, UNITS["density"])
    plate.add_color_bar(signed, "difference")
    plate.note = "Maximum projections; for the difference, the largest change of either sign."
    return plate.set_width()


def lacking_map(lacking: Lacking) -> Figure:
    """Draw how close the fit is to chance, averaged along each line of sight."""
    check_kind("lacking", lacking, Lacking, "lacking")
    volume, atlas = lacking.volume(), lacking.fit.atlas
    plate = Plate(title_of(lacking), atlas.grid, VIEWS, columns=3)
    means = [_mean(volume, view) for view in VIEWS]
    lowest = min(float(np.fmin.reduce(mean, None, initial=0.99)) for mean in means)
    colors = ScalarMappable(Normalize(lowest, 1), DENSITY)
    for panel, view in enumerate(VIEWS):
        project(plate, panel, means[panel], atlas, view, colors)
    plate.add_color_bar(colors, "residual / chance's residual")
    plate.note = "Mean projections. At 1 the panel fits no better than with shuffled gene names."
    return plate.set_width()


def _extreme(volume: Floats, view: View) -> Floats:
    high, low = (f.reduce(volume, view.along, keepdims=True) for f in (np.fmax, np.fmin))
    return np.where(high >= -low, high, low)


def _mean(volume: Floats, view: View) -> Floats:
    counts = (~np.isnan(volume)).sum(view.along, keepdims=True)
    return np.asarray(
        np.nansum(volume, view.along, keepdims=True) / np.where(counts, counts, np.nan)
    )
