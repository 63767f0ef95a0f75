"""A map's three maximum projections inside the brain's outline."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from cytoatlas.arrays import Floats
from cytoatlas.data.atlas import Atlas
from cytoatlas.density.result import UNITS, Fit
from cytoatlas.plot.shell import silhouette


class View(NamedTuple):
    """Which of the (ap, dv, lr) axes is looked along, runs down and runs across."""

    name: str
    along: int
    down: int
    across: int


VIEWS = (View("sagittal", 2, 1, 0), View("coronal", 0, 1, 2), View("horizontal", 1, 0, 2))
_ENDS = (("A", "P"), ("D", "V"), ("L", "R"))


def density(fit: Fit, cell_type: str | int) -> Figure:
    """Draw a type's maximum density from the side, from behind and from above."""
    volume, atlas = fit.volume(cell_type), fit.atlas
    sizes = np.multiply(atlas.grid.shape, atlas.grid.voxel_size)
    figure = Figure(figsize=(7.2, 2.9), dpi=200, layout="constrained")
    panels = figure.subplots(1, 3, width_ratios=[sizes[view.across] for view in VIEWS])
    for axes, view in zip(panels, VIEWS, strict=True):
        image = _draw_projection(axes, volume, atlas, view)
        image.set_clim(0, float(np.nanmax(volume)) or 1)
    panels[0].plot([0.3, 2.3], [sizes[1] / 1000] * 2, color="black", clip_on=False)
    panels[0].text(1.3, sizes[1] / 1000 + 0.25, "2 mm", ha="center", va="top", size=7)
    bar = figure.colorbar(image, ax=panels, shrink=0.75, aspect=25)
    bar.set_label(UNITS["density"], size=8)
    bar.ax.tick_params(labelsize=7)
    title = fit.types[fit.type_index(cell_type)] + " (simulated data)" * fit.simulated
    figure.suptitle(title, size=10, parse_math=False)
    return figure


def _draw_projection(axes: Axes, volume: Floats, atlas: Atlas, view: View) -> AxesImage:
    order = view.along, view.down, view.across
    flat = np.fmax.reduce(volume.transpose(order), axis=0)
    tall, wide = (atlas.grid.voxel_size[axis] / 1000 for axis in order[1:])
    extent = (0, flat.shape[1] * wide, flat.shape[0] * tall, 0)
    image = axes.imshow(flat, cmap="inferno_r", extent=extent, interpolation="nearest")
    x, y, heights = silhouette(atlas.mask.transpose(order).max(axis=0))
    axes.contour((x + 0.5) * wide, (y + 0.5) * tall, heights, [0.5], colors="0.3", linewidths=0.7)
    axes.set(xlim=extent[:2], ylim=extent[2:])
    axes.set_axis_off()
    (top, bottom), (left, right) = _ENDS[view.down], _ENDS[view.across]
    places = {top: (0.5, 1.03), bottom: (0.5, -0.03), left: (-0.03, 0.5), right: (1.03, 0.5)}
    for letter, place in places.items():
        axes.text(*place, letter, transform=axes.transAxes, ha="center", va="center", size=7)
    return image
