"""The layer that shows the selected gene's smooth surface, and the view that suits it."""

import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QObject, QTimer

from cytoatlas.data.grid import Grid
from cytoatlas.genemodels.surfaces import Canvas
from cytoatlas.gui import camera
from cytoatlas.gui.looks import LayerSpec, map_spec
from cytoatlas.gui.scene import Scene
from cytoatlas.gui.wishes import Wish
from cytoatlas.workspace.gene_models import GeneModelState
from cytoatlas.workspace.model import Workspace

# Each placing has its own units, so each is a role of its own.
ON_ATLAS, ALONE, BESIDE_ATLAS = ROLES = ("surface on atlas", "surface", "surface beside atlas")
_SIDE_MM = 10


def surface_wishes(workspace: Workspace) -> dict[str, Wish]:
    """Ask for a surface, if the selected gene has one."""
    state = workspace.part(GeneModelState)
    if state.ready is None or state.gene is None or (canvas := state.ready.canvas) is None:
        return {}
    if np.isnan(canvas.models.estimates.loglik[canvas.models.responses.positions(state.gene)[0]]):
        return {}
    role = ON_ATLAS if canvas.atlas else ALONE if workspace.shown_atlas is None else BESIDE_ATLAS
    return {role: ((canvas, state.gene), partial(_surface_spec, canvas, state.gene, role))}


class SurfaceView(QObject):
    """Turns the canvas to each new kind of surface. There is one for each scene."""

    def __init__(self, viewer: napari.Viewer, scene: Scene) -> None:
        super().__init__(scene)
        self._viewer: Callable[[], Any] = weakref.ref(getattr(viewer, "__wrapped__", viewer))
        self._scene, self._framed = scene, tuple[object, ...]()
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._frame)
        state = scene.workspace.part(GeneModelState)
        scene.attach(surface_wishes, state.changed)
        scene.closed.connect(self._on_closed)
        state.models_changed.connect(self._frame_soon)
        viewer.layers.events.inserted.connect(self._frame_soon)

    @property
    def layer(self) -> Any:
        """The surface's layer, if there is one."""
        return next(filter(None, map(self._scene.layer, ROLES)), None)

    @property
    def is_settled(self) -> bool:
        """Whether the canvas shows the present state."""
        return self._scene.is_settled and not self._soon.isActive()

    def _frame_soon(self, *_: object) -> None:
        self._soon.start(30)

    def _on_closed(self) -> None:
        self._viewer = lambda: None

    def _frame(self) -> None:
        if (viewer := self._viewer()) is None:
            return
        if not self._scene.is_settled:
            self._frame_soon()
            return
        layer, role = self.layer, next(filter(self._scene.layer, ROLES), None)
        framed = () if layer is None else (role, layer.data.shape, *layer.scale, *layer.translate)
        if framed == self._framed:
            return
        self._framed = framed
        for mark in camera.side_marks(viewer).values():
            mark.visible = role != ALONE  # the cells' own axes name no sides
        if role in (ON_ATLAS, ALONE):
            viewer.dims.ndisplay = layer.ndim
        if role == ON_ATLAS:
            camera.look_from(viewer, "oblique")
        viewer.fit_to_view()


def _surface_spec(canvas: Canvas, gene: str, role: str) -> LayerSpec:
    surface, name = canvas.surface(gene), f"{gene} fitted"
    values, simulated = np.nan_to_num(surface.values), canvas.models.source.simulated
    signed = bool(values.min() < -0.2 * values.max())
    if canvas.atlas is not None:
        return map_spec(values, canvas.atlas.grid, name, simulated, signed)
    # The first of two columns runs across, as in the plot.
    values, order = (values.T, -1) if values.ndim == 2 else (values, 1)
    spec = map_spec(values, Grid.regular((1, 1, 1), 1), name, simulated, signed)
    if role == BESIDE_ATLAS:  # the viewer is in mm, and pixel coordinates would dwarf the brain
        scale = (_SIDE_MM / max(values.shape),) * values.ndim
        spec.settings.update(scale=scale, units=("mm",) * values.ndim)
        spec.settings.update(translate=(0,) * (values.ndim - 1) + (-1.1 * _SIDE_MM,))
        del spec.settings["axis_labels"]
    else:
        spec.settings.update(scale=surface.step, translate=surface.origin[::order])
        spec.settings.update(axis_labels=surface.columns[::order])
        del spec.settings["units"]
    return spec
