"""How further docks share the canvas with the main fit, and with each other."""

import weakref
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import napari
from napari.components.overlays import TextOverlay
from qtpy.QtCore import QObject

from cytoatlas.gui import camera
from cytoatlas.gui.wishes import Wish, wishes_of
from cytoatlas.workspace.model import Workspace

if TYPE_CHECKING:
    from cytoatlas.gui.scene import Scene

CAPTION = "cytoatlas_guest"
_ANATOMY = ("labels", "shell", "region")


class Claim(NamedTuple):
    """What a guest asks of the canvas beyond its layers.

    Attributes
    ----------
    covers
        Hide all other maps and the fit's caption; with a "shell" of its own, the anatomy too.
    has_sides
        Whether the letters at the canvas's sides apply.
    """

    caption: str = ""
    covers: bool = False
    has_sides: bool = True


class Guest(QObject):
    """A further dock's part of the canvas. `Scene.guest` makes it, and it outlives the dock."""

    def __init__(self, _viewer: napari.Viewer, scene: "Scene") -> None:
        super().__init__(scene)
        self.scene = scene

    def wishes(self) -> dict[str, Wish]:
        """Return the wanted layers by role. "labels" and "shell" replace the fit's."""
        raise NotImplementedError

    def claim(self) -> Claim | None:
        """Return None while there is nothing to put before the user."""
        raise NotImplementedError

    def give_way(self) -> None:
        """Stop covering the canvas, since another guest has claimed it."""

    def arrange(self, viewer: napari.Viewer) -> None:
        """Adjust the layers or the camera, once all the wanted layers are there."""

    def on_changed(self) -> None:
        """Have the scene follow. Connect the state's signal to this."""
        self.scene.follow(self)


class Guests:
    """The guests of one scene, whose `layers` are given by role. The latest claim holds."""

    def __init__(self, workspace: Workspace, layers: Mapping[str, Any]) -> None:
        self._workspace, self._layers = workspace, layers
        self._all: list[Guest] = []
        self.hidden: weakref.WeakSet[Any] = weakref.WeakSet()
        self.need_arranging = False

    def follow(self, guest: Guest) -> None:
        """Note that a guest has come or changed."""
        others = [other for other in self._all if other is not guest]
        self.need_arranging = True
        if guest.claim() is not None:
            self._all = [*others, guest]
            for other in others:
                other.give_way()
        elif guest not in self._all:
            self._all.insert(0, guest)

    def wishes(self) -> dict[str, Wish]:
        """Return the fit's and all the guests' wanted layers by role."""
        wishes = wishes_of(self._workspace)
        for guest in self._all:
            wishes |= guest.wishes()
        return wishes

    def cover(self, viewer: napari.Viewer) -> None:
        """Hide what the claim covers, show again what it no longer does, and write its caption."""
        if not self._all:
            return
        front, claim = self._front()
        own = front.wishes()
        kept = {*own, *(() if "shell" in own else _ANATOMY)}
        covered = [each for role, each in self._layers.items() if claim.covers and role not in kept]
        for layer in [layer for layer in self.hidden if layer not in covered]:
            layer.visible = True
            self.hidden.discard(layer)
        for layer in covered:
            if layer.visible and layer not in self.hidden:
                layer.visible = False
                self.hidden.add(layer)

        overlays = viewer.canvas.overlays
        overlays.text.opacity = 0 if claim.covers else 1
        if claim.caption and CAPTION not in overlays:
            overlays[CAPTION] = TextOverlay(position="bottom_left")
        if CAPTION in overlays:
            overlays[CAPTION].text, overlays[CAPTION].visible = claim.caption, bool(claim.caption)

    def arrange(self, viewer: napari.Viewer) -> None:
        """Let each guest finish, the one in front last, if anything has changed since they did."""
        if self.need_arranging and self._all:
            self.need_arranging, claim = False, self._front()[1]
            for mark in camera.side_marks(viewer).values():
                mark.visible = claim.has_sides
            for guest in self._all:
                guest.arrange(viewer)

    def _front(self) -> tuple[Guest, Claim]:
        for guest in reversed(self._all):
            if (claim := guest.claim()) is not None:
                return guest, claim
        return self._all[-1], Claim()
