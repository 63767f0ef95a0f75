import numpy as np
from planted import planted
from qtpy.QtCore import QThreadPool
from qtpy.QtWidgets import QComboBox, QPushButton

import cytoatlas as ca
from cytoatlas.gui.experiments.layers import LOSS, VALUES
from cytoatlas.gui.guests import CAPTION


def test_a_session_of_experiments(app, tmp_path):
    frame, dock = app.viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Panel experiments")
    types, gaps, result, space, state = (
        dock.types,
        dock.gaps,
        dock.result,
        app.workspace,
        dock.state,
    )

    def settle():
        app.qtbot.waitUntil(
            lambda: types.is_settled and not dock.jobs.is_busy and dock.scene.is_settled,
            timeout=120_000,
        )

    def click(button):
        assert button.isEnabled()
        button.click()
        settle()
        return dock.jobs.message.text()

    assert "Fit a panel first" in click(gaps.lacking_button)
    fit = planted("weighted")
    space.show(tested := ca.Assessment(fit).with_result(ca.shuffle_genes(fit, 3)))
    frame.setFloating(True)  # in view without the canvas, which is slow to draw
    frame.show()
    settle()
    for tab in (types, gaps, result):
        own = [w for w in vars(tab).values() if isinstance(w, QPushButton | QComboBox)]
        assert all(widget.toolTip() for widget in own)

    assert types.groups.texts("names") == ["D1, D2"]
    types.picker.search.setText("excit")  # a group of the taxonomy
    click(types.picker.all_button)
    assert "only Pyramidal is chosen" in click(types.merge_button)
    types.picker.search.clear()
    click(types.picker.all_button)
    assert "Dropping every type" in click(types.drop_button)
    types.groups.selectRow(0)
    assert "Higher in D1" in types.note.text()
    types.heat_map.draw()

    click(types.keep_button)
    dropped, kept = state.current.result, state.cell_type
    assert (dock.tabs.currentIndex(), result.types.texts("type")[0], space.fit) == (2, kept, fit)
    shown = app.layer(VALUES).data - app.layer(LOSS).data
    np.testing.assert_allclose(shown, dropped.difference(kept), atol=1e-6)
    assert not app.layer("map").visible
    assert dropped.title in app.viewer.canvas.overlays[CAPTION].text
    result.regions.selectRow(0)
    assert space.regions.selected.region.acronym == "STR"
    for chart in range(result.chart.count()):
        result.chart.setCurrentIndex(chart)
        result.plot.draw()
        assert result.plot.figure.axes

    click(result.use_button)
    assert (space.fit, app.layer(VALUES), types.picker.list.count()) == (dropped.after, None, 5)
    assert app.layer("map").visible
    click(gaps.compare_button)
    assert state.current.result.fits == dropped.fits
    click(result.undo_button)
    click(result.undo_button)
    assert space.assessment is tested
    assert [ready.result for ready in state.results] == [dropped]

    click(gaps.lacking_button)
    assert state.current.result.n_trials == 3  # the Trust tab's shuffles
    assert result.regions.texts("acronym") == list(state.current.result.regions().index)
    gaps.cell_type.setCurrentText("Purkinje")
    assert "Name the region" in click(gaps.missing_button)
    gaps.region.setText("TH")
    click(gaps.missing_button)
    assert state.cell_type == "Missing in TH"
    click(gaps.offset_button)
    assert "paper method" in result.findings.text()
    table = ca.look_alikes(fit.panel)
    lines = [",".join(map(str, row)) for row in zip(table.genes, *table.profiles, strict=True)]
    (tmp_path / "other.csv").write_text("\n".join(["gene,a,b,c,d,e,f", *lines]))
    gaps.file.value, gaps.scale.value = tmp_path / "other.csv", "log"
    click(gaps.read_button)
    gaps.picker.tick(["e"])
    click(gaps.add_button)
    assert state.current.result.after.types[-1] == "e"

    dock.save.study.folder.value = tmp_path / "study"
    assert "Saved" in click(dock.save.study.save_button)
    click(result.undo_button)
    assert click(dock.save.study.open_button) == "Opened 5 experiments."
    click(result.use_button)
    assert space.fit.types[-1] == "e"
    space.show(ca.Assessment(newer := planted("paper")))
    click(result.undo_button)
    assert space.fit is newer  # an undo never takes back a fit made since
    space.select_type("Glia")
    settle()
    assert app.layer("map").visible
    assert QThreadPool.globalInstance().waitForDone(20_000)
