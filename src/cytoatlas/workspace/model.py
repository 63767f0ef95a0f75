"""What one viewer is working on: inputs, results and selection."""

from dataclasses import dataclass

import pandas as pd
from psygnal import Signal

from cytoatlas.data.atlas import Atlas
from cytoatlas.density.rankings import type_table
from cytoatlas.density.result import Fit, Quantity
from cytoatlas.engine.runner import Runner
from cytoatlas.workspace.inputs import Inputs


@dataclass(frozen=True, eq=False)
class ReadyFit:
    """A fit with all that the views need, so that showing it computes nothing slow."""

    fit: Fit
    types: pd.DataFrame

    @classmethod
    def prepare(cls, fit: Fit, runner: Runner) -> "ReadyFit":
        """Do the slow part. Call it in a worker."""
        return cls(fit.complete(runner), type_table(fit))

    @property
    def leading_type(self) -> str:
        """The type to show first: the one with the most density."""
        return str(self.types["share"].idxmax())


class Workspace:
    """Holds state and announces its changes. Change it from the main thread only."""

    inputs_changed = Signal()
    fit_changed = Signal()
    selection_changed = Signal()

    def __init__(self) -> None:
        self.inputs: Inputs | None = None
        self.ready: ReadyFit | None = None
        self.selected_type: str | None = None
        self.quantity: Quantity = "density"
        self.pinned: tuple[str, ...] = ()

    @property
    def fit(self) -> Fit | None:
        """The latest fit. It stays until another one succeeds."""
        return None if self.ready is None else self.ready.fit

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

    def set_fit(self, ready: ReadyFit | None, inputs: Inputs) -> None:
        """Take a fit with its inputs, keeping the selection and the pins that it still has."""
        self.ready, self.inputs = ready, inputs
        types = () if ready is None else ready.fit.panel.types
        self.pinned = tuple(name for name in self.pinned if name in types)
        if self.selected_type not in types:
            self.selected_type = None if ready is None else ready.leading_type
        self.inputs_changed.emit()
        self.fit_changed.emit()
        self.selection_changed.emit()

    def show(self, fit: Fit) -> None:
        """Take a fit that was made elsewhere."""
        self.set_fit(ReadyFit.prepare(fit, Runner()), Inputs.given(fit.atlas, fit.panel))

    def select_type(self, cell_type: str) -> None:
        """Choose the type that the map shows."""
        if self.fit is not None and cell_type != self.selected_type:
            self.selected_type = self.fit.panel.types[self.fit.type_index(cell_type)]
            self.selection_changed.emit()

    def select_quantity(self, quantity: Quantity) -> None:
        """Choose what the map shows of the type."""
        if quantity != self.quantity:
            self.quantity = quantity
            self.selection_changed.emit()

    def set_pinned(self, cell_type: str, pinned: bool) -> None:
        """Keep a type's density in view beside the selected one, or stop doing so."""
        if pinned != (cell_type in self.pinned):
            others = tuple(name for name in self.pinned if name != cell_type)
            self.pinned = others + (cell_type,) * pinned
            self.selection_changed.emit()
