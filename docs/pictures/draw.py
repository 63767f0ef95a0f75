"""Draw the docs' pictures from the simulated sample."""

from pathlib import Path

from qtpy.QtTest import QTest

import cytoatlas as ca
from cytoatlas.gui.camera import look_from
from cytoatlas.gui.dock import MainDock

HERE = Path(__file__).parent


def settle(dock: MainDock) -> None:
    """Wait until the work is done and drawn."""
    while dock.jobs.is_busy or not dock.scene.is_settled:
        QTest.qWait(20)
    QTest.qWait(300)


def main() -> None:
    """Walk through the tour."""
    sample = ca.read_sample()
    assessment = ca.assess(ca.fit(sample.atlas, sample.panel))
    viewer = ca.view(assessment, "Medium spiny neurons")
    viewer.window.resize(1366, 768)
    dock = viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Cell-type maps")[1]
    space, explore = dock.workspace, dock.explore

    def shoot(name: str) -> None:
        settle(dock)
        viewer.window.screenshot(HERE / f"{name}.png", flash=False)

    space.set_pinned("Purkinje cells", True)
    shoot("viewer")

    space.set_pinned("Purkinje cells", False)
    space.select_type("Dentate granule cells")
    space.regions.select(sample.atlas.annotation.regions.find("HIP").id)
    explore.pages.setCurrentIndex(1)
    shoot("regions")

    space.regions.select(None)
    viewer.dims.ndisplay = 2
    viewer.dims.set_current_step(0, 38)
    viewer.fit_to_view()
    space.select_voxel((38, 15, 20))
    shoot("voxel")

    viewer.dims.ndisplay = 3
    look_from(viewer, "oblique")
    viewer.fit_to_view()
    space.select_type("Cortical interneurons")
    space.set_threshold(0.75)
    dock.tabs.setCurrentIndex(2)
    shoot("trust")
    viewer.close()

    figure = ca.plot.top_section(assessment, "Dentate granule cells")
    ca.plot.save(figure, HERE / "figure.png", dpi=170, overwrite=True)


if __name__ == "__main__":
    main()
