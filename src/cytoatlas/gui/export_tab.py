"""The Export tab: figures, the 3D view, tables, volumes, the report, and the study."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args

import napari
from magicgui.widgets import CheckBox, SpinBox
from qtpy.QtWidgets import QComboBox, QWidget

from cytoatlas.density.regions import region_table
from cytoatlas.engine.runner import Runner
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import (
    advanced,
    button,
    choice_box,
    file_field,
    form,
    optional,
    required_path,
    row,
    stack,
    typed_path,
)
from cytoatlas.gui.snapshot import LARGEST_SIDE, VIEW_NAMES, Ground, write_snapshots
from cytoatlas.gui.study_box import StudyBox
from cytoatlas.io.anatomy import read_anatomy
from cytoatlas.io.export import write_dominant, write_maps, write_table
from cytoatlas.io.files import describe_written
from cytoatlas.io.study import Analysis, Saveable, Study
from cytoatlas.plot.catalogue import FIGURES, name_with_options, write_figures
from cytoatlas.plot.report import write_report
from cytoatlas.stability.assessment import Assessment
from cytoatlas.workspace.model import DOMINANT, ReadyFit, Workspace

_VOLUMES = "Volumes (*.nrrd *.nii *.nii.gz);;All files (*)"


class ExportTab(QWidget):
    """Each button writes into one folder, and none replaces a file unless that is ticked."""

    def __init__(self, viewer: napari.Viewer, workspace: Workspace, jobs: JobBar) -> None:
        super().__init__()
        self._viewer, self._workspace, self._jobs = viewer, workspace, jobs
        self.folder = file_field("To", "The folder for exports", folder=True)
        self.folder.value = Path.home() / "cytoatlas exports"
        self.all_types = CheckBox(
            text="All types, not only the selected one", tooltip="One file each"
        )
        self.kind, self.format = (
            choice_box("Which figure"),
            _choices("Its format", "png", "svg", "pdf"),
        )
        self.view = _choices("Where the brain is seen from", *VIEW_NAMES)
        self.ground = _choices("The background", *get_args(Ground))
        self.table_format = _choices("The table's format", "csv", "xlsx")
        self.width_mm = optional(SpinBox(label="Width, mm", max=1000), "Of a figure")
        self.height_mm = optional(SpinBox(label="Height, mm", max=1000), "Of a figure")
        self.dpi = SpinBox(label="dpi", value=300, min=50, max=1200, tooltip="Of a figure")
        self.pixels = [
            SpinBox(
                label=f"3D {side}, px",
                value=value,
                min=100,
                max=LARGEST_SIDE,
                tooltip="Of the 3D view",
            )
            for side, value in (("width", 2400), ("height", 1800))
        ]
        self.outlines = file_field("Outlines", "A finer annotation", patterns=_VOLUMES)
        self.template = file_field("Template", "Anatomy under sections", patterns=_VOLUMES)
        self.overwrite = CheckBox(
            text="Replace files of the same name", tooltip="Otherwise they stop an export"
        )
        self.buttons = {
            "figure": button("Export figure", "Drawn for print, with editable text", self._figures),
            "view": button("Export 3D view", "The layers as they are shown, as PNG", self._views),
            "table": button(
                "Region table", "All types, over the regions chosen in Explore", self._table
            ),
            "maps": button("NIfTI", "The map that is shown, on the annotation's grid", self._maps),
            "report": button("Report", "One HTML page on the whole study", self._report),
        }
        self.buttons["figure"].setStyleSheet("font-weight: bold;")
        self._opened: Study | None = None
        self.study = StudyBox(jobs, self._everything, _ready_fit, self._take_fit)
        self._lay_out()
        jobs.busy_changed.connect(self.setDisabled)
        workspace.tests_changed.connect(self._show_results)
        self._show_results()

    def _everything(self) -> list[Saveable | Analysis]:
        return [*filter(None, [self._workspace.assessment]), *self._workspace.analyses]

    def _take_fit(self, opened: tuple[Study, ReadyFit]) -> str:
        self._opened, ready = opened
        self._workspace.set_fit(ready)
        more = " Its other results open in their own docks." * self._opened.has_analyses
        return f"Opened {ready.assessment.fit.summary()}.{more}"

    def _lay_out(self) -> None:
        sizes = self.width_mm, self.height_mm, self.dpi, *self.pixels
        self._forms = (
            form(self.folder, self.all_types),
            form(*sizes, self.outlines, self.template, self.overwrite),
        )
        buttons = self.buttons
        stack(
            self,
            self._forms[0].native,
            row(self.kind, self.format),
            buttons["figure"],
            row(buttons["view"], self.view, self.ground),
            row(buttons["table"], self.table_format),
            row(buttons["report"], buttons["maps"]),
            advanced(self._forms[1].native),
            self.study,
        )

    def _show_results(self) -> None:
        tested, chosen = self._workspace.assessment, self.kind.currentData()
        self.kind.clear()
        for name, kind in FIGURES.items():
            if tested is not None and kind.is_available(tested):
                self.kind.addItem(kind.title, name)
        self.kind.setCurrentIndex(max(0, self.kind.findData(chosen)))
        for each in self.buttons.values():
            each.setEnabled(tested is not None)

    def _export(self, write: Callable[..., Sequence[Path]]) -> None:
        """Run ``write(folder, overwrite=, runner=)`` in a worker, and say what it wrote."""
        folder, overwrite = typed_path(self.folder), self.overwrite.value

        def work(runner: Runner) -> Sequence[Path]:
            return write(required_path(folder, "exports"), overwrite=overwrite, runner=runner)

        self._jobs.start(work, describe_written, writes=True)

    def _results(self) -> Assessment:
        assert self._workspace.assessment is not None
        return self._workspace.assessment

    def _types(self) -> list[str]:
        fit = self._workspace.fit
        return fit.types if fit and self.all_types.value else [str(self._workspace.selected_type)]

    def _with_anatomy(self, write: Callable[..., Any]) -> Callable[..., Any]:
        files = [typed_path(field) or None for field in (self.outlines, self.template)]

        def read_and_write(*place: Path, runner: Runner, **options: Any) -> Any:
            anatomy = read_anatomy(*files, runner=runner) if any(files) else None
            return write(*place, anatomy=anatomy, runner=runner, **options)

        return read_and_write

    def _figures(self) -> None:
        options: dict[str, Any] = {
            "kinds": [self.kind.currentData()],
            "types": self._types(),
            "dpi": self.dpi.value,
            "options": self._region_options() | {"threshold": self._workspace.threshold},
        }
        options |= {
            "width_mm": self.width_mm.value or None,
            "height_mm": self.height_mm.value or None,
        }
        write = partial(write_figures, self._results(), format=self.format.currentText(), **options)
        self._export(self._with_anatomy(write))

    def _views(self) -> None:
        options: dict[str, Any] = {
            "view": self.view.currentText(),
            "ground": self.ground.currentText(),
        }
        options["size"] = tuple(box.value for box in self.pixels)
        self._export(partial(write_snapshots, self._viewer, types=self._types(), **options))

    def _region_options(self) -> dict[str, Any]:
        choice, atlas = self._workspace.regions, self._results().fit.atlas
        own = None if choice.annotation is atlas.annotation else choice.annotation
        return {"annotation": own, "level": choice.level, "hemisphere": choice.hemisphere}

    def _table(self) -> None:
        fit, options = self._results().fit, self._region_options()
        name = (
            f"{name_with_options('region_table', options, fit)}.{self.table_format.currentText()}"
        )

        def write(folder: Path, *, overwrite: bool, runner: Runner) -> list[Path]:
            table = region_table(fit, **options)
            write_table(table, folder / name, overwrite=overwrite, simulated=fit.simulated)
            return [folder / name]

        self._export(write)

    def _maps(self) -> None:
        space = self._workspace
        if space.map_name == DOMINANT:
            self._export(partial(write_dominant, self._results().fit))
            return
        options: dict[str, Any] = {"types": self._types(), "threshold": space.threshold}
        self._export(partial(write_maps, self._results(), quantities=[space.map_name], **options))

    def _report(self) -> None:
        made, study, shown = self._workspace.analyses, self._opened, self._results()
        write = self._with_anatomy(partial(write_report, shown))

        def report(folder: Path, **options: Any) -> list[Path]:
            is_shown = study and study.fit and study.fit.hash == shown.fit.whole.hash
            saved = study.analyses if study and is_shown else []
            analyses = {result.kind: result for result in (*saved, *made)}.values()
            return [write(folder / "report.html", analyses=analyses, **options)]

        self._export(report)


def _choices(tooltip: str, *texts: str) -> QComboBox:
    box = QComboBox()
    box.setToolTip(tooltip)
    box.addItems(texts)
    return box


def _ready_fit(study: Study, runner: Runner) -> tuple[Study, ReadyFit]:
    return study, ReadyFit.prepare(study.require_assessment(), runner)
