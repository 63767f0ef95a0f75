"""Open napari on a fit or a study."""

import napari

from cytoatlas.experiments.experiment import PREFIX
from cytoatlas.gui.scene import scene_of
from cytoatlas.gui.study_box import StudyBox
from cytoatlas.io.study import Saveable, Study, as_assessment

_DOCKS = {PREFIX: "Panel experiments", "cell_mapping": "Single cells", "gene_models": "Gene models"}


def view(
    result: Saveable | Study, cell_type: str | None = None, *, viewer: napari.Viewer | None = None
) -> napari.Viewer:
    """Show a fit, its tests or a study in a viewer, by default a new one.

    A study's other results get their docks, as tabs beside the main one. In a script, call
    ``napari.run()`` afterwards.
    """
    viewer = viewer or napari.Viewer(title="cytoatlas")
    workspace, add_dock = scene_of(viewer).workspace, viewer.window.add_plugin_dock_widget
    fitted, main = result.assessment if isinstance(result, Study) else as_assessment(result), None
    if fitted is not None:
        workspace.show(fitted)
        if cell_type is not None:
            workspace.select_type(cell_type)
        main = add_dock("napari-cytoatlas", "Cell-type maps")[0]
    for start, title in _DOCKS.items():
        if isinstance(result, Study) and any(result.path.glob(f"{start}*.npz")):
            box = add_dock("napari-cytoatlas", title, tabify=True)[1].findChild(StudyBox)
            box.folder.value = result.path
            if fitted is None:  # beside a fit, their layers wait for Open
                box.open_button.click()
    if main is not None:
        main.raise_()
    return viewer


def view_until_closed(result: Saveable | Study, cell_type: str | None = None) -> None:
    """Show a result, and return when its window is closed."""
    viewer = view(result, cell_type)
    napari.run()
    del viewer  # held until here, so that it is not collected
