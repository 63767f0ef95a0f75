"""Render the 3D view at any size, and leave the viewer as it was."""

from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Literal, get_args

import napari
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from superqt import ensure_main_thread

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice
from cytoatlas.gui import camera
from cytoatlas.gui.scene import scene_of
from cytoatlas.io.files import numbered_name, refuse_existing, writing
from cytoatlas.stability.maps import MAPS
from cytoatlas.stability.trials import check_count
from cytoatlas.workspace.model import DOMINANT

Ground = Literal["white", "black", "transparent"]
Pixels = NDArray[np.uint8]

VIEW_NAMES = ("current", *camera.VIEWS)
LARGEST_SIDE = 10_000
_PLAIN_SIZE = 800, 600  # at which text and bars have the size that they have on screen


def snapshot(
    viewer: napari.Viewer,
    cell_type: str | None = None,
    *,
    view: str = "current",
    size: tuple[int, int] = (2400, 1800),
    ground: Ground = "white",
) -> Pixels:
    """Return the viewer's layers as an RGBA picture.

    Parameters
    ----------
    cell_type
        By default the selected one.
    view
        "current", "oblique", "dorsal", "lateral" (from the left) or "front".
    size
        Width and height in pixels. Text and bars grow with it.
    """
    check_choice("view", view, VIEW_NAMES)
    check_choice("ground", ground, get_args(Ground))
    for side in size:
        check_count("The picture's width and height", side, 100, LARGEST_SIDE)
    viewer = getattr(viewer, "__wrapped__", viewer)
    scene = scene_of(viewer)
    if (atlas := scene.workspace.shown_atlas) is None:
        raise InputError("There is nothing to export yet.")
    lens, ratio = viewer.scene.camera, viewer.window.main_menu.devicePixelRatio()
    points = size[0] / ratio, size[1] / ratio
    with ExitStack() as undo:
        undo.enter_context(scene.showing(cell_type))
        for name in ("zoom", "center", "angles"):
            undo.callback(setattr, lens, name, getattr(lens, name))
        undo.callback(setattr, viewer.dims, "point", viewer.dims.point)
        if view == "current":
            lens.zoom *= min(np.divide(points, viewer.canvas.size[::-1]))
        else:
            undo.enter_context(_setting(viewer.dims, order=tuple(sorted(viewer.dims.order))))
            undo.enter_context(_setting(viewer.dims, ndisplay=3))
            camera.look_from(viewer, view)
            camera.fill_canvas(viewer, atlas.mask, atlas.grid, points)
        ink = "white" if ground == "black" else "black"
        _enlarge_overlays(viewer, min(np.divide(points, _PLAIN_SIZE)), ink, undo)
        if ground != "transparent":
            return _render(viewer, size, ground)
        return _matte(_render(viewer, size, "black"), _render(viewer, size, "white"))


def write_snapshots(
    viewer: napari.Viewer,
    folder: Path,
    types: Sequence[str],
    *,
    overwrite: bool,
    runner: Runner,
    **options: Any,
) -> list[Path]:
    """Write a PNG of each type. Call it from a worker: each is drawn on the main thread."""
    space = scene_of(viewer).workspace
    assert space.fit is not None
    fit, shown = space.fit, space.map_name
    ending = f"{shown}_3d_{options['view']}.png"
    files = {folder / ending: types[0]}
    if shown != DOMINANT and MAPS[shown].of_type:
        stems = {numbered_name(fit.type_index(t), len(fit.panel.types), t): t for t in types}
        files = {folder / f"{stem}_{ending}": name for stem, name in stems.items()}
    refuse_existing([] if overwrite else files)

    @ensure_main_thread
    def draw(name: str) -> Pixels | Exception:
        try:
            runner.check()  # the viewer may have closed since this was queued
            if (space.fit, space.map_name) != (fit, shown):
                raise InputError("The export stopped, because the map was changed meanwhile.")
            return snapshot(viewer, name, **options)
        except Exception as error:  # raised again in the worker, and not in Qt's event loop
            return error

    for path in runner.each("Rendering", list(files)):
        drawn = draw(files[path])
        while not wait([drawn], 0.05).done:
            runner.check()
        if isinstance(picture := drawn.result(), Exception):
            raise picture
        with writing(path) as stream:
            Image.fromarray(picture).save(stream, "png", dpi=(300, 300))
    return list(files)


@contextmanager
def _setting(model: Any, **values: Any) -> Iterator[None]:
    before = {name: getattr(model, name) for name in values}
    try:
        for name, value in values.items():
            setattr(model, name, value)
        yield
    finally:
        for name, value in before.items():
            setattr(model, name, value)


def _enlarge_overlays(viewer: napari.Viewer, factor: float, ink: str, undo: ExitStack) -> None:
    overlays = viewer.canvas.overlays
    bars = [layer.colorbar for layer in viewer.layers if hasattr(layer, "colorbar")]
    bars = [bar for bar in bars if bar.visible]
    for overlay in (overlays.text, overlays.scale_bar, *camera.side_marks(viewer).values(), *bars):
        undo.enter_context(_setting(overlay, font_size=11 * factor, color=ink, box=False))
    undo.enter_context(_setting(overlays.scale_bar, colored=True, ticks=False, length=2.0))
    undo.enter_context(_setting(viewer.canvas.overlay_tiling, padding=(10 * factor,) * 2))
    for bar in bars:
        undo.enter_context(_setting(bar, size=(18 * factor, 110 * factor), tick_length=4 * factor))


def _render(viewer: napari.Viewer, size: tuple[int, int], color: str) -> Pixels:
    with _setting(viewer.canvas, background_color_override=color):
        picture: Pixels = viewer.screenshot(size=size[::-1], flash=False)
    if np.abs(np.subtract(picture.shape[1::-1], size)).max() > 2:
        raise InputError(f"This display cannot render {size[0]} x {size[1]} pixels.")
    picture[..., 3] = 255
    return picture


def _matte(on_black: Pixels, on_white: Pixels) -> Pixels:
    """Recover colour and opacity from how much of each ground shows through."""
    black, white = on_black[..., :3].astype(np.float32), on_white[..., :3]
    opacity = (255 - (white - black).mean(axis=2, keepdims=True)).clip(0, 255)
    color = 255 * black / np.maximum(opacity, 1)
    return np.asarray(np.rint(np.concatenate([color, opacity], axis=2)).clip(0, 255), np.uint8)
