"""Make a napari layer from its description, or give one other content."""

from collections.abc import Callable
from typing import Any

import napari

from cytoatlas.gui.looks import LayerSpec


def new_layer(describe: Callable[[], LayerSpec]) -> Any:
    """Build a layer that is in no viewer yet. Call it in a worker."""
    layer = napari.layers.Layer.create(*describe())
    # Our labels are not for painting, and these tools' previews are slow to add.
    for tool in ("polygon", "brush_stroke"):
        if preview := getattr(layer, "_overlays", {}).get(tool):
            preview.visible = False
    return layer


def swap(layer: Any, spec: LayerSpec) -> bool:
    """Give an image other content, if that is an image like it. A chosen colormap stays."""
    if spec.kind != "image" or spec.data.ndim != layer.ndim:
        return False
    layer.data = spec.data
    limits = spec.settings["contrast_limits"]
    if tuple(layer.contrast_limits_range) != limits or tuple(layer.contrast_limits) != limits:
        layer.contrast_limits = layer.contrast_limits_range = limits
    layer.name = spec.settings["name"]
    if tuple(layer.scale) != spec.settings["scale"]:
        layer.scale = spec.settings["scale"]
    colormap = spec.settings["colormap"]
    if layer.colormap.name.startswith("cytoatlas") and layer.colormap.name != colormap.name:
        layer.colormap = colormap
    if tuple(layer.translate) != (start := spec.settings.get("translate", (0,) * layer.ndim)):
        layer.translate = start
    return True
