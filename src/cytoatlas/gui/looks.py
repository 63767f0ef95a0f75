"""How volumes look as napari layers: plain (data, settings, kind) descriptions."""

import colorsys
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex, to_rgba
from napari.utils.colormaps import Colormap, CyclicLabelColormap, DirectLabelColormap

from cytoatlas.arrays import Floats
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Region
from cytoatlas.density.result import Fit
from cytoatlas.plot.shell import brain_shell
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.maps import MAPS, map_volume
from cytoatlas.workspace.model import PIN_COLORS, GeneMap
from cytoatlas.workspace.regions import Selected

GENE_COLOR = "#8f6bff"
_HUES = ("green", "sky blue", "pink", "blue", "yellow", "orange", "vermilion", "violet")
COLOR_NAMES = dict(zip((*PIN_COLORS, GENE_COLOR), _HUES, strict=True))
_HIGHLIGHT = (0.35, 0.65, 1.0)
UNSUPPORTED_COLOR = "#3fd0f0"
_SIGNED = ("correlation", "gain")
# A part of a map keeps the whole's colour scale.
_SCALED_LIKE = {"thresholded": "density", "supported": "subsampled", "unsupported": "subsampled"}
_NO_RESULT = (0.5, 0.5, 0.5, 0.45)


class LayerSpec(NamedTuple):
    """A layer as napari's readers describe one."""

    data: Any
    settings: dict[str, Any]
    kind: str


def labels_spec(annotation: Annotation) -> LayerSpec:
    """Describe the regions, faint enough to see a map through."""
    colors = {i: _region_color(annotation.regions[i]) for i in annotation.label_ids.tolist()}
    clear = (0, 0, 0, 0)
    if max(colors) < 4096:  # napari spends a second compiling the other kind
        colormap = CyclicLabelColormap([colors.get(i, clear) for i in range(max(colors) + 1)])
    else:
        colormap = DirectLabelColormap(color_dict=colors | {None: clear})
    settings = placed(annotation.grid, "Regions", annotation.source.simulated)
    settings |= {"colormap": colormap, "opacity": 0.15}
    return LayerSpec(annotation.labels.copy(), settings, "labels")


def shell_spec(atlas: Atlas) -> LayerSpec:
    """Describe the see-through surface of the brain."""
    vertices, faces = brain_shell(atlas.mask)
    settings = placed(atlas.grid, "Brain shell", atlas.source.simulated) | {
        "colormap": Colormap([(0.8, 0.85, 0.95, 1)] * 2, name="cytoatlas shell"),
        "opacity": 0.22,
        "shading": "smooth",
    }
    return LayerSpec((vertices, faces), settings, "surface")


def result_spec(
    assessment: Assessment, cell_type: str, name: str, threshold: float = 0, color: str = ""
) -> LayerSpec:
    """Describe one of `MAPS`. With `color`, it is drawn in that one hue."""
    fit, kind = assessment.fit, MAPS[name]
    volume = np.where(fit.atlas.mask, map_volume(assessment, cell_type, name, threshold), 0)
    title = f"{cell_type} {kind.title}" if kind.of_type else kind.title.capitalize()
    largest = None
    if name == "probability":
        largest = 1.0
    elif name in _SCALED_LIKE:
        largest = float(np.nanmax(map_volume(assessment, cell_type, _SCALED_LIKE[name], 0)))
    spec = map_spec(volume, fit.atlas.grid, title, fit.simulated, name in _SIGNED, largest)
    return in_one_hue(spec, color) if color else spec


def pin_spec(assessment: Assessment, cell_type: str, color: str) -> LayerSpec:
    """Describe a pinned type's density."""
    spec = result_spec(assessment, cell_type, "density", color=color)
    spec.settings["name"] = f"Pinned: {spec.settings['name']}"
    return spec


def gene_spec(gene: GeneMap, atlas: Atlas) -> LayerSpec:
    """Describe a gene's expression."""
    volume, name = np.where(atlas.mask, gene.volume, 0), f"{gene.symbol} expression"
    return in_one_hue(map_spec(volume, atlas.grid, name, atlas.source.simulated), GENE_COLOR)


def region_spec(selected: Selected, atlas: Atlas) -> LayerSpec:
    """Describe the tint on the selected region. An image swaps and draws faster than labels."""
    settings = placed(atlas.grid, f"Region: {selected.region.name}", atlas.source.simulated) | {
        "colormap": Colormap([(*_HIGHLIGHT, 0), (*_HIGHLIGHT, 0.4)], name="cytoatlas region"),
        "contrast_limits": (0, 1),
        "rendering": "mip",
    }
    return LayerSpec(selected.mask().astype(np.float32), settings, "image")


def type_colors(fit: Fit) -> dict[str, str]:
    """Colour the types. The seven with the most density get the colour-blind-safe set."""
    largest_first = np.argsort(-fit.density.sum(axis=0), kind="stable")
    colors = [*PIN_COLORS, *(to_hex(_spaced_hue(n, 0.6)) for n in range(len(largest_first)))]
    return {
        fit.panel.types[column]: color for column, color in zip(largest_first, colors, strict=False)
    }


def dominant_spec(fit: Fit) -> LayerSpec:
    """Describe each voxel's densest type, as labels that count the types from 1."""
    colors = type_colors(fit)
    colormap = CyclicLabelColormap([(0, 0, 0, 0), *(to_rgba(colors[name]) for name in fit.types)])
    settings = placed(fit.atlas.grid, "Dominant type", fit.simulated)
    labels = (fit.dominant() + 1).astype(np.uint16)
    return LayerSpec(labels, settings | {"colormap": colormap, "opacity": 0.9}, "labels")


def confined(describe: Callable[[], LayerSpec], inside: Selected | None) -> LayerSpec:
    """Blank a map outside a region. It keeps the whole map's colour scale."""
    spec = describe()
    return spec if inside is None else spec._replace(data=np.where(inside.mask(), spec.data, 0))


def map_spec(
    volume: Floats,
    grid: Grid,
    name: str,
    simulated: bool,
    signed: bool = False,
    largest: float | None = None,
) -> LayerSpec:
    """Describe a map in its own units. It fades out towards 0, and NaN is grey in slices."""
    largest = largest or float(np.nanmax(np.abs(volume), initial=0)) or 1.0
    if signed:  # napari puts ticks only on round numbers
        largest = next((limit for limit in (0.1, 0.2, 0.5, 1.0) if limit >= largest), largest)
    settings = placed(grid, name, simulated) | {
        "colormap": _fading_colormap(signed),
        "contrast_limits": (-largest if signed else 0, largest),
        "rendering": "mip",
    }
    return LayerSpec(volume.astype(np.float32), settings, "image")


def in_one_hue(spec: LayerSpec, color: str) -> LayerSpec:
    """Redraw a map in one colour, so that it can lie beside another."""
    hue = to_rgba(color)[:3]
    colormap = Colormap([(*hue, 0), (*hue, 0.8), (*hue, 1)], name=f"cytoatlas {color}")
    spec.settings.update(colormap=colormap, opacity=0.75)
    return spec


def placed(grid: Grid, name: str, simulated: bool) -> dict[str, Any]:
    """Return the settings that every layer on a grid has."""
    name = name.replace("<", "<\u2060")  # an unseen joiner, lest napari's tooltips find a tag
    return {
        "name": f"{name} (simulated)" if simulated else name,
        "scale": tuple(side / 1000 for side in grid.voxel_size),
        "units": ("mm",) * 3,
        "axis_labels": ("AP", "DV", "LR"),
        "blending": "translucent_no_depth",
    }


@cache
def _fading_colormap(signed: bool) -> Colormap:
    values = np.linspace(-1 if signed else 0, 1, 257)
    glow = colormaps["inferno"](0.2 + 0.8 * values.clip(min=0))
    colors = np.where(values[:, None] < 0, colormaps["Blues_r"](0.1 - 0.6 * values), glow)
    colors[:, 3] = np.minimum(4 * np.abs(values), 1)
    name = "cytoatlas signed" if signed else "cytoatlas glow"
    return Colormap(colors, name=name, nan_color=_NO_RESULT)


def _region_color(region: Region) -> tuple[float, ...]:
    return to_rgba(region.color or _spaced_hue(region.id, 0.45))


def _spaced_hue(number: int, saturation: float) -> tuple[float, float, float]:
    golden_ratio = 0.618034  # keeps neighbouring numbers apart in hue
    return colorsys.hsv_to_rgb(number * golden_ratio % 1, saturation, 0.95)
