"""How volumes look as napari layers: plain (data, settings, kind) descriptions."""

import colorsys
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgba
from napari.utils.colormaps import Colormap, CyclicLabelColormap, DirectLabelColormap

from cytoatlas.arrays import Floats
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Region
from cytoatlas.density.result import OF_WHOLE_FIT, Fit, Quantity
from cytoatlas.plot.shell import brain_shell

# Okabe and Ito's colour-blind-safe set, less black; those unlike the main map come first.
PIN_COLORS = ("#009e73", "#56b4e9", "#cc79a7", "#0072b2", "#f0e442", "#e69f00", "#d55e00")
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
    settings = _placed(annotation.grid, "Regions", annotation.source.simulated)
    settings |= {"colormap": colormap, "opacity": 0.15}
    return LayerSpec(annotation.labels.copy(), settings, "labels")


def shell_spec(atlas: Atlas) -> LayerSpec:
    """Describe the see-through surface of the brain."""
    vertices, faces = brain_shell(atlas.mask)
    settings = _placed(atlas.grid, "Brain shell", atlas.source.simulated) | {
        "colormap": Colormap([(0.8, 0.85, 0.95, 1)] * 2, name="cytoatlas shell"),
        "opacity": 0.22,
        "shading": "smooth",
    }
    return LayerSpec((vertices, faces), settings, "surface")


def fit_spec(fit: Fit, cell_type: str, quantity: Quantity, color: str | None = None) -> LayerSpec:
    """Describe one of a fit's maps. With `color`, it is drawn in that one hue."""
    volume = np.where(fit.atlas.mask, fit.volume(cell_type, quantity), 0)
    name = quantity.replace("_", " ")
    name = name.capitalize() if quantity in OF_WHOLE_FIT else f"{cell_type} {name}"
    spec = map_spec(volume, fit.atlas.grid, name, fit.simulated, signed=quantity == "correlation")
    if color is not None:
        hue = to_rgba(color)[:3]
        colormap = Colormap([(*hue, 0), (*hue, 0.8), (*hue, 1)], name=f"cytoatlas {color}")
        spec.settings.update(
            colormap=colormap, opacity=0.75, name=f"Pinned: {spec.settings['name']}"
        )
    return spec


def map_spec(volume: Floats, grid: Grid, name: str, simulated: bool, *, signed: bool) -> LayerSpec:
    """Describe a map in its own units. It fades out towards 0, and NaN is grey in slices."""
    largest = float(np.nanmax(np.abs(volume), initial=0)) or 1.0
    if signed:
        largest = 0.5 if largest <= 0.5 else max(largest, 1.0)  # napari ticks only round numbers
    settings = _placed(grid, name, simulated) | {
        "colormap": _fading_colormap(signed),
        "contrast_limits": (-largest if signed else 0, largest),
        "rendering": "mip",
    }
    return LayerSpec(volume.astype(np.float32), settings, "image")


def _placed(grid: Grid, name: str, simulated: bool) -> dict[str, Any]:
    return {
        "name": f"{name} (simulated)" if simulated else name,
        "scale": tuple(side / 1000 for side in grid.voxel_size),
        "units": ("mm",) * 3,
        "axis_labels": ("AP", "DV", "LR"),
        "blending": "translucent_no_depth",
    }


def _fading_colormap(signed: bool) -> Colormap:
    values = np.linspace(-1 if signed else 0, 1, 257)
    glow = colormaps["inferno"](0.2 + 0.8 * values.clip(min=0))
    colors = np.where(values[:, None] < 0, colormaps["Blues_r"](0.1 - 0.6 * values), glow)
    colors[:, 3] = np.minimum(4 * np.abs(values), 1)
    name = "cytoatlas signed" if signed else "cytoatlas glow"
    return Colormap(colors, name=name, nan_color=_NO_RESULT)


def _region_color(region: Region) -> tuple[float, ...]:
    golden_ratio = 0.618034  # keeps neighbouring ids apart in hue
    return to_rgba(region.color or colorsys.hsv_to_rgb(region.id * golden_ratio % 1, 0.45, 0.95))
