"""The layer that shows the selected gene's smooth surface, and the view that suits it."""

from functools import partial
from typing import Any

import napari
import numpy as np

from cytoatlas.data.grid import Grid
from cytoatlas.genemodels.surfaces import Canvas
from cytoatlas.gui import camera
from cytoatlas.gui.guests import Claim, Guest
from cytoatlas.gui.looks import LayerSpec, map_spec
from cytoatlas.gui.scene import Scene
from cytoatlas.gui.wishes import Wish
from cytoatlas.workspace.gene_models import GeneModelState
from cytoatlas.workspace.model import Workspace

# Each placing has its own units, so each is a role of its own.
ON_ATLAS, ALONE, BESIDE_ATLAS = ROLES = ("surface on atlas", "surface", "surface beside atlas")
_SIDE_MM = 10


def surface_wishes(workspace: Workspace, alone: bool) -> dict[str, Wish]:
    """Ask for a surface, if the selected gene has one. Only `alone` can it keep its own units."""
    state = workspace.part(GeneModelState)
    if state.ready is None or state.gene is None or (canvas := state.ready.canvas) is None:
        return {}
    if np.isnan(canvas.models.estimates.loglik[canvas.models.responses.positions(state.gene)[0]]):
        return {}
    role = ON_ATLAS if canvas.atlas else ALONE if alone else BESIDE_ATLAS
    return {role: ((canvas, state.gene), partial(_surface_spec, canvas, state.gene, role))}


class SurfaceGuest(Guest):
    """Shows the selected gene's surface, over the fit's maps or beside them."""

    def __init__(self, viewer: napari.Viewer, scene: Scene) -> None:
        super().__init__(viewer, scene)
        self._framed = tuple[object, ...]()
        scene.workspace.part(GeneModelState).changed.connect(self.on_changed)

    @property
    def layer(self) -> Any:
        """The surface's layer, if there is one."""
        return next(filter(None, map(self.scene.layer, ROLES)), None)

    def wishes(self) -> dict[str, Wish]:
        """Ask for the surface: in mm, as they are, if there are other layers of ours."""
        space, others = self.scene.workspace, set(self.scene.findChildren(Guest)) - {self}
        alone = space.shown_atlas is None and not any(other.wishes() for other in others)
        return surface_wishes(space, alone)

    def claim(self) -> Claim | None:
        """Cover nothing. The cells' own axes name no sides."""
        return Claim(has_sides=ALONE not in wishes) if (wishes := self.wishes()) else None

    def arrange(self, viewer: napari.Viewer) -> None:
        """Turn the canvas to each new kind of surface."""
        layer, role = self.layer, next(filter(self.scene.layer, ROLES), None)
        framed = () if layer is None else (role, layer.data.shape, *layer.scale, *layer.translate)
        if framed == self._framed:
            return
        self._framed = framed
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
