from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from qtpy.QtCore import QPoint, Qt
from qtpy.QtGui import QTextDocument
from qtpy.QtWidgets import QToolTip

import cytoatlas as ca
from cytoatlas.gui import camera


@pytest.fixture
def explore(app, phantom):
    app.fit(phantom)
    app.workspace.select_type("Left front")
    app.settle()
    return app.dock.explore


def hover(app, index, sight=None):
    displayed = [0, 1, 2] if sight else [1, 2]
    event = SimpleNamespace(
        position=0.2 * np.array(index),
        view_direction=sight and np.array(sight),
        dims_displayed=displayed,
    )
    for callback in app.viewer.mouse_move_callbacks:
        callback(app.viewer, event)
    return app.dock.scene.pointer.lines


def test_hovering_in_a_slice(app, explore):
    app.viewer.dims.ndisplay = 2
    fit = app.workspace.fit
    halves = ca.split_half(fit, 20)
    app.workspace.set_tests(app.workspace.ready.tested(ca.Assessment(fit, split_half=halves)))
    density, probability = (
        fit.volume("Left front")[1, 2, 3],
        halves.probability("Left front")[1, 2, 3],
    )
    assert hover(app, (1, 1.6, 3.4)) == [
        "Olfactory bulb (MOB)",
        "root > CTX > OLF",
        "AP 0.20, DV 0.40, LR 0.60 mm (left)",
        f"Left front: density {density:.3g}, probability {probability:.2f} (20 of 20)",
    ]
    assert hover(app, (0, 0, 0)) == hover(app, (1, -3, 30)) == []


def test_hovering_in_3d_finds_the_bright_spot_behind_other_regions(app, explore):
    row = app.workspace.fit.volume("Left front")[:, 1, 2]
    lines = hover(app, (4, 1, 2), sight=(-1.0, 0, 0))
    assert f"AP {0.2 * np.nanargmax(row):.2f}, DV 0.20, LR 0.40 mm (left)" in lines
    assert lines[-1] == f"Left front: density {np.nanmax(row):.3g}"
    assert hover(app, (4, 0, 0), sight=(-1.0, 0, 0)) == []


def test_names_stay_text_in_the_tooltip(app, phantom):
    phantom.table.set_axis(["<i>x</i>", "$a^", "=1+1"], axis=1).to_csv(phantom.paths["panel"])
    app.fit(phantom)
    app.pick("<i>")
    hover(app, (1, 1, 2), sight=(-1.0, 0, 0))
    shown = QTextDocument()
    shown.setHtml(QToolTip.text())
    assert "<i>x</i>: density" in shown.toPlainText()
    assert not Qt.mightBeRichText(app.layer("map").name)
    QToolTip.hideText()


def test_a_real_click_opens_the_voxel_and_a_drag_does_not(app, explore):
    app.viewer.show()
    app.viewer.dims.ndisplay = 2
    app.viewer.dims.set_point(0, 0.2)
    app.viewer.scene.camera.center = (0.4, 0.6)
    canvas = app.viewer.window._qt_viewer.canvas.native
    app.qtbot.wait(100)
    middle = canvas.rect().center()
    app.qtbot.mouseClick(canvas, Qt.MouseButton.LeftButton, pos=middle)
    voxel = app.workspace.voxel
    assert (voxel.index, explore.pages.currentWidget()) == ((1, 2, 3), explore.voxel)
    assert f"Left front {voxel.types()['proportion'].iloc[0]:.0%}" in explore.voxel.summary.text()
    assert explore.voxel.genes.texts("gene") == list(voxel.genes("Left front").index)
    explore.voxel.plot.draw()
    assert len(explore.voxel.plot.figure.axes[0].collections[0].get_offsets()) == 60

    app.qtbot.mousePress(canvas, Qt.MouseButton.LeftButton, pos=middle + QPoint(60, 0))
    app.qtbot.mouseMove(canvas, middle + QPoint(90, 0))
    app.qtbot.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=middle + QPoint(90, 0))
    assert app.workspace.voxel is voxel


def test_tree_table_and_canvas_follow_one_selection(app, explore, phantom):
    fit, tree = app.workspace.fit, explore.regions
    app.qtbot.keyClicks(tree.search, "olf")
    assert tree.matches() == [11, 12]
    app.qtbot.keyClick(tree.search, Qt.Key.Key_Return)
    app.settle()
    olfactory = np.isin(phantom.labels, [11, 12])
    np.testing.assert_array_equal(app.layer("region").data, olfactory)
    ranked = ca.types_in_region(fit, "OLF")
    assert explore.types.texts("type") == list(ranked.index)
    assert explore.types.texts("fraction") == [f"{f:.1%}" for f in ranked["fraction"]]
    table = explore.ranking.table
    assert table.texts("name")[table.currentIndex().row()] == "Olfactory areas"

    table.selectRow(table.texts("name").index("Cortex, other"))
    explore.ranking.hemisphere.setCurrentText("Left")
    tree.isolate.setChecked(True)
    app.settle()
    inside = (phantom.labels == 10) & (np.arange(10) < 5)
    assert tree.tree.currentItem().text(0) == "Cortex"
    np.testing.assert_array_equal(app.layer("region").data, inside)
    np.testing.assert_array_equal(
        app.layer("map").data, np.where(inside, fit.volume("Left front"), 0)
    )
    app.click(tree.centre_button)
    np.testing.assert_allclose(
        app.viewer.scene.camera.center, 0.2 * np.argwhere(inside).mean(axis=0)
    )
    app.click(tree.clear_button)
    assert (len(app.names), app.layer("labels").visible) == (3, True)


def test_regions_rank_by_each_measure(app, explore):
    explore.ranking.level.setCurrentText("Each label")
    table = ca.region_table(app.workspace.fit, types=["Left front"])
    for measure in ("fraction", "mean", "localization", "correlation"):
        explore.ranking.table.sort_by(measure)
        expected = table.sort_values(measure, ascending=False)["name"]
        assert explore.ranking.table.texts("name") == list(expected), measure


@pytest.mark.parametrize("fineness", [None, 1, 3])
def test_a_users_labels_layer_serves_as_regions(app, explore, phantom, fineness):
    mine = np.zeros(phantom.labels.shape, np.uint8)
    mine[:3, :3, :4], mine[5:, :, 6:] = 1, 2
    placing = {"units": "mm"}
    if fineness:
        placing |= {"scale": [0.2 / fineness] * 3, "translate": [0.1 / fineness - 0.1] * 3}
    layer = app.viewer.add_labels(
        np.kron(mine, np.ones([fineness or 1] * 3, np.uint8)), name="Mine", **placing
    )
    app.qtbot.waitUntil(lambda: explore.source.count() == 2)
    explore.source.setCurrentIndex(1)
    app.settle()
    np.testing.assert_array_equal(app.workspace.regions.annotation.labels, mine)
    assert explore.ranking.table.texts("name") == ["Label 1", "Label 2"]
    layer.data = layer.data * 2
    app.qtbot.waitUntil(lambda: explore.ranking.table.texts("name") == ["Label 2", "Label 4"])
    app.viewer.layers.remove(layer)
    app.qtbot.waitUntil(
        lambda: app.workspace.regions.annotation is app.workspace.fit.atlas.annotation
    )


def test_comparing(app, explore, phantom):
    for name in app.workspace.fit.types:
        app.workspace.set_pinned(name, True)
    app.qtbot.keyClicks(explore.compare.gene, "gene7")
    app.qtbot.keyClick(explore.compare.gene, Qt.Key.Key_Return)
    app.settle()
    assert len({layer.colormap.name for layer in app.viewer.layers[2:]}) == 5
    np.testing.assert_array_equal(app.layer("gene").data, phantom.volumes[..., 7] * phantom.mask)
    explore.compare.gene.clear()
    explore.maps.setCurrentText("Dominant type")
    app.click(explore.compare.unpin_button)
    assert app.names == ["Regions", "Brain shell", "Dominant type"]
    np.testing.assert_array_equal(
        app.layer("dominant").data, (phantom.truth.argmax(axis=3) + 1) * phantom.mask
    )
    app.click(explore.compare.heat_button)
    assert explore.compare.heat_window.widget().figure.axes
    explore.compare.heat_window.close()


def test_a_studys_voxel_reads_the_expression_on_request(app, phantom, tmp_path):
    ca.save(phantom.fit(), tmp_path / "study")
    ca.view(ca.load(tmp_path / "study").fit, viewer=app.viewer)
    app.workspace.select_voxel((1, 2, 3))
    panel = app.dock.explore.voxel
    assert ("Left front" in panel.summary.text(), panel.genes.texts("gene")) == (True, [])
    app.click(panel.read_button)
    assert len(panel.genes.texts("gene")) == 60


def test_left_is_on_the_side_marked_left_in_slices(app, explore):
    app.viewer.show()
    for order, flipped in product([(0, 1, 2), (1, 0, 2), (0, 2, 1)], [False, True]):
        app.viewer.dims.ndisplay, app.viewer.dims.order = 2, order
        app.viewer.scene.camera.orientation2d = ("up", "left") if flipped else ("down", "right")
        app.viewer.dims.set_point(order[0], 0.2)
        app.viewer.fit_to_view()
        picture = ca.snapshot(app.viewer, size=(400, 300), ground="black")
        assert "L" in app.sides_near_glow(picture), (order, flipped)
        assert {mark.text for mark in camera.side_marks(app.viewer).values()} > {"L", "R"}


def test_hovering_follows_the_visible_layers(app, explore):
    app.workspace.set_pinned("Right back", True)
    app.settle()
    app.layer("map").visible = False
    density = app.workspace.fit.volume("Right back")[:, 2, 7]
    assert (
        hover(app, (4, 2, 7), sight=(1.0, 0, 0))[-1]
        == f"Right back: density {np.nanmax(density):.3g}"
    )


def test_painting_keeps_the_brush_and_the_selection_and_undo_counts(app, explore, phantom):
    def voxels():
        selected = app.workspace.regions.selected
        return selected and selected.mask().sum()

    app.viewer.dims.ndisplay = 2
    layer = app.viewer.add_labels(np.zeros_like(phantom.labels), scale=[0.2] * 3, units="mm")
    app.qtbot.waitUntil(lambda: explore.source.count() == 2)
    explore.source.setCurrentIndex(1)
    app.settle()
    assert ("labels no voxel" in app.message, explore.ranking.table.texts("name")) == (True, [])
    layer.brush_size = 1
    layer.paint((1, 1, 1), 1)
    app.qtbot.waitUntil(lambda: explore.ranking.table.texts("name") == ["Label 1"])
    app.workspace.regions.select(1)
    app.settle()
    assert app.viewer.layers.selection.active is layer
    layer.paint((1, 1, 2), 1)
    app.qtbot.waitUntil(lambda: voxels() == 2)
    layer.undo()
    app.qtbot.waitUntil(lambda: voxels() == 1)
