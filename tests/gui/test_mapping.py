import threading
from types import SimpleNamespace

import numpy as np
import pandas as pd

import cytoatlas as ca
from cytoatlas.gui.camera import side_marks
from cytoatlas.gui.mapping.layers import MARKED, POINTS, VALUES
from cytoatlas.mapping.counts import SharedCounts


def test_map_pick_save_and_change_atlas(app, phantom, tmp_path, monkeypatch):
    kinds, names = np.arange(20) % 2, pd.Index([f"<b>{n}" for n in range(20)], name="cell")
    counts = np.random.default_rng(0).poisson(phantom.profiles[kinds] ** 2)
    table = pd.DataFrame(counts, names, phantom.genes)
    table.assign(cluster=np.array(["Left front", "Right back"])[kinds]).to_csv(
        tmp_path / "cells.csv"
    )
    app.workspace.show(ca.Assessment(phantom.fit()))
    _, dock = app.viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Single cells")
    mapper, explore, saver, layer = dock.mapper, dock.explore, dock.saver, app.layer

    def settle(button=None):
        if button is not None:
            button.click()
        app.qtbot.waitUntil(
            lambda: not (dock.jobs.is_busy or explore.is_waiting) and dock.scene.is_settled,
            timeout=60_000,
        )
        return dock.jobs.message.text()

    assert "Choose a file of cells" in settle(mapper.map_button)
    mapper.files["cells"].value, mapper.levels.value = tmp_path / "cells.csv", "9:1, 1:2, 0:2"
    reached, release, rows = threading.Event(), threading.Event(), SharedCounts.sparse_rows
    with monkeypatch.context() as patch:
        held = lambda *arguments: reached.set() or (release.wait(20) and rows(*arguments))  # noqa: E731
        patch.setattr(SharedCounts, "sparse_rows", held)
        mapper.map_button.click()
        app.qtbot.waitUntil(reached.is_set, timeout=60_000)
        assert settle(dock.jobs.cancel_button) == "Cancelled."
        release.set()
    assert dock.state.ready is None

    app.viewer.dims.ndisplay = 2  # as a flat surface of a gene leaves it
    assert "20 cells on 192 voxels" in settle(mapper.map_button)
    assert app.viewer.dims.ndisplay == 3
    mapping, points = dock.state.ready.mapping, layer(POINTS)
    assert (points.data[::2, 2] < 4).all()
    assert (points.data[1::2, 2] > 5).all()
    assert len(np.unique(points.face_color, axis=0)) == 2
    assert explore.groups.texts("division")[1] == "CB"
    assert not layer("map").visible

    press = SimpleNamespace(button=1, pos=np.zeros(2), type="mouse_release")
    press.position = points.data[7] * points.scale + app.viewer.scene.camera.view_direction
    list(dock.guest.click(app.viewer, press))
    settle()
    assert dock.state.pick.name == "<b>7"
    np.testing.assert_allclose(layer(VALUES).data[phantom.mask], mapping.scores(7), atol=1e-5)
    assert layer(MARKED).data.sum() == mapping.table()["n_voxels"].iloc[7] > 0

    explore.cells.selectRow(2)
    explore.groups.selectRow(0)  # while the cell is still being scored
    settle()
    assert (app.workspace.selected_type, layer("map").visible) == ("Left front", True)
    assert layer(MARKED) is None
    assert app.viewer.layers.index(layer(VALUES)) > app.viewer.layers.index(layer("map"))
    np.testing.assert_allclose(
        layer(VALUES).data[phantom.mask], mapping.pooled(kinds == 0), atol=1e-5
    )
    assert len(explore.cells.texts("cell")) == 10
    for name in ("group.pdf", "cells.xlsx"):
        saver.file.value = tmp_path / name
        assert settle(saver.export_button) == f"Wrote {tmp_path / name}."
    assert "exists already" in settle(saver.export_button)
    saver.study.folder.value = tmp_path / "study"
    assert "Saved the study" in settle(saver.study.save_button)

    with monkeypatch.context() as patch:
        patch.setattr("cytoatlas.mapping.tables.MOST_GROUPS", 0)
        explore.color_by.setCurrentText("mapped_region")
        explore.recolor("mapped_region")
        assert "too many for groups" in settle()
    app.qtbot.waitUntil(lambda: explore.color_by.currentText() == "cluster")

    app.viewer.dims.ndisplay = 2
    explore.recolor("mapped_score")
    settle()
    assert app.viewer.dims.ndisplay == 2  # the user's own slices stay
    assert len(np.unique(layer(POINTS).face_color, axis=0)) > 2

    voxels = pd.DataFrame(phantom.volumes[phantom.mask], columns=phantom.genes)
    voxels[["x", "y", "z"]] = np.argwhere(phantom.mask)
    voxels.to_csv(tmp_path / "atlas.csv", index=False)
    mapper.files["expression"].value = tmp_path / "atlas.csv"
    mapper.gene.value, mapper.cutoffs.value = "gene5", "Gene5=4"
    assert f"above 4; blue: those {(voxels['Gene5'] > 4).mean():.1%}" in settle(
        mapper.preview_button
    )
    settle(mapper.map_button)
    assert dock.state.ready.mapping.binary.table()["cutoff"]["Gene5"] == 4
    assert not any(part.visible for part in (layer("labels"), *side_marks(app.viewer).values()))
    app.workspace.select_type("Right back")
    settle()
    assert (layer(POINTS), layer("labels").visible, layer("map").visible) == (None, True, True)

    settle(saver.study.open_button)
    assert dock.state.ready.mapping.hash == mapping.hash
    assert len(layer(POINTS).data) == 20
