"""Start experiments on the main fit as jobs, and hand their results to the state."""

from collections.abc import Callable

from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.experiments.experiment import Experiment
from cytoatlas.gui.jobs import JobBar
from cytoatlas.workspace.experiments import ExperimentState, ReadyExperiment
from cytoatlas.workspace.model import Workspace

NO_FIT = "Fit a panel first, in the dock Cell-type maps."


class Launcher:
    """What the dock's tabs share."""

    def __init__(self, workspace: Workspace, jobs: JobBar) -> None:
        self.workspace, self.jobs = workspace, jobs
        self.state = workspace.part(ExperimentState)

    def run(
        self, experiment: Callable[..., Experiment], *arguments: object, **options: object
    ) -> None:
        """Run ``experiment(fit, *arguments, runner=, **options)`` in a worker, and show it."""
        fit: Fit | None = self.state.fit

        def work(runner: Runner) -> ReadyExperiment:
            if fit is None:
                raise InputError(NO_FIT)
            return ReadyExperiment.prepare(
                experiment(fit, *arguments, runner=runner, **options), runner
            )

        self.jobs.start(work, self._take)

    def _take(self, ready: ReadyExperiment) -> str:
        self.state.add(ready)
        return ""
