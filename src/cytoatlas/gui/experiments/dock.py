"""The dock for panel experiments: change the panel, and see what that does to the maps."""

import napari
from qtpy.QtWidgets import QTabWidget

from cytoatlas.gui.experiments.gaps_tab import GapsTab
from cytoatlas.gui.experiments.launcher import Launcher
from cytoatlas.gui.experiments.layers import ExperimentGuest
from cytoatlas.gui.experiments.result_tab import ResultTab
from cytoatlas.gui.experiments.save_tab import SaveTab
from cytoatlas.gui.experiments.types_tab import TypesTab
from cytoatlas.gui.job_dock import JobDock, scrolling


class ExperimentDock(JobDock):
    """Works on the viewer's main fit."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        self.scene.guest(ExperimentGuest)
        launcher = Launcher(self.workspace, self.jobs)
        self.state = launcher.state
        self.types, self.gaps = TypesTab(launcher), GapsTab(launcher)
        self.result, self.save = ResultTab(launcher), SaveTab(launcher)

        self.tabs = QTabWidget()
        pages = self.types, self.gaps, self.result, self.save
        for title, page in zip(("Types", "Gaps", "Result", "Save"), pages, strict=True):
            self.tabs.addTab(scrolling(page), title)
        self.set_content(self.tabs)

        self.jobs.busy_changed.connect(self.tabs.setDisabled)
        self.state.arrived.connect(self._go_to_result)
        if self.state.current is not None:
            self._go_to_result()

    def _go_to_result(self) -> None:
        self.tabs.setCurrentIndex(2)
