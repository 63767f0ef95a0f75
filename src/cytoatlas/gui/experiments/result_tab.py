"""The Result tab: one experiment's findings, tables and charts, and what the canvas shows of it."""

from matplotlib.axes import Axes
from qtpy.QtWidgets import QTabWidget, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.gui.canvas import PlotCanvas
from cytoatlas.gui.experiments.launcher import Launcher
from cytoatlas.gui.parts import as_tooltip, button, choice_box, plain_label, row, stack
from cytoatlas.gui.tables import PERCENT, TWO_PLACES, Column, FrameView
from cytoatlas.plot.experiment_pages import Drawing, drawings_of
from cytoatlas.stability.assessment import Assessment
from cytoatlas.workspace.experiments import ReadyExperiment
from cytoatlas.workspace.model import ReadyFit

_VIEWS = {
    "difference": "The type's change in density",
    "after": "The type's density afterwards",
    "residual": "The change in residual",
    "unexplained": "What is left unexplained",
    "main": "The main fit",
}
_TYPES = {
    "type": Column("Type", "Select one to see how its map changed"),
    "status": Column("Status", "Kept, dropped, merged or added"),
    "change": Column("Change", "Its gain or loss, as a share of all density", "{:+.1%}".format),
    "r": Column("r", "Between its maps before and after", TWO_PLACES, width=44),
}
_REGIONS = {
    "acronym": Column("Region", "Major divisions. Select one to highlight it"),
    "rise": Column("Residual", "The rise in its mean residual", "{:+.3f}".format, width=70),
    "lost_by": Column("From", "The type that lost most there", width=85),
    "gained_by": Column("To", "The type that gained most there", width=85),
    "unexplained": Column("Left", "The residual over chance's. 100% is chance", PERCENT, width=56),
    "genes": Column("Genes left over", "More there than the panel can give", width=190),
}


class ResultTab(QWidget):
    """An experiment leaves the main fit as it is, until the user takes the changed one."""

    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self._launcher, self._state = launcher, launcher.state
        self._shown: ReadyExperiment | None = None
        self._charts: list[Drawing] = []
        self.choice = choice_box("The experiments made in this viewer")
        self.view, self.chart = choice_box("What the canvas shows"), choice_box("Which chart")
        self.findings, self.plot = plain_label(), PlotCanvas(self._paint, 190)
        self.types, self.regions = FrameView(_TYPES), FrameView(_REGIONS)
        self.pages, charts = QTabWidget(), QWidget()
        stack(charts, self.chart, self.plot)
        for title, page in {
            "By type": self.types,
            "By region": self.regions,
            "Charts": charts,
        }.items():
            self.pages.addTab(page, title)
        self.use_button = button(
            "Use as the main fit", "Explore, test and change it further", self._use, bold=True
        )
        self.undo_button = button("Undo", "", self._undo)
        last = row(self.use_button, self.undo_button)
        stack(self, self.choice, self.findings, self.view, self.pages, last, stretch=self.pages)

        self.choice.activated.connect(self._choose)
        self.view.activated.connect(self._choose_view)
        self.chart.currentIndexChanged.connect(self.plot.invalidate)
        self.types.key_chosen.connect(self._choose_type)
        self.regions.key_chosen.connect(self._highlight)
        self._state.changed.connect(self._follow)
        self._show_result()
        self._follow()

    def _follow(self) -> None:
        state = self._state
        self.choice.clear()
        self.choice.addItems([ready.result.title for ready in state.results])
        if state.current is not self._shown:
            self._show_result()
        if state.current is not None:
            self.choice.setCurrentIndex(state.results.index(state.current))
        self.view.setCurrentIndex(self.view.findData(state.view))
        self.types.select_key(state.cell_type)
        self.use_button.setEnabled(state.changed_fit is not None)
        self.undo_button.setEnabled(bool(state.next_undo))
        self.undo_button.setToolTip(as_tooltip([f"Take back: {state.next_undo or 'nothing yet'}"]))

    def _show_result(self) -> None:
        ready = self._shown = self._state.current
        result = ready and ready.result
        self.findings.setText(" ".join(ready.findings) if ready else "Run an experiment first.")
        self.types.set_frame(result.types if isinstance(result, Comparison) else None)
        self.regions.select_key(None)
        self.regions.set_frame(ready.regions if ready else None)
        self.pages.setTabEnabled(0, isinstance(result, Comparison))
        self._charts = [d for d in drawings_of(result).values() if d.is_chart] if result else []
        self.chart.clear()
        self.chart.addItems([drawing.title for drawing in self._charts])
        self.view.clear()
        for view in ready.views if ready else ():
            self.view.addItem(_VIEWS[view], view)
        self.pages.setCurrentIndex(
            {"lacking": 1, "missing": 2}.get(result.action, 0) if result else 1
        )
        self.plot.invalidate()

    def _paint(self, axes: Axes) -> None:
        if not self._charts:
            raise InputError("There is no chart.")
        self._charts[self.chart.currentIndex()].draw(axes=axes)

    def _choose(self, position: int) -> None:
        self._state.choose(self._state.results[position])

    def _choose_view(self) -> None:
        self._state.show(self.view.currentData())

    def _choose_type(self, name: str) -> None:
        self._state.show("after" if self._state.view == "after" else "difference", name)

    def _highlight(self, acronym: str) -> None:
        assert self._shown is not None
        assert self._shown.regions is not None
        choice, region = self._launcher.workspace.regions, self._shown.regions["region_id"][acronym]
        if choice.annotation is self._shown.result.fits[0].atlas.annotation:
            (choice.select_part if choice.level == "major" else choice.select)(int(region))

    def _use(self) -> None:
        if (fit := self._state.changed_fit) is not None:

            def prepare(runner: Runner) -> ReadyFit:
                return ReadyFit.prepare(Assessment(fit), runner)

            self._launcher.jobs.start(prepare, self._adopt)

    def _adopt(self, ready: ReadyFit) -> str:
        self._state.adopt(ready)
        return f"The main fit now has {ready.assessment.fit.summary()}. Undo brings the other back."

    def _undo(self) -> None:
        self._launcher.jobs.clear()
        self._state.undo()
