import numpy as np
import pandas as pd
from qtpy.QtWidgets import QAbstractSpinBox, QCheckBox, QComboBox, QPushButton, QWidget

import cytoatlas as ca
from cytoatlas.gui.camera import side_marks
from cytoatlas.gui.guests import CAPTION
from cytoatlas.workspace.experiments import ReadyExperiment
from cytoatlas.workspace.gene_models import ReadyModels
from cytoatlas.workspace.mapping import PickedCell, ReadyCells


def test_all_docks_take_turns_on_one_canvas(app, phantom):
    random, runner, fit = np.random.default_rng(0), ca.Runner(), phantom.fit()
    counts = pd.DataFrame(random.poisson(phantom.profiles[[0, 1] * 30] ** 2), columns=phantom.genes)
    cells = ca.Cells.from_matrix(counts.to_numpy(), [f"c{n}" for n in range(60)], phantom.genes)
    voxels = pd.DataFrame(phantom.volumes[phantom.mask], columns=phantom.genes)
    voxels[["x", "y", "z"]] = np.argwhere(phantom.mask)
    voxels.to_csv(table := phantom.folder / "voxels.csv", index=False)
    places = pd.DataFrame(random.random((60, 2)), columns=["x", "y"])
    fitted = ca.fit_gene_models(counts.iloc[:, 1:3], places, "s(x, y, k=8)", family="gaussian")

    add, overlays = app.viewer.window.add_plugin_dock_widget, app.viewer.canvas.overlays
    titles = "Single cells", "Panel experiments", "Gene models"
    mapping, experiments, models = (add("napari-cytoatlas", title)[1].state for title in titles)
    roles = ("labels", "map", "cells", "cell values", "experiment", "surface beside atlas")

    def seen():
        """Return the roles in view, and the first line of each caption that can be read."""
        app.settle()
        texts = [overlays[name] for name in ("text", CAPTION) if name in overlays]
        return (
            [role for role in roles if app.layer(role) is not None and app.layer(role).visible],
            [text.text.split("\n")[0] for text in texts if text.visible and text.opacity],
        )

    app.workspace.show(ca.Assessment(fit))
    assert (start := seen())[0] == ["labels", "map"]
    mapping.set_ready(ready := ReadyCells.prepare(ca.map_cells(fit.atlas, cells)))
    mapping.set_pick(picked := PickedCell.prepare(ready, 0))
    assert seen() == (of_cell := (["labels", "cells", "cell values"], ["c0"]))
    experiments.add(ReadyExperiment.prepare(dropped := ca.drop(fit, ["Right back"]), runner))
    assert seen() == (of_experiment := (["labels", "experiment"], [dropped.title]))
    assert mapping.pick is None

    models.set_models(ReadyModels.prepare(fitted, None, None, runner))
    assert seen() == (of_gene := (["labels", "map", "cells", "surface beside atlas"], start[1]))
    assert experiments.view == "main"
    experiments.show("after")
    assert seen() == of_experiment
    mapping.set_pick(picked)
    assert seen() == of_cell

    mapping.set_ready(ReadyCells.prepare(ca.map_cells(ca.read_atlas_table(table), cells)))
    assert seen() == (["cells"], [])
    assert {mark.visible for mark in side_marks(app.viewer).values()} == {False}
    experiments.show("difference")
    assert seen() == of_experiment
    assert {mark.visible for mark in side_marks(app.viewer).values()} == {True}
    experiments.show("main")
    assert seen() == (["labels", "map", "surface beside atlas"], of_gene[1])

    app.dock.export.study.folder.value = phantom.folder / "study"
    app.click(app.dock.export.study.save_button)
    saved = ca.load(phantom.folder / "study")
    assert saved.fit.hash == fit.hash
    assert [r.kind.split("_")[0] for r in saved.analyses] == ["experiment", "cell", "gene"]

    window = app.frame.parent()
    frames = window.tabifiedDockWidgets(app.frame)
    assert len(frames) == 3
    kinds = QAbstractSpinBox, QCheckBox, QComboBox, QPushButton
    controls = [c for frame in (app.frame, *frames) for c in frame.widget().findChildren(QWidget)]
    controls = [c for c in controls if isinstance(c, kinds)]
    bare = [c for c in controls if not (c.toolTip() or c.parent().toolTip())]
    assert [(type(c).__name__, getattr(c, "text", str)()) for c in bare] == []
