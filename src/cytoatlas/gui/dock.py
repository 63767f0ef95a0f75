"""The main dock: its tabs in the order of the work, over one job bar."""

import napari
from qtpy.QtWidgets import QTabWidget

from cytoatlas.gui.data_tab import DataTab
from cytoatlas.gui.explore_tab import ExploreTab
from cytoatlas.gui.export_tab import ExportTab
from cytoatlas.gui.job_dock import JobDock, scrolling
from cytoatlas.gui.trust_tab import TrustTab


class MainDock(JobDock):
    """Load, fit, explore, test and export."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__(napari_viewer)
        viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)  # plugins get a proxy
        self.data = DataTab(self.workspace, self.jobs)
        self.explore = ExploreTab(viewer, self.scene, self.jobs)
        self.trust = TrustTab(self.workspace, self.jobs)
        self.export = ExportTab(viewer, self.workspace, self.jobs)

        self.tabs = QTabWidget()
        for title, tab in {
            "Data": self.data,
            "Explore": self.explore,
            "Trust": self.trust,
            "Export": self.export,
        }.items():
            self.tabs.addTab(scrolling(tab), title)
        self.set_content(self.tabs)

        self.workspace.fit_changed.connect(self.jobs.clear)
        self.workspace.fit_changed.connect(self._go_to_results)
        self._go_to_results()

    def _go_to_results(self) -> None:
        self.tabs.setCurrentIndex(0 if self.workspace.fit is None else 1)
