import threading

import numpy as np
import pytest
from helpers import TYPES
from qtpy.QtCore import Qt, QThreadPool

import cytoatlas as ca


def test_check_then_fit_then_pick(app, phantom):
    app.choose(phantom.paths)
    app.click(app.dock.data.check_button)
    assert "60 of the atlas's 60 genes" in app.dock.data.report.text()
    assert app.names == ["Regions", "Brain shell"]

    app.click(app.dock.data.fit_button)
    layer, fit = app.layer("map"), phantom.fit()
    assert app.dock.explore.types.texts("type") == TYPES
    app.pick("LEFT")
    assert app.dock.explore.types.texts("type") == ["Left front"]
    assert app.names == ["Regions", "Brain shell", "Left front density"]
    assert app.layer("map") is layer
    np.testing.assert_array_equal(layer.data, np.nan_to_num(fit.volume("Left front")))
    assert layer.contrast_limits == pytest.approx([0, layer.data.max()])
    assert layer.colorbar.visible
    assert app.viewer.dims.ndisplay == 3
    assert "arbitrary units" in app.viewer.canvas.overlays.text.text
    assert {(*each.scale, *map(str, each.units)) for each in app.viewer.layers} == {
        (0.2,) * 3 + ("millimeter",) * 3
    }
    table = ca.region_table(fit, level="major", types=["Left front"]).sort_values("fraction")
    assert app.dock.explore.ranking.table.texts("fraction")[::-1] == [
        f"{f:.1%}" for f in table["fraction"]
    ]


def test_correlation_and_pins(app, phantom):
    app.fit(phantom)
    app.pick("right")
    app.click(app.dock.explore.pin_button)
    app.pick("left")
    app.dock.explore.maps.setCurrentText("Correlation")
    app.settle()
    fit = app.workspace.fit
    assert app.names[2:] == ["Pinned: Right back density", "Left front correlation"]
    np.testing.assert_array_equal(app.layer("map").data[phantom.mask], fit.correlation[:, 0])
    np.testing.assert_array_equal(app.viewer.layers[2].data[phantom.mask], fit.to_numpy()[:, 1])
    assert app.layer("map").contrast_limits[0] < 0
    app.viewer.layers.pop(2)
    assert app.workspace.pinned == {}


def test_options_reach_the_fit_and_unfitted_voxels_are_not_zero(app, phantom):
    app.dock.data.options.region.value, app.dock.data.options.hemisphere.value = "OLF, CB", "left"
    app.fit(phantom)
    expected = phantom.fit(region=["OLF", "CB"], hemisphere="left")
    assert app.workspace.fit.hash == expected.hash
    np.testing.assert_array_equal(np.isnan(app.layer("map").data[phantom.mask]), ~expected.fitted)


def test_slices_hide_the_shell_and_3d_is_never_mirrored(app, phantom):
    app.fit(phantom)
    app.viewer.dims.ndisplay, app.viewer.dims.order = 2, (2, 1, 0)
    assert not app.layer("shell").visible
    app.viewer.dims.ndisplay = 3
    assert (app.layer("shell").visible, app.viewer.dims.order) == (True, (0, 1, 2))


def test_a_fault_shows_in_place_and_the_fit_stays(app, phantom):
    app.fit(phantom)
    fit = app.workspace.fit
    phantom.paths["panel"].write_text("gene,A\nx,1\ny,<b>2</b>\nz,1\n")
    app.click(app.dock.data.fit_button)
    assert app.message == "panel.csv, line 3, column 'A': '<b>2</b>' is text, not a number."
    assert app.dock.jobs.message.textFormat() == Qt.TextFormat.PlainText
    assert (app.workspace.fit, len(app.names)) == (fit, 3)
    assert app.dock.data.fit_button.isEnabled()


def start_held_fit(app, gate):
    gate.reached.clear()
    gate.release.clear()
    gate.passed.clear()
    app.click(app.dock.data.fit_button, settle=False)
    app.qtbot.waitUntil(gate.reached.is_set, timeout=60_000)


def let_worker_end(app, gate):
    gate.release.set()
    assert QThreadPool.globalInstance().waitForDone(20_000)
    app.qtbot.wait(20)
    assert 0 < len(gate.passed) <= 2 * ca.Runner().threads
    assert threading.main_thread() not in gate.passed


def test_cancel_keeps_the_earlier_fit(app, phantom, gate):
    app.fit(phantom)
    fit = app.workspace.fit
    start_held_fit(app, gate)
    app.qtbot.waitUntil(lambda: app.message.startswith("Fitting"))
    assert app.dock.jobs.progress.maximum() == 48
    app.click(app.dock.jobs.cancel_button)
    assert app.message == "Cancelled."
    let_worker_end(app, gate)
    assert app.workspace.fit is fit


@pytest.mark.parametrize("closed", ["dock", "viewer"])
def test_closing_mid_run_stops_the_work(app, phantom, gate, closed):
    app.choose(phantom.paths)
    start_held_fit(app, gate)
    if closed == "dock":
        app.frame.destroyOnClose()
    else:
        app.viewer.close()
    let_worker_end(app, gate)
    assert (app.workspace.fit, app.names) == (None, [])


def test_a_reopened_dock_has_the_fit(app, phantom):
    app.fit(phantom)
    app.frame.destroyOnClose()
    app.open_dock()
    app.pick("right")
    assert app.names == ["Regions", "Brain shell", "Right back density"]


def test_save_and_open_a_study(app, phantom, tmp_path):
    app.fit(phantom)
    fit, app.dock.export.study.folder.value = app.workspace.fit, tmp_path / "study"
    app.click(app.dock.export.study.save_button)
    assert (tmp_path / "study/region_table.csv").exists()
    app.click(app.dock.export.study.open_button)
    assert app.workspace.fit is not fit
    assert (app.workspace.fit.hash, len(app.names)) == (fit.hash, 3)


def test_the_widget_gives_pythons_maps_on_the_real_data(app, real_paths, real_fit):
    app.choose(real_paths, scale="auto")
    app.click(app.dock.data.fit_button)
    np.testing.assert_array_equal(app.workspace.fit.to_numpy(), real_fit.to_numpy())
