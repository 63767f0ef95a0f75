"""Hovering names what is under the cursor, and a click selects it."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, TypeVar

import napari
import numpy as np
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QToolTip

from cytoatlas.gui.parts import as_tooltip
from cytoatlas.workspace.model import DOMINANT, Workspace
from cytoatlas.workspace.pointing import Index, brightest_on_ray, describe_place, describe_values

_CLICK_PIXELS = 4  # a press that moves further is a drag
Found = TypeVar("Found")


def on_click(
    viewer: napari.Viewer,
    event: Any,
    find: Callable[[], Found | None],
    select: Callable[[Found], object],
) -> Iterator[None]:
    """Select what a press finds, unless it turns into a drag or belongs to a layer's tool."""
    active, pressed_at = viewer.layers.selection.active, np.array(event.pos)
    if event.button != 1 or (active is not None and active.mode != "pan_zoom"):
        return
    found = find()
    yield
    while event.type == "mouse_move":
        if np.abs(event.pos - pressed_at).max() > _CLICK_PIXELS:
            return
        yield
    if found is not None:
        select(found)


class Pointer:
    """Mouse callbacks for one viewer. `layers` are the scene's, by role."""

    def __init__(self, workspace: Workspace, layers: Mapping[str, Any]) -> None:
        self._workspace, self._layers = workspace, layers
        self.lines: list[str] = []

    def hover(self, _viewer: napari.Viewer, event: Any) -> None:
        """Show a tooltip."""
        index, lines = self.voxel_under(event), []
        if index is not None:
            layer = self._layers.get("map")
            shown = None if layer is None else float(layer.data[index])
            lines = describe_place(self._workspace, index)
            lines += describe_values(self._workspace, index, shown)
        if lines or self.lines:
            QToolTip.showText(QCursor.pos(), as_tooltip(lines))
        self.lines = lines

    def click(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        """Open the voxel."""
        find = partial(self.voxel_under, event)
        yield from on_click(viewer, event, find, self._workspace.select_voxel)

    def voxel_under(self, event: Any) -> Index | None:
        """Return the brain's voxel at the cursor: in 3D, the brightest on the line of sight."""
        kinds = napari.layers.Image | napari.layers.Labels
        volumes = {role: each for role, each in self._layers.items() if isinstance(each, kinds)}
        atlas, layers = self._workspace.shown_atlas, list(volumes.values())
        if (
            atlas is None
            or not layers
            or any(each.data.shape != atlas.mask.shape for each in layers)
        ):
            return None
        layer, extra = layers[0], len(event.position) - 3
        if min(event.dims_displayed) < extra:
            return None
        if len(event.dims_displayed) == 2:
            index = tuple(np.rint(layer.world_to_data(event.position)).astype(int).tolist())
            return None if atlas.row_at(index) is None else index
        start, end = layer.get_ray_intersections(
            event.position, event.view_direction, event.dims_displayed
        )
        if start is None or end is None:
            return None
        shown = [
            (each.data > 0, 1) if role == DOMINANT else (each.data, each.contrast_limits[1])
            for role, each in volumes.items()
            if each.visible and role not in ("labels", "region")
        ]
        return brightest_on_ray(start, end, shown, atlas.mask)
