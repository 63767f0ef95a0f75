"""What the canvas does around the cells' layers: its caption, clicks and framing."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import Signal

from cytoatlas.gui import camera
from cytoatlas.gui.guests import Claim, Guest
from cytoatlas.gui.mapping.layers import MARKED, POINTS, VALUES, cell_wishes
from cytoatlas.gui.pointer import on_click
from cytoatlas.gui.scene import Scene
from cytoatlas.gui.wishes import Wish
from cytoatlas.workspace.mapping import MappingState

_REACH_PIXELS = 8


class CellsGuest(Guest):
    """Shows the cells and what is picked from them, and reports clicks on them."""

    cell_clicked = Signal(int)

    def __init__(self, viewer: napari.Viewer, scene: Scene) -> None:
        super().__init__(viewer, scene)
        self._state = scene.workspace.part(MappingState)
        self._framed: object = None
        self._had_canvas = False
        self._state.changed.connect(self.on_changed)
        viewer.mouse_drag_callbacks.append(self.click)

    def wishes(self) -> dict[str, Wish]:
        """Ask for the cells, the pick's maps, and their anatomy if it is not the fit's."""
        return cell_wishes(self.scene.workspace)

    def claim(self) -> Claim | None:
        """Cover the fit's maps, unless a group is shown beside its density."""
        state, space = self._state, self._state.space
        if space is None or not state.has_canvas:
            return None
        made_up = "\nsimulated data" * space.atlas.source.simulated
        caption = "" if state.pick is None else state.pick.caption + made_up
        return Claim(caption, covers=not state.shows_density, has_sides=not space.is_table)

    def give_way(self) -> None:
        """Drop the pick."""
        self._state.give_way()

    def click(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        """Select the cell under the cursor."""
        find = partial(self.cell_under, viewer, event)
        yield from on_click(viewer, event, find, self.cell_clicked.emit)

    def cell_under(self, viewer: napari.Viewer, event: Any) -> int | None:
        """Return the position in the mapping of the drawn cell nearest to the cursor."""
        layer = self.scene.layer(POINTS)
        if layer is None or not layer.visible or len(layer.data) != len(layer.metadata["cells"]):
            return None
        offsets = layer.data * layer.scale - np.array(event.position)[-3:]
        distances = np.linalg.norm(offsets @ np.transpose(camera.screen_axes(viewer)), axis=1)
        if viewer.dims.ndisplay == 2:
            across = viewer.dims.order[-3] - (viewer.dims.ndim - 3)
            distances[np.abs(offsets[:, across]) > layer.scale[across] / 2] = np.inf
        reach = np.maximum(
            _REACH_PIXELS / viewer.scene.camera.zoom, layer.size * layer.scale[0] / 2
        )
        if not (distances <= reach).any():
            return None
        return int(layer.metadata["cells"][distances.argmin()])

    def arrange(self, viewer: napari.Viewer) -> None:
        """Fade the cells behind a pick, and frame an atlas that has just come or gone."""
        state, space = self._state, self._state.space
        if (points := self.scene.layer(POINTS)) is not None:
            points.editable, points.opacity = False, 1 if state.pick is None else 0.35
        if (marked := self.scene.layer(MARKED)) is not None:
            marked.colorbar.visible = False
        self._raise_pick(viewer)
        own = None if space is None or state.shares_anatomy else space.atlas
        # Slices left by another view may miss the cells. Those chosen among the cells stay.
        is_flat = state.has_canvas and not self._had_canvas and viewer.dims.ndisplay == 2
        self._had_canvas = state.has_canvas
        if is_flat:
            camera.go_3d(viewer)
        if is_flat or own is not self._framed:
            self._framed = own
            if viewer.dims.ndisplay == 3:
                camera.look_from(viewer, "oblique")
            viewer.fit_to_view(layers=[layer for layer in viewer.layers if layer.visible] or None)

    def _raise_pick(self, viewer: napari.Viewer) -> None:
        """Put the picked maps over the fit's, and keep the controls off a hidden layer."""
        layers, active = viewer.layers, viewer.layers.selection.active
        ours = [self.scene.layer(role) for role in (POINTS, "map", VALUES, MARKED)]
        ours = [layer for layer in ours if layer is not None]
        for below, above in pairwise(ours):
            if layers.index(above) < layers.index(below):
                layers.move(layers.index(above), layers.index(below) + 1)
        if active is not None and active in self.scene.guests.hidden:
            active = self.scene.layer(VALUES) or self.scene.layer(POINTS)
        if active is not layers.selection.active:
            layers.selection.active = active
