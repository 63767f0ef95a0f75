"""Mapped cells: all of their positions, one cell's scores, and a group's pooled map."""

import colorsys
from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize, to_hex, to_rgba_array
from matplotlib.figure import Figure

from cytoatlas.arrays import Floats, Ints
from cytoatlas.density.result import UNITS, Fit
from cytoatlas.errors import InputError, check_kind
from cytoatlas.mapping import tables
from cytoatlas.mapping.levels import LABELS, UNMAPPED
from cytoatlas.mapping.result import CellKey, CellMapping
from cytoatlas.plot.colors import DENSITY, GREY, PROBABILITY
from cytoatlas.plot.maps import density_colors
from cytoatlas.plot.outlines import draw_outline, outline
from cytoatlas.plot.plate import Plate
from cytoatlas.plot.projections import project
from cytoatlas.plot.text import shortened
from cytoatlas.plot.views import VIEWS, View

_CONFIDENCE = dict(zip(LABELS, ("#009e73", "#56b4e9", "#e69f00", GREY), strict=True))
_MOST_KEYS, _MOST_VECTOR_POINTS = 40, 5000


class _TableView(View):
    """A view of a table's coordinates, which name no sides of a body."""

    @property
    def letters(self) -> tuple[str, ...]:
        ends = (("", "x"), ("z", ""), ("", "y"))  # each axis is named at its high end
        return ends[self.down] + ends[self.across]


class CellColors(NamedTuple):
    """(cells, 4) colours, with a key for groups or a scale for a measure."""

    rgba: Floats
    key: dict[str, str]
    scale: ScalarMappable | None


def cell_colors(mapping: CellMapping, by: str) -> CellColors:
    """Colour the cells by an annotation."""
    if tables.is_measure(mapping, by):
        values = tables.annotation_of(mapping, by).to_numpy(np.float64, na_value=np.nan)
        known = np.ma.masked_invalid(values)
        limits = np.quantile(known.compressed(), [0.01, 0.99])
        scale = ScalarMappable(Normalize(*limits), colormaps["viridis"].with_extremes(bad=GREY))
        return CellColors(scale.to_rgba(known), {}, scale)
    groups = tables.groups_of(mapping, by)
    key = {name: _group_color(number) for number, name in enumerate(groups.categories)}
    fixed = _CONFIDENCE if key.keys() <= _CONFIDENCE.keys() else {tables.NO_VALUE: GREY}
    key = {name: fixed.get(name, color) for name, color in key.items()}
    return CellColors(to_rgba_array(list(key.values()))[groups.codes], key, None)


def cell_points(mapping: CellMapping) -> tuple[Ints, Floats]:
    """Return the cells that have a position, and their places on the drawn grid.

    Each is moved a little within its voxel, so that cells which share one can all be seen.
    """
    cells = np.flatnonzero(mapping.placed.voxel >= 0)
    jitter = np.random.default_rng(0).uniform(-0.45, 0.45, (len(cells), 3))
    return cells, mapping.space.indices[mapping.placed.voxel[cells]] + jitter


def score_limits(volume: Floats) -> tuple[float, float]:
    """Return the scores between which the colours run: the best tenth of the voxels."""
    low, high = np.nanquantile(volume, [0.9, 1])
    low = low if low < high else np.nanmin(volume)
    return float(low), float(high if low < high else low + 1)


def mapped_cells(mapping: CellMapping, by: str | None = None) -> Figure:
    """Draw each mapped cell's best position from three sides, coloured by an annotation."""
    check_kind("mapping", mapping, CellMapping, "map_cells")
    by = tables.usual_annotation(mapping) if by is None else by
    plate, views = _plate(mapping, f"Cells by {by.removeprefix('mapped_')}")
    colors, drawn, (cells, points) = (
        cell_colors(mapping, by),
        mapping.space.drawn,
        cell_points(mapping),
    )
    kept = mapping.placed.level[cells] != UNMAPPED
    cells, points = cells[kept], points[kept] * drawn.grid.voxel_size / 1000
    style = {"s": np.clip(4000 / max(len(cells), 1), 0.5, 8), "linewidths": 0}
    for axes, view in zip(plate.panels, views, strict=True):
        draw_outline(axes, outline(view.turned(drawn.mask).max(axis=0), view.extent(drawn.grid)))
        dots = axes.scatter(
            points[:, view.across], points[:, view.down], c=colors.rgba[cells], **style
        )
        dots.set_rasterized(len(cells) > _MOST_VECTOR_POINTS)
    for name, color in list(colors.key.items())[:_MOST_KEYS]:
        plate.add_key(_unused(shortened(name, 40), plate), color)
    if colors.scale is not None:
        plate.add_color_bar(colors.scale, shortened(by, 40).replace("$", r"\$"))
    plate.note += (
        f"Best positions of the {len(cells):,} of {len(mapping.cells):,} cells with at least low "
        "confidence, scattered within their voxels."
        + f" The key names the first {_MOST_KEYS} groups."
        * (len(colors.key) > _MOST_KEYS)
    )
    return plate.set_width()


def cell_scores(mapping: CellMapping, cell: CellKey) -> Figure:
    """Draw a cell's highest scores from three sides, with its best position."""
    check_kind("mapping", mapping, CellMapping, "map_cells")
    index, drawn = mapping.cell_index(cell), mapping.space.drawn
    label, voxel = LABELS[mapping.placed.level[index]], mapping.placed.voxel[index]
    verdict = label + " confidence" * (label != "unmapped")
    plate, views = _plate(mapping, f"{shortened(mapping.cells.names[index], 80)}: {verdict}")
    volume = mapping.volume(index)
    colors = ScalarMappable(Normalize(*score_limits(volume)), DENSITY)
    best = mapping.space.indices[voxel] * drawn.grid.voxel_size / 1000
    for panel, view in enumerate(views):
        project(plate, panel, volume, drawn, view, colors)
        if voxel >= 0:
            ring = {"marker": "o", "fillstyle": "none", "color": "#00b0f0", "markersize": 7}
            plate.panels[panel].plot(best[view.across], best[view.down], **ring)  # type: ignore[arg-type]
    plate.add_color_bar(colors, f"score ({mapping.settings.method})")
    plate.note += "Maximum projections." + " The ring is the best position." * bool(voxel >= 0)
    return plate.set_width()


def pooled_cells(mapping: CellMapping, by: str, value: object, fit: Fit | None = None) -> Figure:
    """Draw a group's mean score, and below it the fitted density of that type."""
    check_kind("mapping", mapping, CellMapping, "map_cells")
    members, drawn = mapping.members(by, value), mapping.space.drawn
    maps = [(mapping.to_volume(mapping.pooled(members)), drawn)]
    scales = {"mean score": ScalarMappable(Normalize(*score_limits(maps[0][0])), PROBABILITY)}
    if fit is not None:
        if not mapping.space.fits(fit.atlas):
            raise InputError("The fit and the cells are on different atlases.")
        maps.append((fit.volume(str(value)), fit.atlas))
        scales[UNITS["density"]] = density_colors(maps[1][0])
    plate, views = _plate(mapping, f"{value}: {members.sum():,} cells", rows=len(maps))
    for row, (unit, colors) in enumerate(scales.items()):
        for column, view in enumerate(views):
            project(plate, 3 * row + column, *maps[row], view, colors)
        plate.add_color_bar(colors, unit)
    plate.note += "Maximum projections of the cells' mean score"
    plate.note += "." if fit is None else " (above), and of the type's fitted density (below)."
    return plate.set_width()


def _plate(mapping: CellMapping, subject: str, rows: int = 1) -> tuple[Plate, list[View]]:
    views = [_TableView(*view) if mapping.space.is_table else view for view in VIEWS]
    title = shortened(subject, 120) + " (simulated data)" * mapping.simulated
    plate = Plate(title, mapping.space.drawn.grid, views * rows, columns=3)
    if unit := getattr(mapping.atlas, "unit_um", None):
        plate.note = f"The scale bar takes the coordinates' unit as {unit:g} µm. "
    return plate, views


def _unused(label: str, plate: Plate) -> str:
    """Keep two names that were shortened alike from sharing one key."""
    taken = {text.get_text() for text in plate.texts}
    while label in taken:
        label += " "
    return label


def _group_color(number: int) -> str:
    if number < 18:  # the strong colours first, and no grey
        strong_first = [i for i in (*range(0, 20, 2), *range(1, 20, 2)) if i not in (14, 15)]
        return to_hex(colormaps["tab20"](strong_first[number]))
    return to_hex(colorsys.hls_to_rgb(number * 0.618034 % 1, (0.35, 0.5, 0.65)[number % 3], 0.75))
