"""The slider for the probability that thresholds a density."""

from typing import Any

from qtpy.QtCore import QRect, Qt
from qtpy.QtGui import QPainter
from qtpy.QtWidgets import QSlider

from cytoatlas.stability.halves import THRESHOLDS
from cytoatlas.workspace.model import Workspace

_HANDLE = 16  # pixels, in napari's themes


class ThresholdSlider(QSlider):
    """Runs in hundredths, with the paper's two thresholds marked under it."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(Qt.Orientation.Horizontal)
        self._workspace = workspace
        self.setRange(0, 100)
        self.setMinimumHeight(2 * self.fontMetrics().height() + _HANDLE)
        self.setToolTip("Show only the density whose conditional probability reaches this value")
        self._follow()
        self.valueChanged.connect(lambda value: workspace.set_threshold(value / 100))
        workspace.map_changed.connect(self._follow)
        workspace.tests_changed.connect(self._follow)

    def paintEvent(self, event: Any) -> None:  # noqa: D102, N802
        super().paintEvent(event)
        painter, middle, tall = QPainter(self), self.height() // 2, self.fontMetrics().height()
        painter.drawText(0, tall - 3, f"Threshold {self.value() / 100:.2f}")
        for threshold in THRESHOLDS:
            x = round(_HANDLE / 2 + threshold * (self.width() - _HANDLE))
            painter.drawLine(x, middle + 5, x, middle + 9)
            box = QRect(min(x - 18, self.width() - 36), middle + 8, 36, tall)
            painter.drawText(box, Qt.AlignmentFlag.AlignCenter, f"{threshold:g}")
        painter.end()

    def _follow(self) -> None:
        tested = self._workspace.assessment
        self.setEnabled(tested is not None and tested.split_half is not None)
        self.blockSignals(True)
        self.setValue(round(100 * self._workspace.threshold))
        self.blockSignals(False)
