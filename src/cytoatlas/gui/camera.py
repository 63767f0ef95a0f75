"""Standard views, centring, and the letters that mark the canvas's sides."""

from typing import Any

import napari
import numpy as np
from napari.components.overlays import TextOverlay

from cytoatlas.arrays import Bools, Floats
from cytoatlas.data.grid import Grid

# The direction of sight and the direction that is up, as (ap, dv, lr).
VIEWS = {
    "oblique": ((0.35, 0.5, 0.8), (0, -1, 0)),
    "dorsal": ((0, 1, 0), (-1, 0, 0)),
    "lateral": ((0, 0, 1), (0, -1, 0)),
    "front": ((1, 0, 0), (0, -1, 0)),
}
SIDES = ("middle_left", "middle_right", "top_center", "bottom_center")
_LETTERS = ("AP", "DV", "LR")


def look_from(viewer: napari.Viewer, view: str) -> None:
    """Turn the camera to one of `VIEWS`."""
    sight, up = VIEWS[view]
    viewer.scene.camera.set_view_direction(sight, up_direction=up)


def go_3d(viewer: napari.Viewer) -> None:
    """Turn to 3D while that is still cheap, ahead of the first layer."""
    viewer.dims.ndisplay = 3
    viewer.dims.ndim = max(viewer.dims.ndim, 3)  # builds the sliders now, too


def frame_brain(viewer: napari.Viewer) -> None:
    """Show the brain from above its left front."""
    viewer.canvas.overlays.scale_bar.visible = True
    look_from(viewer, "oblique")
    viewer.fit_to_view()
    viewer.scene.camera.zoom *= 1.15  # a brain does not fill the corners of its box


def screen_axes(viewer: napari.Viewer) -> tuple[Floats, Floats]:
    """Return the (ap, dv, lr) directions that point right and up on the canvas."""
    camera, axes = viewer.scene.camera, np.eye(viewer.dims.ndim)[list(viewer.dims.displayed), -3:]
    if viewer.dims.ndisplay == 2:
        _, vertical, horizontal = map(str, camera.orientation)
        return axes[1] * (1 if horizontal == "right" else -1), axes[0] * (
            1 if vertical == "up" else -1
        )
    right = np.cross(camera.view_direction, camera.up_direction)
    return right @ axes * (
        1 if str(camera.handedness) == "right" else -1
    ), camera.up_direction @ axes


def add_side_mark(side: str, viewer: napari.Viewer) -> None:
    """Put a letter at one of the canvas's `SIDES`."""
    viewer.canvas.overlays[f"cytoatlas_{side}"] = TextOverlay(
        visible=True, position=side, box=False
    )
    update_side_marks(viewer)


def side_marks(viewer: napari.Viewer) -> dict[str, Any]:
    """Return the letters' overlays by side."""
    overlays = viewer.canvas.overlays
    return {
        side: overlays[f"cytoatlas_{side}"] for side in SIDES if f"cytoatlas_{side}" in overlays
    }


def update_side_marks(viewer: napari.Viewer) -> None:
    """Name the direction that each side is nearest to."""
    if viewer.dims.ndim < 3:
        return
    right, up = screen_axes(viewer)
    directions = dict(zip(SIDES, (-right, right, up, -up), strict=True))
    for side, overlay in side_marks(viewer).items():
        axis = int(np.abs(directions[side]).argmax())
        overlay.text = _LETTERS[axis][int(directions[side][axis] > 0)]


def centre_on(viewer: napari.Viewer, mask: Bools, grid: Grid) -> None:
    """Centre the camera on some voxels, and put the slices through the one nearest their middle."""
    places = np.argwhere(mask) * np.divide(grid.voxel_size, 1000)
    if not len(places):
        return
    middle, first = places.mean(axis=0), viewer.dims.ndim - 3
    nearest = places[np.linalg.norm(places - middle, axis=1).argmin()]
    viewer.dims.set_point(range(first, first + 3), nearest)
    viewer.scene.camera.center = [middle[axis - first] for axis in viewer.dims.displayed]


def fill_canvas(viewer: napari.Viewer, mask: Bools, grid: Grid, size: tuple[float, float]) -> None:
    """Frame the brain on a 3D canvas of (width, height), leaving room for the overlays."""
    places = np.argwhere(mask) * np.divide(grid.voxel_size, 1000)
    axes, camera = np.array(screen_axes(viewer)), viewer.scene.camera
    middle = (places.min(axis=0) + places.max(axis=0)) / 2
    flat = (places - middle) @ axes.T
    camera.center = middle + (flat.min(axis=0) + flat.max(axis=0)) / 2 @ axes
    camera.zoom = float((np.multiply(size, 0.68) / (np.ptp(flat, axis=0) + 0.4)).min())
