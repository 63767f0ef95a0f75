"""The Types tab: see which types look alike, and drop or merge some."""

from matplotlib.axes import Axes
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QDoubleSpinBox, QSizePolicy, QWidget

from cytoatlas.density.result import Fit
from cytoatlas.errors import InputError, some
from cytoatlas.experiments.changes import drop, merge
from cytoatlas.experiments.lookalikes import THRESHOLD, LookAlikes, look_alikes
from cytoatlas.experiments.panels import listed
from cytoatlas.gui.canvas import PlotCanvas
from cytoatlas.gui.experiments.launcher import NO_FIT, Launcher
from cytoatlas.gui.experiments.type_picker import TypePicker
from cytoatlas.gui.parts import button, plain_label, row, stack
from cytoatlas.gui.tables import TWO_PLACES, Column, FrameView
from cytoatlas.plot import lookalikes as plots

_COLUMNS = {
    "names": Column("Look-alikes", "Select a group to tick its types"),
    "correlation": Column(
        "r", "The group holds together up to this correlation", TWO_PLACES, width=44
    ),
    "next": Column("Next", "Its highest correlation with another type", TWO_PLACES, width=50),
}
_ZOOM_FROM = 40  # types; with more, the heat map closes in on the ticked ones


class TypesTab(QWidget):
    """Look-alikes are found for each new fit, once the tab is in view."""

    def __init__(self, launcher: Launcher) -> None:
        super().__init__()
        self._launcher, self._state = launcher, launcher.state
        self._fit: Fit | None = None
        self._asked: Fit | None = None
        self.alike: LookAlikes | None = None
        self._members: list[tuple[str, ...]] = []
        self.heat_map, self.groups = PlotCanvas(self._paint, 190), FrameView(_COLUMNS)
        self.heat_map.setToolTip("Correlation of the types' profiles. Groups are outlined")
        self.groups.setFixedHeight(115)
        self.groups.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.threshold = QDoubleSpinBox()
        self.threshold.setRange(-1, 1)
        self.threshold.setSingleStep(0.05)
        self.threshold.setValue(THRESHOLD)
        self.threshold.setToolTip(
            "Types that correlate this well, directly or in a chain, are a group"
        )
        self.count, self.note = plain_label(), plain_label()
        self.picker = TypePicker("Tick the types to drop or merge")
        self.drop_button = button("Drop", "Refit without the ticked types", self._drop, bold=True)
        self.keep_button = button(
            "Keep one", "Drop all but the ticked type with most density", self._keep
        )
        self.merge_button = button(
            "Merge", "Refit with the ticked types' mean in their place", self._merge
        )
        actions = row(self.drop_button, self.keep_button, self.merge_button)
        above = self.heat_map, row(self.count, self.threshold), self.groups
        stack(self, *above, self.picker, self.note, actions, stretch=self.picker)

        self._soon = QTimer(self)
        self._soon.setSingleShot(True)
        self._soon.timeout.connect(self._find_look_alikes)
        self.threshold.valueChanged.connect(self._show_groups)
        self.groups.key_chosen.connect(self._tick_group)
        self.picker.changed.connect(self._show_ticked)
        launcher.workspace.fit_changed.connect(self._follow_fit)
        launcher.jobs.busy_changed.connect(self._soon_if_free)
        self._follow_fit()

    @property
    def is_settled(self) -> bool:
        """Whether no search for look-alikes is about to start."""
        return not self._soon.isActive()

    def showEvent(self, event: object) -> None:  # noqa: D102, N802
        self._soon.start(0)

    def _soon_if_free(self, is_busy: bool) -> None:
        if not is_busy:
            self._soon.start(0)

    def _follow_fit(self) -> None:
        if (fit := self._state.fit) is not self._fit or fit is None:
            self._fit, self.alike = fit, None
            self.picker.set_panel(fit.panel if fit else None)
            self._show_groups()
            self._soon.start(0)

    def _find_look_alikes(self) -> None:
        fit, jobs = self._fit, self._launcher.jobs
        if fit is not None and fit is not self._asked and self.isVisible() and not jobs.is_busy:
            self._asked, said = fit, jobs.message.text()  # asked once, so that Cancel holds
            jobs.start(lambda runner: (fit, look_alikes(fit, runner=runner), said), self._take)

    def _take(self, found: tuple[Fit, LookAlikes, str]) -> str:
        if found[0] is self._fit:
            self.alike = found[1]
            self._show_groups()
        return found[2]

    def _show_groups(self) -> None:
        groups = None if self.alike is None else self.alike.groups(self.threshold.value())
        self._members = [] if groups is None else list(groups["types"])
        self.groups.select_key(None)
        self.groups.set_frame(
            None if groups is None else groups.assign(names=[some(g, 12) for g in self._members])
        )
        count = len(self._members)
        self.count.setText(f"{count:,} group{'s' * (count != 1)} at a correlation of")
        self._show_ticked()

    def _tick_group(self, position: int) -> None:
        self.picker.tick(self._members[position])

    def _show_ticked(self) -> None:
        ticked = self.picker.ticked
        text = f"Ticked: {listed(ticked)}." if ticked else "Select a group, or tick any types."
        if len(ticked) == 2 and self.alike is not None:
            text = self.alike.describe_pair(*ticked)
        self.note.setText(text)
        self.heat_map.invalidate()

    def _paint(self, axes: Axes) -> None:
        if self.alike is None:
            raise InputError(NO_FIT if self._fit is None else "")
        around = self.picker.ticked if len(self.alike.types) > _ZOOM_FROM else []
        plots.look_alikes(self.alike, self.threshold.value(), around=around, axes=axes)

    def _drop(self) -> None:
        self._launcher.run(drop, self.picker.ticked)

    def _merge(self) -> None:
        self._launcher.run(merge, self.picker.ticked)

    def _keep(self) -> None:
        ticked = self.picker.ticked
        if self._fit is None or len(ticked) < 2:
            self._launcher.jobs.refuse(InputError("Tick at least two types, to keep one of them."))
            return
        totals = dict(zip(self._fit.types, self._fit.density.sum(axis=0), strict=True))
        kept = max(ticked, key=totals.__getitem__)
        self._launcher.run(drop, [name for name in ticked if name != kept], survivor=kept)
