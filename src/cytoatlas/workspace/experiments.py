"""The panel experiments of one viewer: their results, what is shown of them, and undo."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import pandas as pd
from psygnal import Signal

from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.experiment import Experiment
from cytoatlas.experiments.lacking import Lacking
from cytoatlas.workspace.model import ReadyFit, Workspace

View = Literal["difference", "after", "residual", "unexplained", "main"]


@dataclass(frozen=True, eq=False)
class ReadyExperiment:
    """An experiment with what views need, so that showing it is quick."""

    result: Comparison | Lacking
    kind: str
    findings: list[str]
    regions: pd.DataFrame | None

    @classmethod
    def prepare(cls, result: Experiment, runner: Runner) -> "ReadyExperiment":
        """Do the slow part. Call it in a worker."""
        assert isinstance(result, Comparison | Lacking)
        for fit in result.fits:
            fit.gene_sums(runner)  # the residuals; correlations wait until the result is saved
        runner.report("Comparing")
        regions = result.regions() if result.has_regions else None
        return cls(result, result.kind, result.describe(), regions)

    @property
    def views(self) -> tuple[View, ...]:
        """What the canvas can show of it."""
        if isinstance(self.result, Lacking):
            return "unexplained", "main"
        return "difference", "after", "residual", "main"


class ExperimentState:
    """Holds state and announces its changes. Change it from the main thread only.

    Attributes
    ----------
    view, cell_type
        What the canvas shows of the `current` experiment. "main" leaves it to the main fit.
    earlier_fit
        The fit that the main one replaced, to compare with.
    """

    changed = Signal()
    arrived = Signal()  # a result

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.results: list[ReadyExperiment] = []
        self.current: ReadyExperiment | None = None
        self.view: View = "main"
        self.cell_type = ""
        self.earlier_fit: Fit | None = None
        self._main = self.fit
        self._steps: list[_Step] = []
        self._set_aside: dict[Fit, ReadyFit] = {}  # keeps the tests of a fit that was undone
        self._is_switching = False
        workspace.fit_changed.connect(self._on_other_fit)
        workspace.selection_changed.connect(self.give_way)
        workspace.map_changed.connect(self.give_way)

    @property
    def analyses(self) -> list[Experiment]:
        """What a study would hold of this."""
        return [ready.result for ready in self.results]

    @property
    def fit(self) -> Fit | None:
        """The fit that experiments start from: the main one, with all of its types."""
        return None if self._workspace.fit is None else self._workspace.fit.whole

    @property
    def changed_fit(self) -> Fit | None:
        """The current experiment's fit, if it has one that is not the main one already."""
        result = self.current and self.current.result
        return (
            result.after
            if isinstance(result, Comparison) and result.after is not self.fit
            else None
        )

    @property
    def next_undo(self) -> str:
        """What `undo` would take back, in words; empty if there is nothing."""
        return self._steps[-1].words if self._steps else ""

    def add(self, ready: ReadyExperiment) -> None:
        """Show a result. One that is here already is only shown."""
        known = next((other for other in self.results if other.kind == ready.kind), None)
        if known is None:
            self.results.append(ready)
            self._steps.append(_Step(ready.result.title, partial(self._remove, ready)))
        self.choose(known or ready)
        self.arrived.emit()

    def choose(self, ready: ReadyExperiment | None) -> None:
        """Turn to another result."""
        self.current, self.view = ready, ready.views[0] if ready else "main"
        result = ready and ready.result
        self.cell_type = result.leading_type if isinstance(result, Comparison) else ""
        self.changed.emit()

    def show(self, view: View, cell_type: str | None = None) -> None:
        """Choose what the canvas shows of the current result."""
        if self.current is not None and view in self.current.views:
            self.view, self.cell_type = view, cell_type or self.cell_type
            self.changed.emit()

    def give_way(self) -> None:
        """Leave the canvas to other maps."""
        if self.view != "main":
            self.show("main")

    def adopt(self, ready: ReadyFit) -> None:
        """Make a changed fit the main one, which further experiments then start from."""
        if (old := self._workspace.ready) is not None:
            self._steps.append(
                _Step("the change of the main fit", partial(self._switch, old), True)
            )
        self._switch(self._set_aside.pop(ready.assessment.fit, ready))

    def undo(self) -> str:
        """Take back the latest experiment or change of the main fit, and say which."""
        if not self._steps:
            return "There is nothing to undo."
        step = self._steps.pop()
        if step.switches and self.fit is not None and self._workspace.ready is not None:
            self._set_aside[self.fit] = self._workspace.ready
        step.take_back()
        return f"Undone: {step.words}."

    def _remove(self, ready: ReadyExperiment) -> None:
        self.results.remove(ready)
        if self._set_aside.get(fit := ready.result.fits[-1]):
            del self._set_aside[fit]
        self.choose(self.results[-1] if self.results else None)

    def _switch(self, ready: ReadyFit) -> None:
        self._is_switching = True
        try:
            self._workspace.set_fit(ready)
        finally:
            self._is_switching = False
        self.changed.emit()

    def _on_other_fit(self) -> None:
        if self.fit is not self._main:
            self.earlier_fit, self._main = self._main, self.fit
            if not self._is_switching:  # an undo must not cost the user a fit made since
                self._steps = [step for step in self._steps if not step.switches]
            self.changed.emit()


@dataclass(frozen=True)
class _Step:
    words: str
    take_back: Callable[[], None]
    switches: bool = False
