"""The expression that a study refers to, read from disk only if it is needed."""

import threading
from dataclasses import replace
from pathlib import Path
from typing import Any

from cytoatlas.arrays import Floats
from cytoatlas.data.atlas import Atlas, Rows
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.cache import cache_folder
from cytoatlas.io.chunked import is_chunked, read_chunked
from cytoatlas.io.expression import read_expression
from cytoatlas.io.volume_file import Volumes
from cytoatlas.io.volumes import Series, open_volumes


class StoredExpression:
    """Rows of a saved atlas's expression. Its files must still match the saved hash."""

    def __init__(self, saved: Atlas, rows: Rows | None = None) -> None:
        self._saved, self._rows = saved, rows
        self._lock = threading.Lock()

    def __getitem__(self, rows: Any, /) -> Floats:
        return self.open(Runner())[rows]

    @property
    def is_open(self) -> bool:
        """Whether the files have been read."""
        return self._rows is not None

    def open(self, runner: Runner) -> Rows:
        """Read and check the files, once, and return their rows."""
        with self._lock:
            if self._rows is None:
                self._rows = self._read(runner)
            return self._rows

    def __deepcopy__(self, _: object) -> "StoredExpression":
        return self

    def __reduce__(self) -> tuple[type, tuple[Atlas, Rows | None]]:
        return StoredExpression, (self._saved, self._rows)

    def _read(self, runner: Runner) -> Rows:
        saved, path = self._saved, self._place()
        if is_chunked(path):
            found = read_chunked(path, None, runner)
        else:
            names = saved.source.options.get("volumes")
            volumes: Volumes
            if names and path.is_dir():
                volumes = Series([path / name for name in names], path.name, runner)
            else:
                volumes = open_volumes(path)
            expected = saved.grid.shape, len(saved.source.volume_genes)
            if (volumes.grid.shape, volumes.count) != expected:
                raise changed_expression(path.name)
            rows = read_expression(volumes, saved.source, saved.mask, runner)[0]
            found = replace(saved, expression=rows, known_hash=None)
        if found.hash != saved.hash:
            raise changed_expression(path.name)
        return found.expression

    def _place(self) -> Path:
        source = self._saved.source
        location, fetched = source.files.get("expression"), source.options.get("fetched")
        if location is not None and Path(location).exists():
            return Path(location)
        if location is not None and Path(location).match("allen/atlas-*.zarr"):  # named by its path
            fetched = Path(*Path(location).parts[-2:])
        if fetched is not None:  # in this user's cache, wherever the study was made
            if (path := cache_folder() / str(fetched)).exists():
                return path
            raise InputError(
                f"This needs the expression, {source.label}, which is not in {cache_folder()}. "
                "Get it with cytoatlas fetch, or give its place when you open the study."
            )
        if source.options.get("published"):
            raise InputError(
                "This needs the expression, and the published fit comes without it. To test it, "
                "fit the papers' panel to the Allen atlas."
            )
        if location is None:
            raise InputError(
                "This needs the expression, and the study was made from an array. "
                "Load it with expression= set to that atlas."
            )
        raise InputError(
            f"This needs the expression, which is no longer at {location}. "
            "Give its new place as the expression (--expression) when you open the study."
        )


def changed_expression(label: str) -> InputError:
    """Say that an expression is not the study's."""
    return InputError(f"{label} does not hold the expression that this study was fitted to.")
