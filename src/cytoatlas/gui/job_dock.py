"""What every dock has: the viewer's workspace, and a job bar under its content."""

import napari
from qtpy.QtCore import QEvent, QSize, QTimer
from qtpy.QtWidgets import QDockWidget, QFrame, QMainWindow, QScrollArea, QVBoxLayout, QWidget

from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.scene import scene_of


class JobDock(QWidget):
    """The state lives in the workspace, so closing a dock only stops its job."""

    def __init__(self, napari_viewer: napari.Viewer) -> None:
        super().__init__()
        self.scene = scene_of(napari_viewer)
        self.workspace = self.scene.workspace
        self.jobs = JobBar(self.workspace)
        self._joining = QTimer(self)
        self._joining.setSingleShot(True)
        self._joining.timeout.connect(self._join_the_others)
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
        elif kind == QEvent.Type.ParentChange:
            self._joining.start(0)
        return super().event(event)

    def _join_the_others(self) -> None:
        """Become a tab beside our other docks: stacked, they outgrow a small screen."""
        frame, window = self.parent(), self.window()
        if isinstance(frame, QDockWidget) and isinstance(window, QMainWindow):
            for other in window.findChildren(QDockWidget):
                is_ours = other is not frame and isinstance(other.widget(), JobDock)
                if is_ours and window.dockWidgetArea(other) == window.dockWidgetArea(frame):
                    if frame not in window.tabifiedDockWidgets(other) and not other.isFloating():
                        window.tabifyDockWidget(other, frame)
                        frame.raise_()
                    return


def scrolling(content: QWidget) -> QScrollArea:
    """Let a widget scroll where the screen is too low for it."""
    scroller = QScrollArea()
    scroller.setWidget(content)
    scroller.setWidgetResizable(True)
    scroller.setFrameShape(QFrame.Shape.NoFrame)
    return scroller
