from dataclasses import replace

import numpy as np

import cytoatlas as ca
from cytoatlas.io.sample import sample_paths


def test_from_cells_to_maps_of_their_tissue(app):
    data, paths = app.dock.data, sample_paths()
    data.panel.file.value = paths["cells"]
    app.settle()
    cells = ca.read_cells(paths["cells"]).annotations[data.panel.groupby.value]
    counts = cells.value_counts().loc[lambda n: n > 0]
    assert sorted(data.panel.groups.texts("group")) == sorted(counts.index)
    assert data.panel.groups.texts("flag").count("tiny") == (counts < 10).sum()

    app.click(data.fit_button)
    assert "Where were the cells taken from?" in app.message
    data.panel.tissue.native.setEditText("CB")
    app.click(data.fit_button)
    assert "cytoatlas fetch" in app.message
    for role in ("expression", "genes", "annotation", "regions"):
        data.files[role].value = paths[role]
    app.click(data.fit_button)
    fit = app.workspace.fit
    assert fit.settings.method == "weighted"
    assert sorted(fit.types) == sorted(counts.index)
    inside = fit.atlas.annotation.region_mask("CB")
    assert np.nanmax(app.layer("map").data[inside]) > 0
    assert np.isnan(app.layer("map").data[fit.atlas.mask & ~inside]).all()
    assert "tissue: CB" in app.viewer.canvas.overlays.text.text


def test_levels_roll_up_maps_and_tests(app, phantom):
    panel = replace(phantom.panel(), taxonomy={"side": ["Patch", "Patch", "Rest"]})
    fit = ca.fit(phantom.atlas(), panel)
    app.workspace.show(ca.Assessment(fit))
    app.dock.explore.level.setCurrentIndex(1)
    app.dock.explore.level.activated.emit(1)
    app.settle()
    app.pick("Patch")
    expected = np.nan_to_num(fit.volume(0) + fit.volume(1))
    np.testing.assert_allclose(app.layer("map").data, expected, rtol=1e-6)
    app.dock.trust.trials.value = 20
    app.click(app.dock.trust.assess_button)
    assert app.workspace.assessment.verdicts["verdict"]["Patch"] == "reliable"
    assert len(app.workspace.assessment.whole.verdicts) == 3
    assert not app.workspace.is_stale
    app.dock.explore.level.setCurrentIndex(0)
    app.dock.explore.level.activated.emit(0)
    app.settle()
    assert app.workspace.selected_type == fit.leading_type
    app.click(app.dock.data.fit_button)
    assert app.workspace.fit is not fit
    assert len(app.workspace.assessment.results) == 4
