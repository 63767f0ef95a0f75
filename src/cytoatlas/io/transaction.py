"""Change several files of a folder in one step, one writer at a time.

New files are written to a hidden folder. Renaming that folder commits them, and whoever next
holds the lock moves them into place, so a crash leaves either the old state or the new one.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cytoatlas.engine.runner import Runner
from cytoatlas.io.files import naming_write_faults
from cytoatlas.io.locks import LOCK, only_writer

_DRAFT, _COMMITTED = ".draft", ".committed"
OWN_FILES = (LOCK, _DRAFT, _COMMITTED)
_NEW, _RETIRED = "new", "retired"


@dataclass(frozen=True)
class Draft:
    """Changes that have yet to be committed."""

    _root: Path

    @property
    def folder(self) -> Path:
        """Where to write the new files, under the names that they are to have."""
        return self._root / _NEW

    def retire(self, name: str, to: Path = Path(_COMMITTED, "dropped")) -> None:
        """Have an entry dropped, or moved to a relative path, before the new files arrive."""
        (self._root / _RETIRED / to).mkdir(parents=True, exist_ok=True)
        (self._root / _RETIRED / to / name).touch()


@contextmanager
def locked(folder: Path, runner: Runner) -> Iterator[None]:
    """Wait for other writers, and finish what a crash left half moved."""
    with only_writer(folder, runner):
        with naming_write_faults(folder):
            _apply(folder)
        yield


@contextmanager
def transaction(folder: Path) -> Iterator[Draft]:
    """Commit a draft, unless the block raises. The caller holds the lock."""
    draft = Draft(folder / _DRAFT)
    with naming_write_faults(folder):
        shutil.rmtree(folder / _DRAFT, ignore_errors=True)
        try:
            draft.folder.mkdir(parents=True)
            yield draft
            _require_movable(folder)
            (folder / _DRAFT).rename(folder / _COMMITTED)
        finally:
            shutil.rmtree(folder / _DRAFT, ignore_errors=True)
        _apply(folder)


def _require_movable(folder: Path) -> None:
    """Stop before the commit if a file is in use, as one that is open in Excel is."""
    retired = [Path(place.name) for place in _files_under(folder / _DRAFT / _RETIRED)]
    for name in (*retired, *_files_under(folder / _DRAFT / _NEW)):
        if (path := folder / name).exists():
            with naming_write_faults(path):
                path.rename(path)


def _apply(folder: Path) -> None:
    """Carry out the committed changes. Running this again after a crash does no harm."""
    if not (committed := folder / _COMMITTED).is_dir():
        return
    for place in _files_under(committed / _RETIRED):
        _move(folder / place.name, folder / place)
    shutil.rmtree(committed / _RETIRED, ignore_errors=True)  # so that no new file is retired
    for place in _files_under(committed / _NEW):
        _move(committed / _NEW / place, folder / place)
    shutil.rmtree(committed)


def _files_under(root: Path) -> list[Path]:
    return [path.relative_to(root) for path in sorted(root.rglob("*")) if path.is_file()]


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.exists():
        source.replace(target)
