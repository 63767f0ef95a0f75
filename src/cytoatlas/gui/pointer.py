"""Hovering names what is under the cursor, and a click selects it."""

from collections.abc import Callable, Iterator
from typing import Any

import napari
import numpy as np
from qtpy.QtGui import QCursor
from qtpy.QtWidgets import QToolTip

from cytoatlas.gui.parts import as_tooltip
from cytoatlas.workspace.model import DOMINANT, Workspace
from cytoatlas.workspace.pointing import Index, brightest_on_ray, describe_place, describe_values

_CLICK_PIXELS = 4  # a press that moves further is a drag


class Pointer:
    """Mouse callbacks for one viewer. `layer_for` gives the scene's layer in a role."""

    def __init__(self, workspace: Workspace, layer_for: Callable[[str], Any]) -> None:
        self._workspace, self._layer_for = workspace, layer_for
        self.lines: list[str] = []

    def hover(self, _viewer: napari.Viewer, event: Any) -> None:
        """Show a tooltip."""
        index, lines = self.voxel_under(event), []
        if index is not None:
            layer = self._layer_for("map")
            shown = None if layer is None else float(layer.data[index])
            lines = describe_place(self._workspace, index)
            lines += describe_values(self._workspace, index, shown)
        if lines or self.lines:
            QToolTip.showText(QCursor.pos(), as_tooltip(lines))
        self.lines = lines

    def click(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        """Open the voxel, unless the press turns into a drag or belongs to a layer's tool."""
        active, pressed_at = viewer.layers.selection.active, np.array(event.pos)
        if event.button != 1 or (active is not None and active.mode != "pan_zoom"):
            return
        index = self.voxel_under(event)
        yield
        while event.type == "mouse_move":
            if np.abs(event.pos - pressed_at).max() > _CLICK_PIXELS:
                return
            yield
        if index is not None:
            self._workspace.select_voxel(index)

    def voxel_under(self, event: Any) -> Index | None:
        """Return the brain's voxel at the cursor: in 3D, the brightest on the line of sight."""
        atlas, roles = self._workspace.shown_atlas, ("map", DOMINANT, "preview", "labels")
        layers = [layer for layer in map(self._layer_for, roles) if layer is not None]
        if atlas is None or not layers or layers[0].data.shape != atlas.mask.shape:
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
        is_map = isinstance(layer, napari.layers.Image)
        return brightest_on_ray(start, end, layer.data if is_map else layer.data > 0, atlas.mask)
