"""What every dock has: the viewer's workspace, and a job bar under its content."""

import napari
from qtpy.QtCore import QEvent, QSize
from qtpy.QtWidgets import QFrame, QScrollArea, QVBoxLayout, QWidget

from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.scene import scene_of


class JobDock(QWidget):
    """The state lives in the workspace, so closing a dock only stops its job."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.scene = scene_of(napari_viewer)
        self.workspace = self.scene.workspace
        self.jobs = JobBar(self.workspace)
        self.scene.closed.connect(self.jobs.cancel)

    def set_content(self, content: QWidget) -> None:
        """Put a widget above the job bar."""
        layout = QVBoxLayout(self)
        layout.setContentsMargins(4, 4, 4, 4)
        layout.addWidget(content, 1)
        layout.addWidget(self.jobs)

    def sizeHint(self) -> QSize:  # noqa: D102, N802
        return QSize(380, 640)

    def event(self, event: QEvent | None) -> bool:
        """Stop the job when the dock is closed, which in napari takes its parent away."""
        kind = None if event is None else event.type()
        if kind == QEvent.Type.Close or (kind == QEvent.Type.ParentChange and not self.parent()):
            self.jobs.cancel()
        return super().event(event)


def scrolling(content: QWidget) -> QScrollArea:
    """Let a widget scroll where the screen is too low for it."""
    scroller = QScrollArea()
    scroller.setWidget(content)
    scroller.setWidgetResizable(True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    return scroller
