"""The clicked voxel: its types, its fit, and the genes for and against the selected type."""

from matplotlib.axes import Axes
from qtpy.QtWidgets import QPushButton, QWidget

from cytoatlas.errors import InputError
from cytoatlas.gui.canvas import PlotCanvas
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import plain_label, stack
from cytoatlas.gui.tables import TWO_DIGITS, Column, FrameView
from cytoatlas.plot.voxel import voxel_fit
from cytoatlas.workspace.model import Workspace
from cytoatlas.workspace.pointing import describe_place

_MOST_TYPES = 8
_THREE_DIGITS = "{:.3g}".format
_COLUMNS = {
    "gene": Column("Gene", "The genes that were measured here"),
    "measured": Column("Measured", "Its expression here", _THREE_DIGITS, width=74),
    "fitted": Column("Fitted", "What the fit's types add up to", _THREE_DIGITS),
    "evidence": Column(
        "Evidence", "Above 0 it supports the type; below, it contradicts", TWO_DIGITS, width=80
    ),
}


class VoxelPanel(QWidget):
    """Follows the workspace's voxel and type while it is in view."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        self.summary, self.genes = plain_label(), FrameView(_COLUMNS)
        self.genes.sort_by("evidence")
        self.plot = PlotCanvas(self._paint, 140)
        self.read_button = QPushButton("Read the expression, to see the genes")
        self.read_button.setToolTip("A study refers to the expression, and does not hold it")
        stack(self, self.summary, self.read_button, self.plot, self.genes, stretch=self.genes)
        self.read_button.clicked.connect(self._read_expression)
        workspace.voxel_changed.connect(self._show)
        workspace.selection_changed.connect(self._show)
        self._show()

    def _show(self) -> None:
        space, voxel = self._workspace, self._workspace.voxel
        has_genes = voxel is not None and voxel.fit.problem.is_ready
        self.read_button.setVisible(voxel is not None and not has_genes)
        self.plot.invalidate()
        self.plot.setVisible(has_genes)
        self.genes.set_frame(voxel.genes(str(space.selected_type)) if voxel and has_genes else None)
        if voxel is None:
            self.summary.setText("Click a voxel that has a result.")
            return
        place, shares = describe_place(space, voxel.index), voxel.types()["proportion"]
        types = [f"{name} {share:.0%}" for name, share in shares.head(_MOST_TYPES).items()]
        types += [f"{len(shares) - _MOST_TYPES} more"] * (len(shares) > _MOST_TYPES)
        where = "; ".join(dict.fromkeys((place[0], place[-1])))
        self.summary.setText(f"{where}\n{', '.join(types) or 'No type has density here.'}")

    def _paint(self, axes: Axes) -> None:
        voxel = self._workspace.voxel
        if voxel is None or not voxel.fit.problem.is_ready:
            raise InputError("No genes to show.")
        voxel_fit(voxel, str(self._workspace.selected_type), axes=axes)

    def _read_expression(self) -> None:
        if (fit := self._workspace.fit) is not None:
            self._jobs.start(fit.problem.open, self._take_expression)

    def _take_expression(self, _: object) -> str:
        self._show()
        return ""
