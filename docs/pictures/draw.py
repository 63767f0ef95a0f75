"""Draw the docs' pictures from the simulated sample."""

from pathlib import Path

from qtpy.QtTest import QTest

import cytoatlas as ca
from cytoatlas.gui.dock import MainDock

HERE = Path(__file__).parent


def settle(dock: MainDock) -> None:
    """Wait until the work is done and drawn."""
    while dock.jobs.is_busy or not dock.scene.is_settled:
        QTest.qWait(20)
    QTest.qWait(300)


if __name__ == "__main__":
    sample = ca.read_sample()
    fit = ca.fit(sample.atlas, sample.panel)
    viewer = ca.view(fit, "Medium spiny neurons")
    viewer.window.resize(1366, 768)
    dock = viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Cell-type maps")[1]
    dock.workspace.set_pinned("Purkinje cells", True)
    settle(dock)
    viewer.window.screenshot(HERE / "viewer.png", flash=False)
    viewer.close()
