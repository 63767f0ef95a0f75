"""Draw one map in one panel of a plate."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Colormap, ListedColormap, Normalize
from numpy.typing import NDArray

from cytoatlas.arrays import Bools, Floats
from cytoatlas.plot.colors import DENSITY, NO_RESULT
from cytoatlas.plot.plate import Plate
from cytoatlas.plot.views import Extent


def density_colors(volume: Floats) -> ScalarMappable:
    """Return the colours from 0 to a map's maximum, or to 1 if it is empty."""
    return ScalarMappable(
        Normalize(0, float(np.fmax.reduce(volume, None, initial=0)) or 1), DENSITY
    )


def draw_image(
    axes: Axes, values: NDArray[Any], extent: Extent, colormap: Colormap, **style: Any
) -> None:
    """Draw pixels as they are, and leave the panel's limits alone."""
    style = {"interpolation": "nearest", "interpolation_stage": "rgba"} | style
    axes.imshow(values, colormap, extent=extent, aspect="auto", origin="upper", **style)


def draw_map(
    plate: Plate, axes: Axes, values: Floats, brain: Bools, extent: Extent, colors: ScalarMappable
) -> None:
    """Draw a 2D map, and mark where the brain has no result."""
    draw_image(axes, values, extent, colors.get_cmap(), norm=colors.norm)
    if (missing := brain & np.isnan(values)).any():
        draw_image(axes, np.where(missing, 1, np.nan), extent, ListedColormap([NO_RESULT]))
        plate.add_key("no result", NO_RESULT)
