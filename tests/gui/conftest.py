import threading

import numpy as np
import pytest
from qtpy.QtCore import Qt, QThreadPool

from cytoatlas.density.problem import read_rows
from cytoatlas.gui.camera import side_marks


class Driver:
    """A real viewer with the real dock, worked as a user would."""

    def __init__(self, viewer, qtbot):
        self.viewer, self.qtbot = viewer, qtbot
        self.open_dock()

    def open_dock(self):
        add = self.viewer.window.add_plugin_dock_widget
        self.frame, self.dock = add("napari-cytoatlas", "Cell-type maps")
        self.workspace, self.layer = self.dock.workspace, self.dock.scene.layer

    def choose(self, paths, scale="log"):
        for role, path in paths.items():
            self.dock.data.files[role].value = path
        self.dock.data.scale.value = scale
        self.dock.data.panel.tissue.native.setEditText("whole brain")
        self.dock.data.options.method.value = "paper"

    def click(self, button, settle=True):
        self.qtbot.mouseClick(button, Qt.MouseButton.LeftButton)
        if settle:
            self.settle()

    def settle(self):
        self.qtbot.waitUntil(
            lambda: not self.dock.jobs.is_busy and self.dock.scene.is_settled, timeout=120_000
        )

    def fit(self, phantom):
        self.choose(phantom.paths)
        self.click(self.dock.data.fit_button)

    def pick(self, text):
        self.dock.explore.search.clear()
        self.qtbot.keyClicks(self.dock.explore.search, text)
        self.qtbot.keyClick(self.dock.explore.search, Qt.Key.Key_Return)
        self.settle()

    def sides_near_glow(self, picture):
        """Return the letters of the two sides towards which the map lies."""
        height, width = picture.shape[:2]
        inner = picture[:, : int(0.86 * width)].astype(int)  # less the colour bar
        rows, columns = np.nonzero(
            (inner[..., 0] > 200) & (inner[..., 2] < 170) & (inner[..., 0] > inner[..., 2] + 60)
        )
        marks = side_marks(self.viewer)
        across = "middle_left" if columns.mean() < width / 2 else "middle_right"
        down = "top_center" if rows.mean() < height / 2 else "bottom_center"
        return {marks[across].text, marks[down].text}

    @property
    def message(self):
        return self.dock.jobs.message.text()

    @property
    def names(self):
        return [layer.name for layer in self.viewer.layers]


@pytest.fixture
def app(make_napari_viewer, qtbot, npe2pm):
    npe2pm.register(
        pytest.importorskip("npe2").PluginManifest.from_distribution("napari-cytoatlas")
    )
    driver = Driver(make_napari_viewer(), qtbot)
    yield driver
    assert QThreadPool.globalInstance().waitForDone(20_000)


@pytest.fixture
def gate(monkeypatch):
    """Holds each chunk of voxels at its start until `release` is set."""

    class Gate:
        reached, release, passed = threading.Event(), threading.Event(), []

    def block(expression, rows):
        Gate.reached.set()
        assert Gate.release.wait(20)
        Gate.passed.append(threading.current_thread())
        return read_rows(expression, rows)

    Gate.release.set()
    for module in ("density.fitting", "stability.batches"):
        monkeypatch.setattr(f"cytoatlas.{module}.read_rows", block)
    monkeypatch.setattr("cytoatlas.density.problem.CHUNK_VOXELS", 4)
    yield Gate
    Gate.release.set()
