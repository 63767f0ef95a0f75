"""What one viewer is working on: inputs, results and selection."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, cast

import pandas as pd
from psygnal import Signal

from cytoatlas.arrays import Floats
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import match_genes
from cytoatlas.density.problem import open_expression
from cytoatlas.density.rankings import type_table
from cytoatlas.density.result import Fit
from cytoatlas.density.voxel import Voxel, inspect_voxel
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.study import Analysis
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.halves import THRESHOLDS
from cytoatlas.stability.maps import is_available
from cytoatlas.workspace.inputs import Inputs
from cytoatlas.workspace.regions import RegionChoice

Part = TypeVar("Part")

DOMINANT = "dominant"  # a map beside those of `MAPS`
# Okabe and Ito's colour-blind-safe set, less black; those unlike the main map come first.
PIN_COLORS = ("#009e73", "#56b4e9", "#cc79a7", "#0072b2", "#f0e442", "#e69f00", "#d55e00")


@dataclass(frozen=True, eq=False)
class GeneMap:
    """One gene's expression as (ap, dv, lr)."""

    symbol: str
    volume: Floats

    @classmethod
    def read(cls, fit: Fit, symbol: str, runner: Runner) -> "GeneMap":
        """Read any of the atlas's genes, in any case. Call it in a worker."""
        atlas = fit.atlas
        if not (found := match_genes([symbol], atlas.genes).pairs.get(symbol)):
            raise InputError(f"{atlas.source.label} has no gene {symbol!r}.")
        column = atlas.genes.index(found)
        values = open_expression(atlas, runner)[:, column : column + 1]
        return cls(found, atlas.to_volume(values[:, 0]))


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
        if (level := self.assessment.fit.settings.level) != assessment.fit.settings.level:
            assessment = assessment.rolled_up(level)
        return ReadyFit(assessment, self.types.assign(verdict=assessment.verdicts["verdict"]))


class Workspace:
    """Holds state and announces its changes. Change it from the main thread only."""

    inputs_changed = Signal()
    panel_offered = Signal(str)
    fit_changed = Signal()
    tests_changed = Signal()
    selection_changed = Signal()  # the type, or the pins
    map_changed = Signal()  # which of its maps, the threshold, or the gene
    voxel_changed = Signal()
    scheduler_changed = Signal(str)

    def __init__(self) -> None:
        self.inputs: Inputs | None = None
        self.offered_panel = self.scheduler = ""
        self.ready: ReadyFit | None = None
        self.selected_type: str | None = None
        self.map_name = "density"
        self.threshold = THRESHOLDS[0]
        self.pinned: dict[str, str] = {}  # each pinned type's colour
        self.regions = RegionChoice()
        self.voxel: Voxel | None = None
        self.gene: GeneMap | None = None
        self._by_level: dict[str, tuple[str | None, dict[str, str]]] = {}
        self._parts: dict[object, Any] = {}

    def part(self, kind: Callable[["Workspace"], Part]) -> Part:
        """Return this workspace's one state of a kind, such as a further dock's.

        It lists its results as ``analyses``.
        """
        if kind not in self._parts:
            self._parts[kind] = kind(self)
        return cast("Part", self._parts[kind])

    @property
    def analyses(self) -> list[Analysis]:
        """The further docks' results."""
        return [result for part in self._parts.values() for result in part.analyses]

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
        fit = self.fit.whole
        return fit.atlas is not self.inputs.atlas or fit.panel is not self.inputs.panel

    def use_scheduler(self, address: str) -> None:
        """Send later jobs to a Dask cluster, or with "" keep them on this machine."""
        self.scheduler = address.strip()
        self.scheduler_changed.emit(self.scheduler)

    def offer_panel(self, path: str) -> None:
        """Propose a file, such as one that was dropped on the viewer, as the panel."""
        self.offered_panel = path
        self.panel_offered.emit(path)

    def set_inputs(self, inputs: Inputs) -> None:
        """Take newly loaded inputs. An earlier fit stays, and counts as stale."""
        self.inputs, self.offered_panel = inputs, ""
        self.inputs_changed.emit()

    def set_fit(self, ready: ReadyFit) -> None:
        """Take a fit in place of the old one and its tests, keeping what selection still holds."""
        fit = ready.assessment.fit
        if fit.atlas is not self.shown_atlas:
            self.gene = None
        if self.fit is not None and self.fit.whole is fit.whole:  # another level of its taxonomy
            self._by_level[self.fit.settings.level] = self.selected_type, self.pinned
            self.selected_type, self.pinned = self._by_level.get(fit.settings.level, (None, {}))
        else:
            self._by_level.clear()
        self.ready, self.inputs = ready, Inputs(fit.atlas, fit.whole.panel)
        self.pinned = {name: c for name, c in self.pinned.items() if name in fit.panel.types}
        self.voxel, self.offered_panel = None, ""
        if self.selected_type not in fit.panel.types:
            self.selected_type = fit.leading_type
        if not self.can_show(self.map_name):
            self.map_name = "density"
        self.regions.use(fit.atlas.annotation)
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

    def can_show(self, name: str) -> bool:
        """Tell whether there is what a map needs."""
        if (tested := self.assessment) is None:
            return False
        if name == "correlation":
            return tested.fit.holds_correlation or tested.fit.problem.is_open
        return name == DOMINANT or is_available(tested, name)

    def select_voxel(self, index: Sequence[int]) -> None:
        """Open a voxel, or close the open one if this has no result."""
        if self.fit is not None:
            try:
                self.voxel = inspect_voxel(self.fit, index)
            except InputError:
                self.voxel = None
            self.voxel_changed.emit()

    def show_gene(self, gene: GeneMap | None) -> None:
        """Put a gene's expression beside the map, or take it away."""
        self.gene = gene
        self.map_changed.emit()

    def select_map(self, name: str) -> None:
        """Choose one of `MAPS`, if its test has been run."""
        if name != self.map_name and self.can_show(name):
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
            others = {name: color for name, color in self.pinned.items() if name != cell_type}
            least_used = min(PIN_COLORS, key=list(others.values()).count)
            self.pinned = others | ({cell_type: least_used} if pinned else {})
            self.selection_changed.emit()
