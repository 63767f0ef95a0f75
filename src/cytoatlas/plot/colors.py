"""The figures' colours. Warm is density, green is probability, and blue is no result."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import Colormap, LinearSegmentedColormap, ListedColormap

BLUE, ORANGE, GREY = "#3d9bd6", "#e08214", "#8c8c8c"
NO_RESULT = "#a9cbe8"
_ZERO = "#fbfaf6"


def _from_faint(name: str) -> Colormap:
    colors = colormaps[name](np.linspace(0.07, 1, 15))
    return LinearSegmentedColormap.from_list(f"faint {name}", [_ZERO, *colors])


def see_through(colormap: Colormap) -> Colormap:
    """Return a colour map that looks the same on white, but whose faint end is transparent."""
    colors = colormap(np.arange(colormap.N))[:, :3]
    alpha = np.maximum(1 - colors.min(axis=1), np.linspace(0, 3, colormap.N).clip(max=1))[:, None]
    return ListedColormap(np.hstack([1 - (1 - colors) / alpha, alpha]).clip(0, 1))


DENSITY, PROBABILITY = _from_faint("magma_r"), _from_faint("YlGn")
SIGNED = LinearSegmentedColormap.from_list(
    "signed", ["#00441b", "#5aae61", _ZERO, "#9970ab", "#40004b"]
)
TEMPLATE = LinearSegmentedColormap.from_list("template", ["white", "0.68"])
