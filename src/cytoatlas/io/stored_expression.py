"""The expression that a study refers to, read from disk only if it is needed."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from cytoatlas.arrays import Floats
from cytoatlas.data.atlas import Atlas
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.atlas import read_expression
from cytoatlas.io.nifti import NiftiFile


class StoredExpression:
    """Rows of a saved atlas's expression. The file must still match the saved hash."""

    def __init__(self, saved: Atlas) -> None:
        self._saved = saved
        self._matrix: Floats | None = None
        self._lock = threading.Lock()

    def __getitem__(self, rows: Any, /) -> Floats:
        self.open(Runner())
        assert self._matrix is not None
        return self._matrix[rows]  # type: ignore[no-any-return]

    @property
    def is_open(self) -> bool:
        """Whether the file has been read."""
        return self._matrix is not None

    def open(self, runner: Runner) -> None:
        """Read and check the file, once."""
        with self._lock:
            if self._matrix is None:
                self._matrix = self._read(runner)

    def __deepcopy__(self, _: object) -> "StoredExpression":
        return self

    def _read(self, runner: Runner) -> Floats:
        saved = self._saved
        location = saved.source.files.get("expression")
        if location is None:
            raise InputError(
                "This needs the expression, and the study was made from an array. "
                "Load it with expression= set to that atlas."
            )
        path = Path(location)
        if not path.exists():
            raise InputError(
                f"This needs the expression, which is no longer at {path}. "
                "Give its new place as the expression when you open the study."
            )
        file, symbols = NiftiFile(path), saved.source.volume_genes
        if file.grid.shape != saved.grid.shape or file.count != len(symbols):
            raise changed_expression(path.name)
        matrix = read_expression(file, symbols, saved.mask, runner)[0]
        if replace(saved, expression=matrix, known_hash=None).hash != saved.hash:
            raise changed_expression(path.name)
        return matrix


def changed_expression(label: str) -> InputError:
    """Say that an expression is not the study's."""
    return InputError(f"{label} does not hold the expression that this study was fitted to.")
