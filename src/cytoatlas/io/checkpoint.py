"""Finished chunks on disk, so that a run that was stopped goes on where it was."""

import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from types import TracebackType

from cytoatlas.data.source import fingerprint
from cytoatlas.errors import InputError
from cytoatlas.io.archive import Arrays, read_arrays, write_arrays
from cytoatlas.io.cache import cache_folder
from cytoatlas.io.files import PathLike, as_path

KEPT_DAYS = 30
_ENDING = ".cytoatlas-run"


class Checkpoint:
    """A folder in which a `Runner` keeps what it has finished.

    Work is found again by a fingerprint of its inputs and settings, so any runs may share a
    folder. Used in a ``with`` block, it removes what it kept if the block ends without a fault
    or a cancel. What nobody resumes is removed after 30 days.

    Parameters
    ----------
    folder
        By default in the user's cache.
    every
        Seconds between writes. A run that is shorter writes nothing.
    """

    def __init__(self, folder: PathLike | None = None, *, every: float = 10) -> None:
        self.folder = cache_folder() / "checkpoints" if folder is None else as_path(folder)
        self._every, self._written_at = every, time.monotonic()
        self._waiting: dict[tuple[Callable[[], str], int], Arrays] = {}
        self._used: set[Path] = set()
        self._is_stopped = self._found = False
        for run in self.folder.glob(f"*{_ENDING}"):
            with suppress(OSError):
                if time.time() - run.stat().st_mtime > KEPT_DAYS * 86_400:
                    shutil.rmtree(run)
                self._found |= run.exists()

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if kind is None and not self._is_stopped:
            for run in self._used:
                shutil.rmtree(run, ignore_errors=True)

    def get(self, identity: Callable[[], str], position: int) -> Arrays | None:
        """Return a chunk's result, if it has been kept and is whole."""
        if not (self._found or self._used):  # which spares hashing the inputs
            return None
        run = self._run(identity)
        try:
            result = read_arrays(run / f"{position}.npz")
        except InputError:
            return None
        self._used.add(run)
        return result

    def put(self, identity: Callable[[], str], position: int, result: Arrays) -> None:
        """Keep a chunk's result, with the next write."""
        self._waiting[identity, position] = result
        if time.monotonic() - self._written_at >= self._every:
            self._write()

    def forget(self, identity: Callable[[], str]) -> None:
        """Drop results that a later one sums up."""
        self._waiting = {key: v for key, v in self._waiting.items() if key[0] is not identity}
        if self._used and (run := self._run(identity)) in self._used:
            self._write()
            shutil.rmtree(run, ignore_errors=True)

    def stopped(self) -> None:
        """Write all that is waiting, since the run ends early."""
        self._is_stopped = True
        self._write()

    def _write(self) -> None:
        waiting, self._waiting = self._waiting, {}
        with suppress(InputError):  # a full disk costs the checkpoint, and not the run
            for (identity, position), result in waiting.items():
                self._used.add(run := self._run(identity))
                write_arrays(run / f"{position}.npz", result)
        self._written_at = time.monotonic()

    def _run(self, identity: Callable[[], str]) -> Path:
        name = fingerprint([version("napari-cytoatlas"), identity()], [])
        return self.folder / f"{name[:32]}{_ENDING}"
