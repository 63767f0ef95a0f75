"""What the canvas does around the cells' layers: clicks, the caption, and hiding other maps."""

import weakref
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import napari
import numpy as np
from napari.components.overlays import TextOverlay
from qtpy.QtCore import QObject, QTimer, Signal

from cytoatlas.gui import camera
from cytoatlas.gui.mapping.layers import MARKED, POINTS, VALUES, cell_wishes
from cytoatlas.gui.scene import Scene
from cytoatlas.gui.wishes import wishes_of
from cytoatlas.workspace.mapping import MappingState

_CAPTION = "cytoatlas_cells"
_CLICK_PIXELS, _REACH_PIXELS = 4, 8
_ANATOMY = ("labels", "shell", "region")


class Stage(QObject):
    """One for each scene, which it lives as long as."""

    cell_clicked = Signal(int)

    def __init__(self, viewer: napari.Viewer, scene: Scene) -> None:
        super().__init__(scene)
        self._viewer, self._scene = weakref.ref(viewer), scene
        self._state = scene.workspace.part(MappingState)
        self._hidden: weakref.WeakSet[Any] = weakref.WeakSet()
        self._framed: object = None
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._arrange)
        scene.attach(cell_wishes, self._state.changed)
        scene.closed.connect(self._on_closed)
        self._state.changed.connect(self._arrange_soon)
        viewer.layers.events.inserted.connect(self._arrange_soon)
        viewer.mouse_drag_callbacks.append(self.click)

    @classmethod
    def of(cls, viewer: napari.Viewer, scene: Scene) -> "Stage":
        """Return the scene's stage."""
        return scene.findChild(cls) or cls(getattr(viewer, "__wrapped__", viewer), scene)

    @property
    def is_settled(self) -> bool:
        """Whether the canvas shows the present state."""
        return self._scene.is_settled and not self._soon.isActive()

    def click(self, viewer: napari.Viewer, event: Any) -> Iterator[None]:
        """Select the cell under the cursor, unless the press turns into a drag."""
        active, start = viewer.layers.selection.active, np.array(event.pos)
        if event.button == 1 and (active is None or active.mode == "pan_zoom"):
            cell, moved = self.cell_under(viewer, event), 0
            yield
            while event.type == "mouse_move":
                moved = max(moved, np.abs(event.pos - start).max())
                yield
            if cell is not None and moved <= _CLICK_PIXELS:
                self.cell_clicked.emit(cell)

    def cell_under(self, viewer: napari.Viewer, event: Any) -> int | None:
        """Return the position in the mapping of the drawn cell nearest to the cursor."""
        layer = self._scene.layer(POINTS)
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

    def _arrange_soon(self, *_: object) -> None:
        self._soon.start(0)

    def _on_closed(self) -> None:
        self._viewer = lambda: None  # type: ignore[assignment]

    def _arrange(self) -> None:
        if (viewer := self._viewer()) is None:
            return
        state, space = self._state, self._state.space
        covers_fit = space is not None and state.has_canvas and not state.shows_density
        self._hide_others(covers_fit)
        self._write_caption(viewer, covers_fit)
        if not self._scene.is_settled:
            self._soon.start(30)
            return
        if (points := self._scene.layer(POINTS)) is not None:
            points.editable, points.opacity = False, 1 if state.pick is None else 0.35
        if (marked := self._scene.layer(MARKED)) is not None:
            marked.colorbar.visible = False
        self._raise_pick(viewer)
        for mark in camera.side_marks(viewer).values():
            mark.visible = space is None or not space.is_table  # a table names no sides
        own = None if space is None or state.shares_anatomy else space.atlas
        if own is not self._framed:
            self._framed = own
            if viewer.dims.ndisplay == 3:
                camera.look_from(viewer, "oblique")
            viewer.fit_to_view(layers=[layer for layer in viewer.layers if layer.visible] or None)

    def _raise_pick(self, viewer: napari.Viewer) -> None:
        """Put the picked maps over the fit's, and keep the controls off a hidden layer."""
        layers, active = viewer.layers, viewer.layers.selection.active
        ours = [self._scene.layer(role) for role in (POINTS, "map", VALUES, MARKED)]
        ours = [layer for layer in ours if layer is not None]
        for below, above in pairwise(ours):
            if layers.index(above) < layers.index(below):
                layers.move(layers.index(above), layers.index(below) + 1)
        if active is not None and active in self._hidden:
            active = self._scene.layer(VALUES) or self._scene.layer(POINTS)
        if active is not layers.selection.active:
            layers.selection.active = active

    def _hide_others(self, covers_fit: bool) -> None:
        """Hide the fit's maps while cells are in view, and its anatomy if theirs is another."""
        workspace = self._scene.workspace
        kept = _ANATOMY if self._state.shares_anatomy else cell_wishes(workspace)
        roles = {*wishes_of(workspace), "preview"}.difference(kept) if covers_fit else ()
        others = [layer for layer in map(self._scene.layer, roles) if layer is not None]
        for layer in [layer for layer in self._hidden if layer not in others]:
            layer.visible = True
            self._hidden.discard(layer)
        for layer in others:
            if layer.visible and layer not in self._hidden:
                layer.visible = False
                self._hidden.add(layer)

    def _write_caption(self, viewer: napari.Viewer, covers_fit: bool) -> None:
        overlays, pick = viewer.canvas.overlays, self._state.pick
        overlays.text.opacity = 0 if covers_fit else 1
        if _CAPTION not in overlays:
            if pick is None:
                return
            overlays[_CAPTION] = TextOverlay(position="bottom_left")
        space = self._state.space
        made_up = "\nsimulated data" * (space is not None and space.atlas.source.simulated)
        overlays[_CAPTION].text = "" if pick is None else pick.caption + made_up
        overlays[_CAPTION].visible = pick is not None
