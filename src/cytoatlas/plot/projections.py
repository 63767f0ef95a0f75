"""Maximum projections inside the brain's outline."""

from collections.abc import Sequence

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from cytoatlas.arrays import Floats
from cytoatlas.data.atlas import Atlas
from cytoatlas.density.result import UNITS, Fit
from cytoatlas.errors import InputError, check_kind
from cytoatlas.plot.colors import DENSITY, PROBABILITY
from cytoatlas.plot.maps import density_colors, draw_map
from cytoatlas.plot.outlines import draw_outline, outline
from cytoatlas.plot.plate import PAGE_WIDTH_MM, Plate
from cytoatlas.plot.text import fit_of, shortened, title_for, type_name, type_title, verdict_of
from cytoatlas.plot.views import VIEWS, Plane, View, view_of
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.halves import THRESHOLDS, SplitHalves

_NOTE = "Maximum projections."
_SHEET_COLUMNS = 6


def density(fit: Fit | Assessment, cell_type: str | int) -> Figure:
    """Draw a type's maximum density from the side, from behind and from above."""
    return density_on(None, fit, cell_type)


def density_on(used: Plate | None, result: Fit | Assessment, cell_type: str | int) -> Plate:
    """Draw `density`, over another type's figure if one is given."""
    fit, title = fit_of(result), type_title(result, cell_type)
    volume = fit.volume(cell_type)
    plate = used.wiped(title) if used else Plate(title, fit.atlas.grid, VIEWS, columns=3)
    colors = density_colors(volume)
    for panel, view in enumerate(VIEWS):
        project(plate, panel, volume, fit.atlas, view, colors)
    plate.add_color_bar(colors, UNITS["density"])
    plate.note = _NOTE + " The fit gives this type no density." * (not (volume > 0).any())
    return plate.set_width()


def probability(
    halves: SplitHalves, cell_type: str | int, threshold: float = THRESHOLDS[0]
) -> Figure:
    """Draw a type's density, its probability, and the density that reaches a threshold."""
    check_kind("halves", halves, SplitHalves, "split_half")
    fit, volume = halves.fit, halves.fit.volume(cell_type)
    colors, likely = density_colors(volume), ScalarMappable(Normalize(0, 1), PROBABILITY)
    maps = {
        "density": (volume, colors),
        "probability": (halves.probability(cell_type), likely),
        f"density at probability ≥ {threshold:g}": (
            halves.thresholded(cell_type, threshold),
            colors,
        ),
    }
    cells = [(view, *shown) for view in VIEWS for shown in maps.values()]
    title = title_for(fit, type_name(fit, cell_type))
    plate = Plate(title, fit.atlas.grid, [view for view, _, _ in cells], columns=len(maps))
    for panel, (view, values, scale) in enumerate(cells):
        project(plate, panel, values, fit.atlas, view, scale)
    plate.captions[: len(maps)] = maps
    plate.add_color_bar(colors, UNITS["density"])
    plate.add_color_bar(likely, "probability (0 to 1)")
    plate.note = (
        f"{_NOTE} Probability that one half of the genes finds the type where the other does, "
        f"over {halves.n_trials:,} splits."
    )
    return plate.set_width()


def sheet(
    fit: Fit | Assessment, types: Sequence[str | int] | None = None, *, plane: Plane = "sagittal"
) -> Figure:
    """Draw one projection of each type, scaled to its own maximum."""
    result, fit = fit, fit_of(fit)
    names = fit.types if types is None else [type_name(fit, cell_type) for cell_type in types]
    if not names:
        raise InputError("The list of types is empty.")
    view, colors = view_of(plane), ScalarMappable(Normalize(0, 1), DENSITY)
    subject = (
        "All types"
        if len(names) == len(fit.types)
        else f"{len(names):,} of {len(fit.types):,} types"
    )
    columns = max(_SHEET_COLUMNS, int(np.sqrt(len(names) / 1.8)))
    plate = Plate(title_for(fit, subject), fit.atlas.grid, [view] * len(names), columns)
    for panel, name in enumerate(names):
        volume = fit.volume(name)
        peak = np.fmax.reduce(volume, None, initial=0)
        project(plate, panel, volume / (peak or 1), fit.atlas, view, colors)
        maximum = f"max. {peak:.3g}" if peak else "no density"
        plate.captions[panel] = f"{shortened(name, 120)}\n{maximum}"
        if peak and (verdict := verdict_of(result, name)):
            plate.captions[panel] += f", {verdict.partition(' from ')[0]}"
    plate.add_color_bar(colors, "density / the type's maximum")
    plate.note = f"{_NOTE} Each type's maximum is in arbitrary units."
    return plate.set_width(PAGE_WIDTH_MM * columns / _SHEET_COLUMNS)


def project(
    plate: Plate, panel: int, volume: Floats, atlas: Atlas, view: View, colors: ScalarMappable
) -> None:
    """Draw a volume's projection in one panel of a plate."""
    axes, extent = plate.panels[panel], view.extent(atlas.grid)
    brain = view.turned(atlas.mask).max(axis=0)
    draw_map(plate, axes, np.fmax.reduce(view.turned(volume)), brain, extent, colors)
    draw_outline(axes, outline(brain, extent))
