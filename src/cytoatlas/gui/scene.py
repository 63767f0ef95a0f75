"""Turns a workspace into a few napari layers, whose data is swapped as the selection changes."""

import weakref
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import napari
from qtpy.QtCore import QTimer

from cytoatlas.density.result import OF_WHOLE_FIT, UNITS
from cytoatlas.gui.contributions import HANDOVER
from cytoatlas.gui.looks import PIN_COLORS, LayerSpec, fit_spec, labels_spec, shell_spec
from cytoatlas.workspace.inputs import Inputs
from cytoatlas.workspace.model import Workspace

# What a layer should show: a key that changes with its content, and how to describe it.
Wish = tuple[Hashable, Callable[[], LayerSpec]]

_ANATOMY = ("labels", "shell")
_scenes: "weakref.WeakKeyDictionary[Any, Scene]" = weakref.WeakKeyDictionary()


def scene_of(viewer: napari.Viewer) -> "Scene":
    """Return the viewer's one scene. It outlives the widgets, so closing them loses nothing."""
    viewer = getattr(viewer, "__wrapped__", viewer)  # plugins are handed a proxy
    if viewer not in _scenes:
        _scenes[viewer] = Scene(viewer, Workspace())
    return _scenes[viewer]


class Scene:
    """Keeps layers in step with a workspace. From the bottom: labels, shell, map, pins."""

    def __init__(self, viewer: napari.Viewer, workspace: Workspace) -> None:
        self.workspace = workspace
        self._viewer = weakref.ref(viewer)
        self._layers: dict[str, Any] = {}
        self._keys: dict[str, Hashable] = {}
        self._pin_colors: dict[str, str] = {}
        self._framed = False
        self._soon = QTimer()
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.update)

        workspace.inputs_changed.connect(self._update_soon)
        workspace.selection_changed.connect(self._update_soon)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.dims.events.ndisplay.connect(self._on_display_changed)
        self._adopt(viewer)

    @property
    def is_settled(self) -> bool:
        """Whether the layers show the workspace's present state."""
        return not self._soon.isActive()

    def layer(self, role: str) -> Any:
        """Return the layer for "labels", "shell", "map" or "pin NAME", if it is in the viewer."""
        return self._layers.get(role)

    def update(self) -> None:
        """Take one step towards the workspace's state. Adding a layer is slow, so it ends a step."""
        if (viewer := self._viewer()) is None:
            return
        self._adopt(viewer)
        wishes = self._wishes()
        for role in [role for role in self._keys if role not in wishes]:
            self._drop(viewer, role)
        for role, (key, describe) in wishes.items():
            if self._keys.get(role) == key:
                continue
            if role in _ANATOMY:
                self._drop(viewer, role)
            self._keys[role] = key
            if role not in self._layers:
                self._add(viewer, role, describe())
                self._update_soon()
                return
            _swap(self._layers[role], describe())
        if wishes and not self._framed:
            self._frame(viewer)
        self._caption(viewer)

    def _wishes(self) -> dict[str, Wish]:
        space, wishes = self.workspace, dict[str, Wish]()
        if (atlas := space.shown_atlas) is not None:
            if atlas.annotation is not None:
                wishes["labels"] = atlas.annotation, partial(labels_spec, atlas.annotation)
            wishes["shell"] = atlas, partial(shell_spec, atlas)
        if (fit := space.fit) is not None and space.selected_type is not None:
            shown = fit, space.selected_type, space.quantity
            wishes["map"] = shown, partial(fit_spec, *shown)
            for name, color in self._assign_pin_colors().items():
                wishes[f"pin {name}"] = fit, partial(fit_spec, fit, name, "density", color)
        return wishes

    def _assign_pin_colors(self) -> dict[str, str]:
        colors = {n: c for n, c in self._pin_colors.items() if n in self.workspace.pinned}
        for name in self.workspace.pinned:
            colors.setdefault(name, min(PIN_COLORS, key=list(colors.values()).count))
        self._pin_colors = colors
        return colors

    def _add(self, viewer: napari.Viewer, role: str, spec: LayerSpec) -> None:
        layer = napari.layers.Layer.create(*spec)
        if role == "shell":
            layer.visible = viewer.dims.ndisplay == 3
        over = [r for r in self._layers if role == "labels" or (role == "shell" and r != "labels")]
        places = [viewer.layers.index(self._layers[r]) for r in over]
        viewer.layers.insert(min(places, default=len(viewer.layers)), layer)
        self._take(role, layer)
        if "map" in self._layers:
            viewer.layers.selection.active = self._layers["map"]

    def _take(self, role: str, layer: Any) -> None:
        self._layers[role] = layer
        if role == "labels":
            layer.editable = False
        elif role != "shell":
            layer.colorbar.visible = True

    def _drop(self, viewer: napari.Viewer, role: str) -> None:
        self._keys.pop(role, None)
        if (layer := self._layers.pop(role, None)) is not None:
            viewer.layers.remove(layer)

    def _adopt(self, viewer: napari.Viewer) -> None:
        """Take over the layers that the sample or a study brought, and what they carry."""
        handover = None
        for layer in [layer for layer in viewer.layers if HANDOVER in layer.metadata]:
            handover = layer.metadata.pop(HANDOVER)
            role = "labels" if isinstance(layer, napari.layers.Labels) else "map"
            self._drop(viewer, role)
            self._take(role, layer)
            if role == "labels":
                self._keys[role] = handover.atlas.annotation
        if handover is not None and handover.fit is not None:
            self.workspace.show(handover.fit)
        elif handover is not None:
            self.workspace.set_fit(None, Inputs.given(handover.atlas, handover.panel))

    def _frame(self, viewer: napari.Viewer) -> None:
        """Show the first brain in 3D, from above its left front."""
        self._framed = True
        viewer.dims.ndisplay = 3
        viewer.canvas.overlays.scale_bar.visible = True
        viewer.scene.camera.set_view_direction((0.35, 0.5, 0.8), up_direction=(0, -1, 0))
        viewer.fit_to_view()

    def _caption(self, viewer: napari.Viewer) -> None:
        space, text = self.workspace, viewer.canvas.overlays.text
        if space.fit is None or "map" not in self._layers:
            if self._keys.get("shell") is not None:
                text.visible = False
            return
        subject = "All types" if space.quantity in OF_WHOLE_FIT else space.selected_type
        lines = [f"{subject}: {UNITS[space.quantity]}"]
        lines += ["simulated data"] * space.fit.simulated
        lines += ["fitted to earlier inputs"] * space.is_stale
        text.text, text.position, text.visible = "\n".join(lines), "top_left", True

    def _update_soon(self) -> None:
        self._soon.start(0)

    def _on_inserted(self, event: Any) -> None:
        if HANDOVER in event.value.metadata:
            self._update_soon()

    def _on_removed(self, event: Any) -> None:
        """Respect a deleted layer: it returns only when it has something else to show."""
        for role in [role for role, layer in self._layers.items() if layer is event.value]:
            del self._layers[role]
            if role.startswith("pin "):
                self.workspace.set_pinned(role.removeprefix("pin "), False)
            elif role == "map" and (viewer := self._viewer()) is not None:
                viewer.canvas.overlays.text.visible = False

    def _on_display_changed(self) -> None:
        if (viewer := self._viewer()) is None or not self._layers:
            return
        in_3d = viewer.dims.ndisplay == 3
        if in_3d:
            viewer.dims.order = tuple(sorted(viewer.dims.order))  # swapped axes mirror the brain
        if "shell" in self._layers:
            self._layers["shell"].visible = in_3d


def _swap(layer: Any, spec: LayerSpec) -> None:
    """Give a layer other content. A colormap that the user chose stays."""
    layer.data = spec.data
    limits = spec.settings["contrast_limits"]
    layer.contrast_limits = layer.contrast_limits_range = limits
    layer.name = spec.settings["name"]
    if tuple(layer.scale) != spec.settings["scale"]:
        layer.scale = spec.settings["scale"]
    colormap = spec.settings["colormap"]
    if layer.colormap.name.startswith("cytoatlas") and layer.colormap.name != colormap.name:
        layer.colormap = colormap
