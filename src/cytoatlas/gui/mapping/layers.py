"""Which layers the single-cell dock calls for."""

from functools import partial

import numpy as np
from napari.utils.colormaps import Colormap

from cytoatlas.arrays import Floats
from cytoatlas.data.atlas import Atlas
from cytoatlas.gui import looks
from cytoatlas.gui.wishes import Wish
from cytoatlas.mapping.levels import UNMAPPED
from cytoatlas.mapping.space import Space
from cytoatlas.plot.mapping import cell_points, score_limits
from cytoatlas.workspace.mapping import (
    GenePreview,
    MappingState,
    PickedCell,
    PickedGroup,
    ReadyCells,
)
from cytoatlas.workspace.model import Workspace

POINTS, VALUES, MARKED = "cells", "cell values", "cell voxels"
_BLUE = [(0, 0.45, 1, alpha) for alpha in (0, 0.8, 0.8)]
_SEE_THROUGH_GREEN = [(0, 0.8, 0.45, alpha) for alpha in (0, 0.4, 0.65)]  # a density lies under it


def cell_wishes(workspace: Workspace) -> dict[str, Wish]:
    """Return the wanted layers by role."""
    state, wishes = workspace.part(MappingState), dict[str, Wish]()
    if (space := state.space) is None:
        return wishes
    atlas, pick, ready = space.drawn, state.pick, state.ready
    if not state.shares_anatomy:
        if atlas.annotation is not None:
            wishes["labels"] = atlas.annotation, partial(looks.labels_spec, atlas.annotation)
        wishes["shell"] = space.atlas, partial(_shell_spec, space)
    if isinstance(pick, PickedCell):
        name = f"{pick.name} confident voxels"
        wishes[VALUES] = pick, partial(_scores_spec, pick.scores, atlas, f"{pick.name} score")
        wishes[MARKED] = pick, partial(_marked_spec, pick.confident, atlas, name)
    elif isinstance(pick, PickedGroup):
        wishes[VALUES] = pick, partial(_pooled_spec, pick, atlas)
    elif isinstance(pick, GenePreview):
        wishes[VALUES] = pick, partial(_map_spec, pick.expression, atlas, f"{pick.name} expression")
        wishes[MARKED] = pick, partial(_marked_spec, pick.on, atlas, f"{pick.name} on")
    if ready is not None and not isinstance(pick, GenePreview):
        shown = state.shows_unmapped
        wishes[POINTS] = (ready, shown), partial(_points_spec, ready, shown)
    return wishes


def _shell_spec(space: Space) -> looks.LayerSpec:
    spec = looks.shell_spec(space.drawn)
    if space.is_table:
        spec.settings.update(name="Tissue shell")
    return spec


def _points_spec(ready: ReadyCells, with_unmapped: bool) -> looks.LayerSpec:
    mapping, atlas = ready.mapping, ready.mapping.space.drawn
    cells, points = cell_points(mapping)
    kept = (mapping.placed.level[cells] != UNMAPPED) | with_unmapped
    cells, points = cells[kept], points[kept]
    size = max(atlas.mask.shape) / 66 * np.clip((2000 / max(len(cells), 1)) ** 0.3, 0.35, 1)
    name = f"Cells by {ready.by.removeprefix('mapped_')}"
    settings = looks.placed(atlas.grid, name, mapping.simulated) | {
        "face_color": ready.colors.rgba[cells] if len(cells) else "white",
        "size": np.where(mapping.placed.level[cells] == UNMAPPED, size / 2, size),
        "border_width": 0,
        "metadata": {"cells": cells},
    }
    return looks.LayerSpec(points, settings, "points")


def _map_spec(volume: Floats, atlas: Atlas, name: str, outside: float = 0) -> looks.LayerSpec:
    filled = np.where(atlas.mask, volume, outside)
    return looks.map_spec(filled, atlas.grid, name, atlas.source.simulated)


def _scores_spec(scores: Floats, atlas: Atlas, name: str) -> looks.LayerSpec:
    spec = _map_spec(scores, atlas, name, float(np.nanmin(scores)))
    spec.settings["contrast_limits"] = score_limits(scores)
    return spec


def _pooled_spec(pick: PickedGroup, atlas: Atlas) -> looks.LayerSpec:
    spec = _scores_spec(pick.pooled, atlas, f"{pick.name} mean score")
    spec.settings["colormap"] = Colormap(_SEE_THROUGH_GREEN, name="cytoatlas pooled")
    return spec


def _marked_spec(marked: Floats, atlas: Atlas, name: str) -> looks.LayerSpec:
    spec = _map_spec(np.nan_to_num(marked), atlas, name)
    spec.settings["colormap"] = Colormap(_BLUE, name="cytoatlas marked")
    return spec
