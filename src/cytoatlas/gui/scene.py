"""Turns a workspace into a few napari layers, whose data is swapped as the selection changes."""

import gc
import weakref
from collections import deque
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import napari
from qtpy.QtCore import QEvent, QObject, QTimer, Signal
from superqt.utils import FunctionWorker

from cytoatlas.gui import camera
from cytoatlas.gui.contributions import HANDOVER
from cytoatlas.gui.guests import Guest, Guests
from cytoatlas.gui.layer_content import new_layer, swap
from cytoatlas.gui.looks import LayerSpec
from cytoatlas.gui.pointer import Pointer
from cytoatlas.gui.wishes import caption_of
from cytoatlas.workspace.inputs import Inputs
from cytoatlas.workspace.model import DOMINANT, Workspace

AnyGuest = TypeVar("AnyGuest", bound=Guest)
_HEIGHTS = {"labels": -4, "shell": -3, "region": -2, DOMINANT: -1, "map": 1}  # the rest are 0
_PAUSE_MS = 10  # between slow steps, so that input and other timers get their turn
_scenes: "weakref.WeakKeyDictionary[Any, Scene]" = weakref.WeakKeyDictionary()


def scene_of(viewer: napari.Viewer) -> "Scene":
    """Return the viewer's one scene. It outlives the widgets, so closing them loses nothing."""
    viewer = getattr(viewer, "__wrapped__", viewer)  # plugins are handed a proxy
    if viewer not in _scenes:
        _scenes[viewer] = Scene(viewer, Workspace())
    return _scenes[viewer]


class Scene(QObject):
    """Keeps layers in step with a workspace. `wishes_of` and the guests say which."""

    closed = Signal()

    def __init__(self, viewer: napari.Viewer, workspace: Workspace) -> None:
        super().__init__()
        self.workspace = workspace
        self._viewer: Callable[[], napari.Viewer | None] = weakref.ref(viewer)
        self._layers: dict[str, Any] = {}
        self._keys: dict[str, Hashable] = {}
        self._deleted: set[str] = set()
        self.guests = Guests(workspace, self._layers)
        self._framed = self._isolating = False
        self._building: str | None = None
        # Each takes napari up to 0.15 s, so each gets its own turn of the event loop.
        self._steps: deque[Callable[[napari.Viewer], None]] = deque()
        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self.update)

        workspace.inputs_changed.connect(self._update_soon)
        workspace.fit_changed.connect(self._restore_deleted)
        workspace.tests_changed.connect(self._update_soon)
        workspace.selection_changed.connect(self._update_soon)
        workspace.map_changed.connect(self._update_soon)
        viewer.layers.events.inserted.connect(self._on_inserted)
        viewer.layers.events.removed.connect(self._on_removed)
        viewer.dims.events.ndisplay.connect(self._on_display_changed)
        workspace.regions.selected_changed.connect(self._update_soon)
        for turned in (
            viewer.scene.camera.events.angles,
            viewer.scene.camera.events.orientation,
            viewer.dims.events.order,
            viewer.dims.events.ndisplay,
        ):
            turned.connect(self._on_turned)
        self.pointer = Pointer(workspace, self._layers)
        viewer.mouse_move_callbacks.append(self.pointer.hover)
        viewer.mouse_drag_callbacks.append(self.pointer.click)
        window = viewer.window.main_menu.window()
        window.installEventFilter(self)
        window.destroyed.connect(self._on_closed)
        self._adopt(viewer)

    @property
    def is_settled(self) -> bool:
        """Whether the layers show the workspace's present state."""
        return not self._soon.isActive() and self._building is None

    def layer(self, role: str) -> Any:
        """Return the layer in a role, such as "labels" or "map", if it is in the viewer."""
        return self._layers.get(role)

    def guest(self, kind: type[AnyGuest]) -> AnyGuest:
        """Return the one guest of a kind, through which a further dock shows its layers."""
        if (guest := self.findChild(kind)) is None:
            viewer = self._viewer()
            assert viewer is not None
            self.follow(guest := kind(viewer, self))
        return guest

    def follow(self, guest: Guest) -> None:
        """Show what a guest now calls for."""
        self.guests.follow(guest)
        self._update_soon()

    def update(self) -> None:
        """Take a step towards the workspace's state. A new layer is built in a worker."""
        if (viewer := self._viewer()) is None or self._building is not None:
            return
        if self._steps:
            self._steps.popleft()(viewer)
            self.guests.cover(viewer)
            self._soon.start(_PAUSE_MS)
            return
        self._adopt(viewer)
        self.guests.cover(viewer)
        wishes = self.guests.wishes()
        previewing = "map" not in wishes and self._keys.get("preview") is self.workspace.shown_atlas
        for role in [role for role in self._keys if role not in wishes]:
            if not (role == "preview" and previewing):
                self._drop(viewer, role)
        for role, (key, describe) in wishes.items():
            if self._keys.get(role) == key:
                continue
            layer = self._layers.get(role)
            swapped = isinstance(layer, napari.layers.Image) and swap(layer, describe())
            if not swapped:
                self._drop(viewer, role)
            self._keys[role] = key
            if not swapped:
                self._build(role, describe)
                return
        self._caption(viewer)
        self._hide_labels_around_isolated()
        if self._steps:
            self._update_soon()
        else:
            self.guests.arrange(viewer)

    @contextmanager
    def showing(self, cell_type: str | None) -> Iterator[None]:
        """Show another type for a moment, and then restore the map as the user had set it."""
        self.update()
        space, layer = self.workspace, self.layer("map")
        before, limits = space.selected_type, None if layer is None else layer.contrast_limits
        try:
            space.select_type(cell_type or str(before))
            self.update()
            yield
        finally:
            space.select_type(str(before))
            self.update()
            if layer is not None:
                layer.contrast_limits = limits

    def _build(self, role: str, describe: Callable[[], LayerSpec]) -> None:
        self._building = role
        worker = FunctionWorker(partial(new_layer, describe))
        worker.returned.connect(self._queue_insertion)
        worker.finished.connect(self._on_built)
        worker.start()

    def _queue_insertion(self, layer: Any) -> None:
        insertion = partial(self._insert, str(self._building), layer)
        marks = [partial(camera.add_side_mark, side) for side in camera.SIDES]
        first_time = [_collect_garbage, camera.go_3d, insertion, camera.frame_brain, *marks]
        self._steps.extend([insertion] if self._framed else first_time)  # type: ignore[arg-type]
        self._framed = True

    def _insert(self, role: str, layer: Any, viewer: napari.Viewer) -> None:
        if role == "shell":
            layer.visible = viewer.dims.ndisplay == 3
        over = [r for r in self._layers if _HEIGHTS.get(r, 0) > _HEIGHTS.get(role, 0)]
        places = [viewer.layers.index(self._layers[r]) for r in over]
        active = viewer.layers.selection.active
        viewer.layers.insert(min(places, default=len(viewer.layers)), layer)
        self._take(role, layer)
        if active is None or active in self._layers.values():  # the user's own layer stays active
            active = self._layers.get("map", layer)
        viewer.layers.selection.active = active

    def _on_built(self, *_: object) -> None:
        self._building = None
        self._update_soon()

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:  # noqa: N802
        """Notice ``viewer.close()``. A close by hand may be called off, so it counts once done."""
        if event is not None and event.type() == QEvent.Type.Close and not event.spontaneous():
            self._on_closed()
        return False

    def _on_closed(self) -> None:
        self._viewer = lambda: None
        self.closed.emit()

    def _take(self, role: str, layer: Any) -> None:
        self._layers[role] = layer
        self._deleted.discard(role)
        self.guests.need_arranging = True
        if role in ("labels", DOMINANT):
            layer.editable = False
        elif isinstance(layer, napari.layers.Image) and role != "region":
            self._steps.append(lambda _: setattr(layer.colorbar, "visible", True))

    def _drop(self, viewer: napari.Viewer, role: str) -> None:
        self._keys.pop(role, None)
        if (layer := self._layers.pop(role, None)) is not None:
            viewer.layers.remove(layer)

    def _adopt(self, viewer: napari.Viewer) -> None:
        """Take over the layers that the sample or a study brought, and what they carry."""
        handover = None
        for layer in [layer for layer in viewer.layers if HANDOVER in layer.metadata]:
            handover = layer.metadata.pop(HANDOVER)
            if handover.assessment is None and self.workspace.fit is not None:
                continue  # the fit stays in view until the sample is fitted
            role = "preview" if handover.assessment is None else "map"
            role = "labels" if isinstance(layer, napari.layers.Labels) else role
            self._drop(viewer, role)
            self._take(role, layer)
            layer.name = layer.name.removesuffix(" [1]")  # its namesake has just gone
            self._keys[role] = handover.atlas.annotation if role == "labels" else handover.atlas
        if handover is not None and handover.assessment is not None:
            self.workspace.show(handover.assessment)
        elif handover is not None:
            self.workspace.set_inputs(Inputs(handover.atlas, handover.panel))

    def _caption(self, viewer: napari.Viewer) -> None:
        if self.workspace.fit is not None and self._layers.keys() & {"map", DOMINANT}:
            text = viewer.canvas.overlays.text
            text.text, text.position, text.visible = caption_of(self.workspace), "top_left", True

    def _hide_labels_around_isolated(self) -> None:
        choice = self.workspace.regions
        isolating = choice.isolated and choice.selected is not None
        if isolating != self._isolating and "labels" in self._layers:
            self._layers["labels"].visible = not isolating
        self._isolating = isolating

    def _on_turned(self) -> None:
        if (viewer := self._viewer()) is not None:
            camera.update_side_marks(viewer)

    def _restore_deleted(self) -> None:
        for role in self._deleted:
            self._keys.pop(role, None)
        self._deleted.clear()

    def _update_soon(self) -> None:
        if not self._soon.isActive():
            self._soon.start(1)

    def _on_inserted(self, event: Any) -> None:
        if HANDOVER in event.value.metadata:
            self._update_soon()

    def _on_removed(self, event: Any) -> None:
        """Respect a deleted layer: it returns with something else to show, or a new fit."""
        for role in [role for role, layer in self._layers.items() if layer is event.value]:
            del self._layers[role]
            self._deleted.add(role)
            if role.startswith("pin "):
                self.workspace.set_pinned(role.removeprefix("pin "), False)
            elif role == "gene":
                self.workspace.show_gene(None)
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


def _collect_garbage(_: napari.Viewer) -> None:
    gc.collect()  # one is due after loading, and would else fall into one of the slow steps
