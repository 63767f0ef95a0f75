"""Choose the level of the panel's taxonomy at which maps, tables and verdicts are shown."""

from qtpy.QtWidgets import QComboBox

from cytoatlas.engine.runner import Runner
from cytoatlas.gui.jobs import JobBar
from cytoatlas.workspace.model import ReadyFit, Workspace


class LevelChooser(QComboBox):
    """Hidden unless the panel has a taxonomy."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._workspace, self._jobs = workspace, jobs
        self.setToolTip("Sum the types into the groups of a coarser level")
        self.activated.connect(self._roll_up)
        jobs.busy_changed.connect(self._follow)
        workspace.fit_changed.connect(self._follow)
        self._follow()

    def _follow(self) -> None:
        fit = self._workspace.fit
        levels = [] if fit is None else list(fit.whole.panel.taxonomy)
        self.clear()
        for level in ("", *levels):
            self.addItem(f"By {level}" if level else "All types", level)
        self.setCurrentIndex(self.findData("" if fit is None else fit.settings.level))
        self.setEnabled(not self._jobs.is_busy)
        if self.parent() is not None or not levels:  # alone, it would open as a window
            self.setVisible(bool(levels))

    def _roll_up(self) -> None:
        tested, level = self._workspace.assessment, self.currentData()
        assert tested is not None

        def prepare(runner: Runner) -> ReadyFit:
            return ReadyFit.prepare(tested.rolled_up(level) if level else tested.whole, runner)

        self._jobs.start(prepare, self._take)

    def _take(self, ready: ReadyFit) -> str:
        self._workspace.set_fit(ready)
        return ""
