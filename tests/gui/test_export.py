import time

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from qtpy.QtCore import QThreadPool

import cytoatlas as ca
from cytoatlas.gui import camera


@pytest.fixture
def export(app, phantom, tmp_path):
    app.viewer.show()
    app.fit(phantom)
    app.workspace.select_type("Left front")
    app.settle()
    app.dock.export.folder.value = tmp_path / "out"
    return app.dock.export


def state(app):
    viewer, layer = app.viewer, app.layer("map")
    models = (
        viewer.dims,
        viewer.scene.camera,
        viewer.canvas.overlays.text,
        viewer.canvas.overlays.scale_bar,
        layer.colorbar,
    )
    plain = (
        viewer.canvas.size,
        viewer.canvas.background_color_override,
        app.names,
        layer.contrast_limits,
    )
    return (
        [model.model_dump() for model in models],
        plain,
        layer.data.copy(),
        app.layer("shell").visible,
    )


def test_snapshots_match_their_marks_have_their_size_and_ground_and_change_nothing(app, export):
    for view, sides in {"dorsal": "AL", "lateral": "AD", "front": "DL"}.items():
        picture = ca.snapshot(app.viewer, view=view, size=(400, 300), ground="black")
        camera.look_from(app.viewer, view)
        assert app.sides_near_glow(picture) == set(sides), view
    for ndisplay in (3, 2):
        check_size_and_ground(app, ndisplay)


def check_size_and_ground(app, ndisplay):
    app.viewer.dims.ndisplay = ndisplay
    app.layer("map").contrast_limits = (0.1, 0.9)
    app.viewer.scene.camera.zoom *= 0.7
    app.qtbot.wait(50)
    before = state(app)
    white, black, clear = (
        ca.snapshot(app.viewer, "Right back", view="oblique", size=(1700, 350), ground=ground)
        for ground in ("white", "black", "transparent")
    )
    app.qtbot.wait(50)  # for Qt to lay the sliders out again
    np.testing.assert_equal(state(app), before)
    assert white.shape == (350, 1700, 4)
    assert [p[300, 250].tolist() for p in (white, black)] == [[255] * 4, [0, 0, 0, 255]]
    opacity = clear[..., 3:] / 255
    assert (opacity[300, 250], opacity.max()) == (0, 1)
    assert np.abs(clear[..., :3] * opacity + 255 * (1 - opacity) - white[..., :3]).mean() < 0.5


def test_each_button_writes_its_files_and_none_replaces_one(app, export, tmp_path):
    folder, fit = tmp_path / "out", app.workspace.fit
    export.pixels[0].value, export.pixels[1].value = 400, 300
    export.table_format.setCurrentText("xlsx")
    app.dock.explore.ranking.hemisphere.setCurrentText("Left")
    for button in export.buttons.values():
        app.click(button)
        assert app.message.startswith("Wrote")
    written = {path: path.read_bytes() for path in folder.iterdir()}
    assert sorted(path.suffix for path in written) == [".gz", ".html", ".png", ".png", ".xlsx"]
    with Image.open(folder / "1_Left_front_density_3d_current.png") as picture:
        assert picture.size == (400, 300)
    expected = ca.region_table(fit, level="major", hemisphere="left")["fraction"]
    np.testing.assert_allclose(
        pd.read_excel(folder / "region_table_left.xlsx")["fraction"], expected
    )
    volume = nib.as_closest_canonical(nib.load(folder / "1_Left_front_density.nii.gz")).get_fdata()
    assert np.nansum(volume[:5]) > 10 * np.nansum(volume[5:])  # NIfTI's x runs to the right

    for button in export.buttons.values():
        app.click(button)
        assert "exists already" in app.message
    assert {path: path.read_bytes() for path in folder.iterdir()} == written
    export.all_types.value = export.overwrite.value = True
    app.click(export.buttons["view"])
    assert len({path.read_bytes() for path in folder.glob("*_3d_*")}) == 3
    assert app.workspace.selected_type == "Left front"


def test_figures_follow_explore_and_the_dominant_type_is_one_file(app, export, tmp_path):
    app.dock.explore.ranking.level.setCurrentText("Each label")
    app.dock.explore.ranking.hemisphere.setCurrentText("Left")
    export.kind.setCurrentIndex(export.kind.findData("region_bars"))
    export.format.setCurrentText("svg")
    app.click(export.buttons["figure"])
    drawn = (tmp_path / "out/1_Left_front_region_bars_labels_left.svg").read_text(encoding="utf-8")
    assert ("Olfactory bulb" in drawn, "left hemisphere" in drawn) == (True, True)

    export.folder.value = tmp_path / "dominant"
    app.workspace.select_map("dominant")
    app.settle()
    export.all_types.value, export.pixels[0].value, export.pixels[1].value = True, 300, 200
    app.click(export.buttons["view"])
    app.click(export.buttons["maps"])
    assert len(list((tmp_path / "dominant").iterdir())) == 3
    files = (tmp_path / f"dominant/dominant_type.{ending}" for ending in ("nii.gz", "csv"))
    saved = ca.read_annotation(*files)
    assert saved.regions[saved.labels[1, 1, 1]].name == "Left front"


def test_an_export_stops_if_the_map_changes_or_the_viewer_closes(app, export, tmp_path):
    export.buttons["view"].click()
    time.sleep(0.2)  # the worker has queued its drawing, which waits for the event loop
    app.workspace.select_map("correlation")
    app.settle()
    assert "the map was changed" in app.message
    export.buttons["view"].click()
    time.sleep(0.2)
    app.viewer.close()
    app.qtbot.waitUntil(lambda: not QThreadPool.globalInstance().activeThreadCount())
    assert not (tmp_path / "out").exists()


def test_a_changed_panel_stays_until_it_is_given_up_and_reports_hold_a_study(app, export, tmp_path):
    data, original = app.dock.data, app.workspace.fit
    dropped = ca.drop(original, "Left front")
    for result in (dropped.after, dropped):
        ca.save(result, tmp_path / "study")
    export.study.folder.value = tmp_path / "study"
    app.click(export.study.open_button)
    app.click(export.buttons["report"])
    assert dropped.title in (tmp_path / "out" / "report.html").read_text()

    data.options.hemisphere.value = "left"
    app.click(data.fit_button)
    assert app.workspace.fit.types == dropped.after.types
    assert "the left hemisphere" in app.message
    data.scale.value = "ln"
    app.click(data.fit_button)
    assert "Untick" in app.message
    data.panel.keeps_changes.value = False
    app.click(data.fit_button)
    assert "Where were the cells taken from" in app.message
    data.panel.tissue.native.setEditText("whole brain")
    app.click(data.fit_button)
    assert app.workspace.fit.types == original.types
