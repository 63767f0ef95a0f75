"""Room on disk for what is made from an atlas that is too large for memory.

Each user of a file has a name of its own for it, under a lock. The latest finished file has one
more name, so that the next process finds it, and replacing that disturbs nobody.
"""

import secrets
import weakref
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from io import RawIOBase
from pathlib import Path
from typing import Any

import numpy as np
from filelock import BaseFileLock, FileLock, Timeout

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.source import fingerprint
from cytoatlas.errors import InputError
from cytoatlas.io.archive import Arrays, read_arrays, write_arrays
from cytoatlas.io.cache import cache_folder
from cytoatlas.io.files import naming_write_faults

_SKIPPED_ROWS = 128  # past more, a seek is quicker than reading on


@dataclass(frozen=True, eq=False)
class Scratch:
    """(voxels, genes) of float32 in one file, written by blocks of genes and read by rows."""

    path: Path
    n_voxels: int
    blocks: tuple[slice, ...]
    kept_at: Path | None

    @classmethod
    def create(cls, n_voxels: int, blocks: list[slice], content: str | None) -> "Scratch":
        """Name a file that lasts as long as this object, and remove any that a crash left.

        Parameters
        ----------
        content
            A fingerprint of what it is made from, by which it can be kept and recalled.
        """
        folder = cache_folder() / "scratch"
        with naming_write_faults(folder):
            folder.mkdir(parents=True, exist_ok=True)
            for old in folder.glob("*.float32"):
                with suppress(Timeout):
                    _remove(old, _lock(old))
            kept_at = None if content is None else folder / f"{_kept_name(content)}.kept"
            path = folder / f"{secrets.token_hex(8)}.float32"
            scratch = cls(path, n_voxels, tuple(blocks), kept_at)
            weakref.finalize(scratch, _remove, path, _lock(path))
        return scratch

    def recall(self) -> Arrays | None:
        """Take the kept file and return what was kept with it, or else start an empty file."""
        with suppress(InputError, OSError):
            if self.kept_at and self.kept_at.stat().st_size == self._size:
                beside = read_arrays(self.kept_at.with_suffix(".npz"))
                self.path.hardlink_to(self.kept_at)
                return beside
        with naming_write_faults(self.path):
            self._forget_kept()
            self.path.touch()
        return None

    def keep(self, beside: Arrays) -> None:
        """Leave the finished file for later processes, where the file system allows that."""
        if self.kept_at:
            with suppress(InputError, OSError):
                self._forget_kept()
                self.kept_at.hardlink_to(self.path)
                write_arrays(self.kept_at.with_suffix(".npz"), beside)

    @property
    def _size(self) -> int:
        return 4 * self.n_voxels * int(self.blocks[-1].stop)

    def _forget_kept(self) -> None:
        for old in (*self.path.parent.glob("*.npz"), *self.path.parent.glob("*.kept")):
            with suppress(OSError):
                old.unlink()

    def write(self, genes: slice, values: Floats) -> None:
        """Store one of `blocks`."""
        with naming_write_faults(self.path), self.path.open("r+b") as file:
            file.seek(4 * self.n_voxels * genes.start)
            file.write(np.ascontiguousarray(values).data)

    def __getitem__(self, rows: Any, /) -> Floats:
        numbers = np.arange(*rows.indices(self.n_voxels)) if isinstance(rows, slice) else rows
        result = np.empty((len(numbers), self.blocks[-1].stop), np.float32)
        breaks = np.flatnonzero(np.diff(numbers) > _SKIPPED_ROWS) + 1
        try:
            with self.path.open("rb", buffering=0) as file:
                for part, rows in zip(
                    np.split(result, breaks), np.split(numbers, breaks), strict=True
                ):
                    self._read_run(file, rows, part)
        except OSError as error:
            raise InputError(
                f"The prepared expression in {self.path} cannot be read ({error}). On a cluster, "
                "set CYTOATLAS_CACHE to a folder that all machines share."
            ) from None
        return result

    def _read_run(self, file: RawIOBase, rows: Ints, result: Floats) -> None:
        first, count = int(rows[0]), int(rows[-1] - rows[0] + 1)
        wanted = slice(None) if count == len(rows) else rows - first
        for genes in self.blocks:
            block = np.empty((count, genes.stop - genes.start), np.float32)
            file.seek(4 * (self.n_voxels * genes.start + first * block.shape[1]))
            if file.readinto(block.data) != block.nbytes:
                raise OSError("it is cut short")
            result[:, genes] = block[wanted]


def _kept_name(content: str) -> str:
    """A power cut may lose what was not yet written out, so a restart changes the name."""
    import psutil

    return fingerprint([content, version("napari-cytoatlas"), psutil.boot_time() // 60], [])[:32]


def _lock(path: Path) -> BaseFileLock:
    lock = FileLock(path.with_suffix(".lock"), timeout=0, thread_local=False)
    lock.acquire()
    return lock


def _remove(path: Path, lock: BaseFileLock) -> None:
    path.unlink(missing_ok=True)
    lock.release()
    path.with_suffix(".lock").unlink(missing_ok=True)
