"""The main dock: its tabs in the order of the work, over one job bar."""

import napari
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QFrame, QScrollArea, QTabWidget, QVBoxLayout, QWidget

from cytoatlas.gui.data_tab import DataTab
from cytoatlas.gui.explore_tab import ExploreTab
from cytoatlas.gui.export_tab import ExportTab
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.scene import scene_of
from cytoatlas.gui.trust_tab import TrustTab


class MainDock(QWidget):
    """Load, fit, explore, test and export. The state lives in the viewer's workspace, not here."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        viewer = getattr(napari_viewer, "__wrapped__", napari_viewer)  # plugins get a proxy
        self.scene = scene_of(viewer)
        self.workspace = self.scene.workspace
        self.jobs = JobBar()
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
            scroller = QScrollArea()
            scroller.setWidget(tab)
            scroller.setWidgetResizable(True)
            scroller.setFrameShape(QFrame.Shape.NoFrame)
            self.tabs.addTab(scroller, title)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.addWidget(self.tabs, 1)
        layout.addWidget(self.jobs)

        self.scene.closed.connect(self.jobs.cancel)
        self.workspace.fit_changed.connect(self.jobs.clear)
        self.workspace.fit_changed.connect(self._go_to_results)
        self._go_to_results()

    def sizeHint(self) -> QSize:  # noqa: D102, N802
        return QSize(380, 640)

    def event(self, event: QEvent | None) -> bool:
        """Stop the job when the dock is closed, which in napari takes its parent away."""
        kind = None if event is None else event.type()
        if kind == QEvent.Type.Close or (kind == QEvent.Type.ParentChange and not self.parent()):
            self.jobs.cancel()
        return super().event(event)

    def _go_to_results(self) -> None:
        self.tabs.setCurrentIndex(0 if self.workspace.fit is None else 1)
