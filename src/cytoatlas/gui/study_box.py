"""Save a result in a study with its tables, or open one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from qtpy.QtWidgets import QPushButton, QWidget

from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.parts import (
    file_field,
    form,
    offer_folders,
    required_path,
    row,
    stack,
    typed_path,
)
from cytoatlas.io.export import save_with_tables
from cytoatlas.io.study import Analysis, Saveable, Study, describe_saved, load

Opened = TypeVar("Opened")


class StudyBox(QWidget):
    """Saves what the commands save.

    Parameters
    ----------
    results
        Returns what there is to save.
    read, take
        Pick a result from an opened study in a worker; show it, and return a message.
    """

    def __init__(
        self,
        jobs: JobBar,
        results: Callable[[], Sequence[Saveable | Analysis]],
        read: Callable[[Study, Runner], Opened],
        take: Callable[[Opened], str],
    ) -> None:
        super().__init__()
        self._jobs, self._results, self._read = jobs, results, read
        self._take: Callable[[Any], str] = take
        self.folder = file_field("Study", "A new or empty folder, or a study", folder=True)
        self.expression = file_field("Expression", "For Open, only if it has moved")
        offer_folders(self.expression)
        self._form = form(self.folder, self.expression)
        self.open_button, self.save_button = QPushButton("Open"), QPushButton("Save study")
        self.open_button.setToolTip("Show what this study holds")
        self.save_button.setToolTip("The results, with their tables as CSV")
        stack(self, self._form.native, row(self.save_button, self.open_button))

        self.open_button.clicked.connect(self._open)
        self.save_button.clicked.connect(self._save)

    def _save(self) -> None:
        results, folder = self._results(), typed_path(self.folder)

        def save(runner: Runner) -> Path | None:
            if not results:
                raise InputError("There is no result to save yet.")
            path = required_path(folder, "the study")
            moved = [save_with_tables(result, path, runner=runner) for result in results]
            places = [place for place in moved if place is not None]
            return places[0].parent if len(places) > 1 else next(iter(places), None)

        self._jobs.start(save, lambda earlier: describe_saved(folder, earlier), writes=True)

    def _open(self) -> None:
        folder, expression = typed_path(self.folder), typed_path(self.expression) or None
        read = self._read

        def open_study(runner: Runner) -> object:
            return read(load(required_path(folder, "the study"), expression=expression), runner)

        self._jobs.start(open_study, self._take)
