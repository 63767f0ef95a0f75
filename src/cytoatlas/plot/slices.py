"""Sections through a map, with regions' outlines and an anatomical template."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from numpy.typing import NDArray

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.partition import Level, Partition, partition
from cytoatlas.density.regions import annotation_for, region_table
from cytoatlas.density.result import UNITS, Fit
from cytoatlas.errors import InputError
from cytoatlas.io.anatomy import Anatomy, Backdrop
from cytoatlas.plot.colors import TEMPLATE, see_through
from cytoatlas.plot.maps import density_colors, draw_image, draw_map
from cytoatlas.plot.outlines import draw_outline, outline
from cytoatlas.plot.plate import Plate
from cytoatlas.plot.text import (
    fit_of,
    part_label,
    shortened,
    type_name,
    type_title,
)
from cytoatlas.plot.views import Extent, Plane, View, view_of
from cytoatlas.stability.assessment import Assessment

_COLUMNS = 4
_REGION_COLORS = colormaps["tab20"]([*range(0, 14, 2), 16, 18, *range(3, 14, 2), 17], 0.7)
_OTHER_REGIONS = "0.85"


def sections(
    fit: Fit | Assessment,
    cell_type: str | int,
    positions: int | Sequence[float] = 12,
    *,
    plane: Plane = "coronal",
    anatomy: Anatomy | None = None,
) -> Figure:
    """Draw a series of sections through a type's density.

    Parameters
    ----------
    positions
        How many to spread over the brain, or their places in mm from the grid's first slice.
    anatomy
        Finer outlines than the fit's annotation gives, and a template to draw on.
    """
    return sections_on(None, fit, cell_type, positions, plane, anatomy)


def sections_on(
    used: Plate | None,
    result: Fit | Assessment,
    cell_type: str | int,
    positions: int | Sequence[float],
    plane: Plane,
    anatomy: Anatomy | None,
) -> Plate:
    """Draw `sections`, over the same sections of another type if those are given."""
    fit, title = fit_of(result), type_title(result, cell_type)
    view, volume, grid = view_of(plane), fit.volume(cell_type), fit.atlas.grid
    slices = _choose_slices(fit.atlas, view, positions)
    plate = used.wiped(title) if used else Plate(title, grid, [view] * len(slices), _COLUMNS)
    knife = _Knife(fit.atlas, fit.atlas.annotation, anatomy, view)
    for panel, index in enumerate(slices):
        knife.draw_density(plate, panel, volume, index)
        plate.captions[panel] = f"{index * view.step(grid):.4g} mm"
    plate.add_color_bar(density_colors(volume), UNITS["density"])
    plate.note = f"{view.name.capitalize()} sections, in {view.origin}.{knife.note}"
    return plate.set_width()


def top_section(
    fit: Fit | Assessment,
    cell_type: str | int,
    annotation: Annotation | None = None,
    *,
    level: Level = "major",
    plane: Plane = "coronal",
    anatomy: Anatomy | None = None,
) -> Figure:
    """Draw the section in which a type's top region holds most of it, beside the annotation.

    The top region is that with the largest ``fraction``. With none, the whole brain stands in.
    """
    result, fit = fit, fit_of(fit)
    view, name, grid = view_of(plane), type_name(fit, cell_type), fit.atlas.grid
    annotation, volume = annotation_for(fit, annotation), fit.volume(name)
    table, cut = (
        region_table(fit, annotation, level=level, types=[name]),
        partition(annotation, level),
    )
    inside, found = fit.atlas.mask, "It has no top region."
    if len(top := table[table["rank"] == 1]):
        row = top.iloc[0]
        inside = cut.index == [part.id for part in cut.parts].index(row["region_id"])
        region = shortened(f"{row['name']} ({row['acronym']})", 120)
        found = f"Bold outline: {region}, which holds {row['fraction']:.1%} of the density."
    weights = np.where(inside, np.nan_to_num(volume), 0)
    index = int(view.turned(weights if weights.any() else inside).sum(axis=(1, 2)).argmax())

    plate = Plate(type_title(result, name), grid, [view] * 2, columns=2)
    knife = _Knife(fit.atlas, annotation, anatomy, view)
    knife.draw_density(plate, 0, volume, index)
    _draw_parts(plate, 1, cut, view.turned(cut.index)[index], view.extent(grid))
    for axes in plate.panels if len(top) else ():
        draw_outline(axes, outline(view.turned(inside)[index], view.extent(grid)), 1.2, "black")
    plate.captions[:] = "density", "annotation"
    plate.add_color_bar(density_colors(volume), UNITS["density"])
    place = f"{index * view.step(grid):.4g} {view.origin}"
    plate.note = f"{found} {view.name.capitalize()} section, {place}.{knife.note}"
    return plate.set_width()


class _Knife:
    """Cuts the map, the outlines and the template at the same place."""

    def __init__(
        self, atlas: Atlas, annotation: Annotation | None, anatomy: Anatomy | None, view: View
    ) -> None:
        anatomy = anatomy or Anatomy()
        anatomy.require_over(atlas)
        own = atlas.mask if annotation is None else annotation.labels
        self.atlas, self.view, self.template = atlas, view, anatomy.template
        self.labels = anatomy.outlines or Backdrop(own, atlas.grid, "the annotation")
        # Another volume's brain may reach beyond the atlas's, where blank does not mean zero.
        self.note = " Dotted: the edge of the measured brain." * (anatomy != Anatomy())

    def draw_density(self, plate: Plate, panel: int, volume: Floats, index: int) -> None:
        axes, view, colors = plate.panels[panel], self.view, density_colors(volume)
        if self.template:
            (grey, extent), (low, high) = self._cut(self.template, index), self.template.limits
            draw_image(axes, grey, extent, TEMPLATE, vmin=low, vmax=high, interpolation="bilinear")
            colors = ScalarMappable(colors.norm, see_through(colors.get_cmap()))
        values, brain = view.turned(volume)[index], view.turned(self.atlas.mask)[index]
        draw_map(plate, axes, values, brain, view.extent(self.atlas.grid), colors)
        labels, extent = self._cut(self.labels, index)
        draw_outline(axes, outline(labels, extent), 0.2, "0.45")
        draw_outline(axes, outline(labels != 0, extent))
        if self.note:
            draw_outline(axes, outline(brain, view.extent(self.atlas.grid)), 0.5, "black", ":")

    def _cut(self, backdrop: Backdrop, index: int) -> tuple[NDArray[Any], Extent]:
        """Return its section nearest to one of the atlas's, which is empty beyond its ends."""
        view, start = self.view, backdrop.start_on(self.atlas.grid)
        place = index * view.step(self.atlas.grid) - start[view.along]
        own, stack = round(place / view.step(backdrop.grid)), view.turned(backdrop.values)
        section = stack[own] if 0 <= own < len(stack) else np.zeros_like(stack[0])
        return section, view.extent(backdrop.grid, start)


def _choose_slices(atlas: Atlas, view: View, positions: int | Sequence[float]) -> list[int]:
    stack, step = view.turned(atlas.mask), view.step(atlas.grid)
    if isinstance(positions, int | np.integer):
        first, last = np.flatnonzero(stack.any(axis=(1, 2)))[[0, -1]]
        count = min(positions, last - first + 1)
        slices = np.arange(count) * ((last - first + 1) // max(count, 1))
        slices += (first + last - slices.max(initial=0)) // 2
    else:
        slices = np.rint(np.divide(positions, step))
    if not slices.size or not ((slices >= 0) & (slices < len(stack))).all():
        raise InputError(
            f"positions must be a number of sections, or places from 0 to "
            f"{(len(stack) - 1) * step:g} mm, not {positions!r}."
        )
    return [int(index) for index in slices]


def _draw_parts(plate: Plate, panel: int, cut: Partition, section: Ints, extent: Extent) -> None:
    """Colour the largest parts of a section, and name them in the key."""
    present, sizes = np.unique(section[section >= 0], return_counts=True)
    named = np.sort(present[np.argsort(-sizes)[: len(_REGION_COLORS)]])
    numbers = np.where(section >= 0, len(named), np.nan)
    for number, part in enumerate(named):
        numbers[section == part] = number
        plate.add_key(
            part_label(cut.parts[part].acronym, cut.parts[part].name), _REGION_COLORS[number]
        )
    if len(present) > len(named):
        plate.add_key("smaller regions", _OTHER_REGIONS)
    colors = ListedColormap([*_REGION_COLORS[: len(named)], _OTHER_REGIONS])
    draw_image(plate.panels[panel], numbers, extent, colors, vmin=-0.5, vmax=len(named) + 0.5)
    draw_outline(plate.panels[panel], outline(section >= 0, extent))
