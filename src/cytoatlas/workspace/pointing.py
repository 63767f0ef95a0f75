"""What lies under the cursor, and what to say about it."""

from collections.abc import Sequence

import numpy as np

from cytoatlas.arrays import Bools, Floats
from cytoatlas.stability.maps import MAPS
from cytoatlas.workspace.model import DOMINANT, Workspace

Index = tuple[int, ...]


def brightest_on_ray(
    start: Floats, end: Floats, shown: Sequence[tuple[Floats, float]], brain: Bools
) -> Index | None:
    """Return the voxel that a maximum projection shows on a ray, or else the nearest one.

    `shown` holds each visible map with the top of its colour scale.
    """
    steps = np.linspace(start, end, int(2 * np.linalg.norm(end - start)) + 2)
    voxels = np.rint(steps).astype(np.intp).clip(0, np.subtract(brain.shape, 1))
    voxels = voxels[brain[tuple(voxels.T)]]
    if not len(voxels):
        return None
    brightness = [np.nan_to_num(volume[tuple(voxels.T)] / (top or 1)) for volume, top in shown]
    return tuple(voxels[np.max([np.zeros(len(voxels)), *brightness], axis=0).argmax()].tolist())


def describe_place(space: Workspace, index: Sequence[int]) -> list[str]:
    """Return lines of plain text: the region, its ancestry, and the position."""
    atlas, lines = space.shown_atlas, []
    assert atlas is not None
    annotation = space.regions.annotation or atlas.annotation
    if annotation is not None and (label := int(annotation.labels[tuple(index)])):
        *ancestors, region = (annotation.regions[i] for i in annotation.regions.lineage(label))
        lines.append(region.name + f" ({region.acronym})" * (region.acronym != region.name))
        lines += [" > ".join(ancestor.acronym for ancestor in ancestors)] * bool(ancestors)
    ap, dv, lr = np.multiply(index, atlas.grid.voxel_size) / 1000
    side = "left" if atlas.grid.hemisphere_mask("left")[tuple(index)] else "right"
    return [*lines, f"AP {ap:.2f}, DV {dv:.2f}, LR {lr:.2f} mm ({side})"]


def describe_values(space: Workspace, index: Sequence[int], shown: float | None) -> list[str]:
    """Return lines of plain text: the types' densities here, and the value that the map shows."""
    tested = space.assessment
    if tested is None or (row := tested.fit.atlas.row_at(index)) is None:
        return []
    fit, lines = tested.fit, []
    if not fit.fitted[row]:
        return ["No result here"]
    density, names = fit.density[[row]].toarray()[0], [str(space.selected_type), *space.pinned]
    if space.map_name == DOMINANT and density.any():
        names.insert(0, fit.panel.types[density.argmax()])
    for name in dict.fromkeys(names):
        column = fit.type_index(name)
        lines.append(f"{name}: density {density[column]:.3g}")
        if tested.split_half is not None:
            both, given = tested.split_half.evidence_at(row, column)
            lines[-1] += f", probability {both / max(given, 1):.2f} ({both} of {given})"
    if shown is not None and space.map_name not in ("density", "probability", DOMINANT):
        lines.append(f"{MAPS[space.map_name].title.capitalize()}: {shown:.3g}")
    if space.gene is not None:
        value = space.gene.volume[tuple(index)]
        lines.append(
            f"{space.gene.symbol}: " + ("not measured" if np.isnan(value) else f"{value:.3g}")
        )
    return lines
