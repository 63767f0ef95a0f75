"""The Trust tab: run the stability tests, and see the verdicts settle."""

from collections.abc import Iterator, Sequence

from magicgui.widgets import ComboBox, FloatSpinBox, SpinBox
from qtpy.QtWidgets import QGridLayout, QPushButton, QVBoxLayout, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.gui.choosers import MapChooser, TypeView
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import advanced, form, optional, plain_label
from cytoatlas.gui.scheduler_field import SchedulerField
from cytoatlas.gui.tables import TWO_PLACES, Column
from cytoatlas.gui.threshold import ThresholdSlider
from cytoatlas.gui.trust_plots import TrustPlots
from cytoatlas.stability.assessment import KINDS, plan_tests
from cytoatlas.stability.bound import ErrorBound, error_bound
from cytoatlas.stability.description import describe_assessment, describe_sigma
from cytoatlas.stability.maps import TRUST_MAPS
from cytoatlas.stability.noise import match_sigma
from cytoatlas.stability.trials import MAX_TRIALS
from cytoatlas.workspace.model import ReadyFit, Workspace

_MERIT = {"reliable": 3, "partly reliable": 2, "unreliable": 1}
_COLUMNS = {
    "type": Column("Type", "Select one to see its maps and plots"),
    "verdict": Column(
        "Verdict", "The reason is under the table", order=lambda v: _MERIT.get(v, 0), width=100
    ),
    "agreement": Column("Halves", "r between maps from two halves of the genes", TWO_PLACES),
    "mean_overlap": Column("Overlap", "Mean overlap under sub-sampling", TWO_PLACES),
}


class TrustTab(QWidget):
    """One button runs all that the verdicts need. Single tests and settings are under Advanced."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        self.assess_button = QPushButton("Test all maps")
        self.assess_button.setToolTip(
            "Run the chance baseline, split halves, sub-sampling and noise"
        )
        self.assess_button.setStyleSheet("font-weight: bold;")
        self.ranking = TypeView(workspace, _COLUMNS)
        self.ranking.sort_by("agreement")
        self.ranking.setMinimumHeight(130)
        self.reason, self.overview = plain_label(), plain_label()
        shown = [name for name in TRUST_MAPS if name != "unsupported"]
        self.maps = MapChooser(workspace, ["density", *shown])
        self.threshold, self.plots = ThresholdSlider(workspace), TrustPlots(workspace)

        titles = [(kind.title, name) for name, kind in KINDS.items()]
        self.test = ComboBox(choices=titles, label="Test", tooltip="What the button below runs")
        self.trials = optional(SpinBox(label="Trials", max=MAX_TRIALS), "For each test")
        self.genes = optional(SpinBox(label="Genes", max=100_000), "In each sub-sample")
        self.sigma = optional(FloatSpinBox(label="Sigma", max=10, step=0.001), "Of the noise")
        self.seed = SpinBox(
            label="Seed", max=1_000_000, tooltip="The same seed gives the same trials"
        )
        self._form = form(
            self.trials, self.genes, self.sigma, self.seed, SchedulerField(workspace), self.test
        )
        self.run_button = QPushButton("Run this test")
        self.run_button.setToolTip("Run only the chosen test, with these settings")
        self.sigma_button = QPushButton("Match sigma")
        self.sigma_button.setToolTip("Find the noise that disturbs the maps as sub-sampling does")
        self.bound_button = QPushButton("Error bound")
        self.bound_button.setToolTip("The paper's theoretical bound, which is very loose")
        self._lay_out()

        self.assess_button.clicked.connect(lambda: self._run(list(KINDS)))
        self.run_button.clicked.connect(lambda: self._run([self.test.value]))
        self.sigma_button.clicked.connect(self._match_sigma)
        self.bound_button.clicked.connect(self._bound)
        jobs.busy_changed.connect(self._enable)
        workspace.tests_changed.connect(self._show_tests)
        workspace.selection_changed.connect(self._show_reason)
        self._show_tests()

    def _lay_out(self) -> None:
        settings = QWidget()
        grid = QGridLayout(settings)
        grid.setContentsMargins(0, 0, 0, 0)
        grid.addWidget(self._form.native, 0, 0, 1, 3)
        for column, button in enumerate((self.run_button, self.sigma_button, self.bound_button)):
            grid.addWidget(button, 1, column)
        layout = QVBoxLayout(self)
        layout.setSpacing(4)
        above = [self.assess_button, self.ranking, self.reason, self.maps, self.threshold]
        for widget in [*above, self.plots, self.overview, advanced(settings)]:
            layout.addWidget(widget, int(widget is self.ranking))

    def _run(self, tests: Sequence[str]) -> None:
        ready = self._workspace.ready
        assert ready is not None
        settings = {
            "n_trials": self.trials.value or None,
            "n_genes": self.genes.value or None,
            "sigma": self.sigma.value or None,
            "seed": self.seed.value,
        }

        def run(runner: Runner) -> Iterator[ReadyFit]:
            whole = ready.assessment.whole
            plans = plan_tests(whole.fit, tests, **settings)  # type: ignore[arg-type]
            return map(ready.tested, whole.extended(plans, runner))

        self._jobs.start_series(run, self._take_tests)

    def _take_tests(self, ready: ReadyFit) -> str:
        self._workspace.set_tests(ready)
        unfinished = [r.summary() for r in ready.assessment.results if r.n_trials < r.n_requested]
        return " ".join(
            [describe_assessment(ready.assessment)[0], *(f"{u} kept." for u in unfinished)]
        )

    def _match_sigma(self) -> None:
        shown, seed = self._workspace.assessment, self.seed.value
        tested = shown and shown.whole

        def match(runner: Runner) -> str:
            if tested is None or tested.subsample is None:
                raise InputError("Run sub-sampling first: sigma is matched to its overlaps.")
            return describe_sigma(match_sigma(tested.subsample, seed=seed, runner=runner))

        self._jobs.start(match, str)

    def _bound(self) -> None:
        fit = self._workspace.fit
        assert fit is not None
        self._jobs.start(lambda runner: error_bound(fit, runner=runner), self._take_bound)

    def _take_bound(self, bound: ErrorBound) -> str:
        self.plots.show_bound(bound)
        return "The bound covers voxels with a single type, and is very loose."

    def _enable(self) -> None:
        self.setEnabled(self._workspace.fit is not None)
        for button in (self.assess_button, self.run_button, self.sigma_button, self.bound_button):
            button.setEnabled(not self._jobs.is_busy)

    def _show_tests(self) -> None:
        tested = self._workspace.assessment
        self._enable()
        self.ranking.set_frame(None if tested is None else tested.verdicts)
        self.overview.setText(" ".join(describe_assessment(tested)[1:]) if tested else "")
        self._show_reason()

    def _show_reason(self) -> None:
        tested, name = self._workspace.assessment, self._workspace.selected_type
        if tested is None or name is None:
            self.reason.setText("Fit a panel in the Data tab first.")
        else:
            verdict, reason = (tested.verdicts[column][name] for column in ("verdict", "reason"))
            self.reason.setText(f"{name}: {verdict}. {reason}")
