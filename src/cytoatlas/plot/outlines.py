"""Smooth outlines of a 2D mask, or of the regions in a section of labels."""

from functools import lru_cache
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from numpy.typing import NDArray
from scipy import ndimage
from skimage.measure import find_contours

from cytoatlas.arrays import Bools, Floats
from cytoatlas.plot.shell import silhouette
from cytoatlas.plot.views import Extent


def outline(labels: NDArray[Any], extent: Extent) -> Path:
    """Trace each label other than 0, in the units of `extent`."""
    return _trace(labels.tobytes(), labels.dtype, labels.shape, extent)


@lru_cache(maxsize=32)  # every type's figure cuts the same sections
def _trace(content: bytes, dtype: np.dtype[Any], shape: tuple[int, ...], extent: Extent) -> Path:
    labels = np.frombuffer(content, dtype).reshape(shape)
    numbers = np.unique(labels, return_inverse=True)[1].reshape(labels.shape) + 1
    numbers[labels == 0] = 0
    left, right, bottom, top = extent
    pixel = np.divide((right - left, bottom - top), labels.shape[::-1])
    loops = [
        Path((loop + np.array([box[1].start, box[0].start]) + 0.5) * pixel + (left, top))
        for number, box in enumerate(ndimage.find_objects(numbers), 1)
        if box is not None
        for loop in _loops(numbers[box] == number)
    ]
    return Path.make_compound_path(*loops)


def draw_outline(
    axes: Axes, path: Path, width: float = 0.6, color: str = "0.25", style: str = "-"
) -> None:
    """Draw what `outline` traced."""
    patch = PathPatch(
        path, fill=False, edgecolor=color, linewidth=width, linestyle=style, joinstyle="round"
    )
    axes.add_artist(patch)


def _loops(mask: Bools) -> list[Floats]:
    x, y, heights = silhouette(mask)
    return [loop[:, ::-1] + (x[0], y[0]) for loop in find_contours(heights, 0.5)]
