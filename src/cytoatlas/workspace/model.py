"""What one viewer is working on: inputs, results and selection."""

from dataclasses import dataclass

import pandas as pd
from psygnal import Signal

from cytoatlas.data.atlas import Atlas
from cytoatlas.density.rankings import type_table
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.halves import THRESHOLDS
from cytoatlas.stability.maps import is_available
from cytoatlas.workspace.inputs import Inputs


@dataclass(frozen=True, eq=False)
class ReadyFit:
    """A fit and its tests with the tables that views need, so that showing them is quick."""

    assessment: Assessment
    types: pd.DataFrame

    @classmethod
    def prepare(cls, assessment: Assessment, runner: Runner) -> "ReadyFit":
        """Do the slow part. Call it in a worker."""
        return cls(assessment, type_table(assessment.fit.complete(runner))).tested(assessment)

    def tested(self, assessment: Assessment) -> "ReadyFit":
        """Take newer tests of the same fit. Call it in a worker."""
        return ReadyFit(assessment, self.types.assign(verdict=assessment.verdicts["verdict"]))


class Workspace:
    """Holds state and announces its changes. Change it from the main thread only."""

    inputs_changed = Signal()
    fit_changed = Signal()
    tests_changed = Signal()
    selection_changed = Signal()  # the type, or the pins
    map_changed = Signal()  # which of its maps, or the threshold

    def __init__(self) -> None:
        self.inputs: Inputs | None = None
        self.ready: ReadyFit | None = None
        self.selected_type: str | None = None
        self.map_name = "density"
        self.threshold = THRESHOLDS[0]
        self.pinned: tuple[str, ...] = ()

    @property
    def assessment(self) -> Assessment | None:
        """The latest fit with its tests. It stays until another fit succeeds."""
        return None if self.ready is None else self.ready.assessment

    @property
    def fit(self) -> Fit | None:
        """The latest fit."""
        return None if self.ready is None else self.ready.assessment.fit

    @property
    def shown_atlas(self) -> Atlas | None:
        """The atlas whose anatomy belongs under the maps."""
        holder = self.fit or self.inputs
        return None if holder is None else holder.atlas

    @property
    def is_stale(self) -> bool:
        """Whether other inputs have been loaded since the fit."""
        if self.fit is None or self.inputs is None:
            return False
        return self.fit.atlas is not self.inputs.atlas or self.fit.panel is not self.inputs.panel

    def set_inputs(self, inputs: Inputs) -> None:
        """Take newly loaded inputs. An earlier fit stays, and counts as stale."""
        self.inputs = inputs
        self.inputs_changed.emit()

    def set_fit(self, ready: ReadyFit) -> None:
        """Take a fit in place of the old one and its tests, keeping what selection still holds."""
        fit = ready.assessment.fit
        self.ready, self.inputs = ready, Inputs(fit.atlas, fit.panel)
        self.pinned = tuple(name for name in self.pinned if name in fit.panel.types)
        if self.selected_type not in fit.panel.types:
            self.selected_type = fit.leading_type
        if not is_available(ready.assessment, self.map_name):
            self.map_name = "density"
        for signal in (self.inputs_changed, self.fit_changed, self.tests_changed):
            signal.emit()
        self.selection_changed.emit()
        self.map_changed.emit()

    def set_tests(self, ready: ReadyFit) -> None:
        """Take newer tests. Those of a fit that has been replaced meanwhile are dropped."""
        if ready.assessment.fit is self.fit and ready is not self.ready:
            self.ready = ready
            self.tests_changed.emit()

    def show(self, assessment: Assessment) -> None:
        """Take a fit that was made elsewhere."""
        self.set_fit(ReadyFit.prepare(assessment, Runner()))

    def select_type(self, cell_type: str) -> None:
        """Choose the type that the map shows."""
        if self.fit is not None and cell_type != self.selected_type:
            self.selected_type = self.fit.panel.types[self.fit.type_index(cell_type)]
            self.selection_changed.emit()

    def select_map(self, name: str) -> None:
        """Choose one of `MAPS`, if its test has been run."""
        if self.assessment and name != self.map_name and is_available(self.assessment, name):
            self.map_name = name
            self.map_changed.emit()

    def set_threshold(self, threshold: float) -> None:
        """Show the density whose probability reaches this value."""
        self.threshold = threshold
        self.select_map("thresholded")
        self.map_changed.emit()

    def set_pinned(self, cell_type: str, pinned: bool) -> None:
        """Keep a type's density in view beside the selected one, or stop doing so."""
        if pinned != (cell_type in self.pinned):
            others = tuple(name for name in self.pinned if name != cell_type)
            self.pinned = others + (cell_type,) * pinned
            self.selection_changed.emit()
