import anndata
import numpy as np
import pandas as pd
from qtpy.QtCore import QThreadPool

import cytoatlas as ca
from cytoatlas.data.grid import Grid
from cytoatlas.gui.genemodels.dock import GeneModelDock
from cytoatlas.gui.guests import Guest
from cytoatlas.gui.looks import map_spec


def test_from_a_file_of_spots_to_a_surface_a_panel_and_a_study(make_napari_viewer, qtbot, tmp_path):
    random, viewer = np.random.default_rng(0), make_napari_viewer()
    places = random.random((150, 2)) * [400, 200]
    table = pd.DataFrame({"cell type": ["a", "b"] * 75}, [f"c{n}" for n in range(150)])
    rates = np.column_stack([np.zeros(150), places[:, 0] / 10, places[:, 1] / 10])
    counts = pd.DataFrame(random.poisson(rates), table.index, ["None", "Right", "Down"])
    anndata.AnnData(counts, table, obsm={"spatial": places}).write_h5ad(tmp_path / "spots.h5ad")
    dock = GeneModelDock(viewer)
    viewer.window.add_dock_widget(dock)

    def click(button):
        button.click()
        qtbot.waitUntil(lambda: not dock.jobs.is_busy and dock.scene.is_settled, timeout=120_000)
        return dock.jobs.message.text()

    assert click(dock.fit.fit_button) == "Choose a file of cells."
    dock.fit.cells.value = tmp_path / "spots.h5ad"
    qtbot.waitUntil(lambda: dock.state.cells is not None, timeout=20_000)
    dock.fit.model.groups["Cell type"].setCurrentText("cell type")
    assert dock.fit.model.formula.text() == "`cell type` + s(spatial1, spatial2, k=50)"
    assert "Fitted 2 of 3 genes" in click(dock.fit.fit_button)
    assert dock.genes.table.texts("status") == ["too few values", "ok", "ok"]

    layer = dock.guest.layer
    assert (layer.name, viewer.dims.ndisplay) == ("Right fitted", 2)
    assert layer.get_value((100, 350), world=True) > 3 * layer.get_value((100, 50), world=True)
    dock.genes.search.setText("dow")
    dock.genes.search.returnPressed.emit()
    qtbot.waitUntil(lambda: layer.name == "Down fitted")
    dock.genes.plot.draw()
    assert dock.genes.plot.figure.axes[0].get_title() == "Down"

    models = dock.state.models
    dock.fit.model.formula.setText("s(nowhere)")
    assert "no column 'nowhere'" in click(dock.fit.fit_button)
    dock.fit.model.formula.setText("s(spatial1)")
    dock.fit.fit_button.click()
    assert click(dock.jobs.cancel_button) == "Cancelled."
    assert dock.state.models is models

    dock.use.file.value = tmp_path / "panel.csv"
    click(dock.use.panel_button)
    assert ca.read_panel(dock.workspace.offered_panel).types == ("a", "b")
    dock.use.study.folder.value = tmp_path / "study"
    click(dock.use.study.save_button)
    click(dock.use.study.open_button)
    assert dock.state.models is not models
    assert (dock.state.models.hash, dock.guest.layer.name) == (models.hash, "Down fitted")

    class InMillimetres(Guest):
        def wishes(self):
            grid = Grid.regular((2, 2, 2), 200)
            return {"other": (1, lambda: map_spec(np.ones((2, 2, 2)), grid, "other", False))}

        def claim(self):
            return None

    dock.scene.guest(InMillimetres)
    qtbot.waitUntil(lambda: dock.scene.is_settled and len(viewer.layers) == 2, timeout=20_000)
    assert viewer.layers.extent.units is not None
    assert QThreadPool.globalInstance().waitForDone(20_000)


def test_a_typed_formula_is_kept_and_may_name_any_column(make_napari_viewer, qtbot, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.poisson(9, (80, 3)), columns=["dose", "Gad1", "Sst"])
    table.assign(spatial1=random.permutation(80)).to_csv(tmp_path / "spots.csv", index=False)
    viewer = make_napari_viewer()
    dock = GeneModelDock(viewer)
    viewer.window.add_dock_widget(dock)
    dock.fit.cells.value = tmp_path / "spots.csv"
    qtbot.waitUntil(lambda: dock.state.cells is not None and not dock.jobs.is_busy, timeout=20_000)
    box = dock.fit.model
    box.library.setChecked(True)
    box.family.setCurrentText("gaussian")
    assert box.formula.text() == "s(spatial1, k=10)"
    box.formula.setText("spatial1")
    box.family.setCurrentText("nb")
    box.offer(dock.state.cells.annotations, whole_cells=True)
    assert box.formula.text() == "spatial1"
    box.formula.setText("dose + spatial1")
    dock.fit.fit_button.click()
    qtbot.waitUntil(lambda: not dock.jobs.is_busy and dock.scene.is_settled, timeout=120_000)
    assert dock.state.models.genes == ("Gad1", "Sst")
    assert QThreadPool.globalInstance().waitForDone(20_000)
