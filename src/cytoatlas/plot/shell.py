"""The brain's smooth surface and outlines, from its mask."""

import numpy as np
from scipy import ndimage
from skimage.measure import marching_cubes

from cytoatlas.arrays import Bools, Floats, Ints

_MARGIN = 3


def brain_shell(mask: Bools) -> tuple[Floats, Ints]:
    """Return a closed surface as vertices, in (ap, dv, lr) voxels, and triangles."""
    stride = max(1, max(mask.shape) // 100)  # a finer surface only slows the drawing
    smooth = _smoothed(mask[::stride, ::stride, ::stride], 1.0)
    vertices, faces, _, _ = marching_cubes(smooth, 0.5 * smooth.max())
    return (vertices - _MARGIN) * stride, faces


def silhouette(mask: Bools) -> tuple[Floats, Floats, Floats]:
    """Return x, y and heights whose contour at 0.5 outlines a 2D mask, in voxels."""
    smooth = _smoothed(mask, 0.8)
    y, x = (np.arange(size, dtype=np.float64) - _MARGIN for size in smooth.shape)
    return x, y, smooth


def _smoothed(mask: Bools, sigma: float) -> Floats:
    return ndimage.gaussian_filter(np.pad(mask, _MARGIN).astype(np.float32), sigma)
