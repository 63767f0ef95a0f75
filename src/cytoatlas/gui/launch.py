"""Open napari on a fit."""

import napari

from cytoatlas.gui.scene import scene_of
from cytoatlas.io.study import Saveable, as_assessment


def view(
    result: Saveable, cell_type: str | None = None, *, viewer: napari.Viewer | None = None
) -> napari.Viewer:
    """Show a fit or its tests in a viewer, by default a new one, with the main dock open.

    In a script, call ``napari.run()`` afterwards.
    """
    viewer = viewer or napari.Viewer(title="cytoatlas")
    workspace = scene_of(viewer).workspace
    workspace.show(as_assessment(result))
    if cell_type is not None:
        workspace.select_type(cell_type)
    viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Cell-type maps")
    return viewer


def view_until_closed(result: Saveable, cell_type: str | None = None) -> None:
    """Show a fit, and return when its window is closed."""
    viewer = view(result, cell_type)
    napari.run()
    del viewer  # held until here, so that it is not collected
