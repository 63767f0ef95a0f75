"""A study: a folder of named results, each written atomically. See docs/studies.md."""

import json
import shutil
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from cytoatlas.data.atlas import Atlas
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.files import PARTIAL_SUFFIX, PathLike, as_path, naming_write_faults, writing
from cytoatlas.io.stored_fit import read_fit, stored_hash, write_fit

FORMAT = "cytoatlas study"
VERSION = 1
MARKER = "study.json"
FIT_FILE = "fit.npz"
EARLIER = "earlier"

REGION_TABLE = "region_table.csv"
TYPE_TABLE = "type_table.csv"
GENE_TABLE = "gene_match.csv"
ORIGIN_TABLE = "origin_ranks.csv"
MAPS = "maps"
_MADE_FROM_FIT = (REGION_TABLE, TYPE_TABLE, GENE_TABLE, ORIGIN_TABLE, MAPS)

_CLUTTER = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Study:
    """The results in a study's folder. One that it does not hold is None."""

    path: Path
    fit: Fit | None

    def require_fit(self) -> Fit:
        """Return the fit, or say that there is none."""
        if self.fit is None:
            raise InputError(f"The study {self.path} holds no fit.")
        return self.fit


def save(fit: Fit, folder: PathLike, *, runner: Runner | None = None) -> Path | None:
    """Save a fit in a new or empty folder, or in an existing study.

    Returns
    -------
    Path or None
        If the study held another fit: the study under ``earlier/`` that now holds that one.
    """
    runner, folder = runner or Runner(), check_destination(folder)
    fit.complete(runner)
    runner.report("Saving")
    _mark(folder)
    with naming_write_faults(folder):
        earlier = _copy_to_earlier(folder) if _holds_other_fit(folder, fit) else None
        try:
            write_fit(fit, folder / FIT_FILE)
        except BaseException:
            if earlier is not None:
                shutil.rmtree(earlier)
            raise
        for name in _MADE_FROM_FIT:
            if earlier is not None and (folder / name).exists():
                (folder / name).rename(earlier / name)
    return earlier


def load(folder: PathLike, *, expression: PathLike | Atlas | None = None) -> Study:
    """Open a study. Viewing it needs no other file.

    Parameters
    ----------
    expression
        For a refit: the expression's new place if it has moved, or the atlas itself.
    """
    folder = study_folder(folder)
    if not is_study(folder):
        cause = f"is not a study: it has no {MARKER}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} {cause}.")
    _check_version(folder)
    fit_file = folder / FIT_FILE
    return Study(folder, read_fit(fit_file, expression) if fit_file.exists() else None)


def describe_saved(folder: PathLike, earlier: Path | None) -> str:
    """Tell the user what `save` did."""
    moved = f" The fit that it held before is now in {earlier}." if earlier else ""
    return f"Saved the study in {as_path(folder)}.{moved}"


def study_folder(path: PathLike) -> Path:
    """Return the folder, also when given one of a study's own files."""
    path = as_path(path)
    return path.parent if path.name in (MARKER, FIT_FILE) and path.is_file() else path


def is_study(folder: Path) -> bool:
    """Tell whether a folder is marked as a study."""
    return (folder / MARKER).is_file()


def check_destination(folder: PathLike) -> Path:
    """Refuse a place to save in that holds anything other than a study."""
    folder = as_path(folder)
    with naming_write_faults(folder):
        if is_study(folder):
            _check_version(folder)
        elif folder.is_dir():
            names = sorted(entry.name for entry in folder.iterdir())
            if others := [n for n in names if n not in _CLUTTER and not n.endswith(PARTIAL_SUFFIX)]:
                raise InputError(
                    f"{folder} holds something other than a study ({some(others, 3)}). "
                    "Choose a new or empty folder."
                )
        elif files := [place for place in (folder, *folder.parents) if place.is_file()]:
            raise InputError(f"{files[0]} is a file, but a study needs a folder there.")
    return folder


def _mark(folder: Path) -> None:
    if not is_study(folder):
        with writing(folder / MARKER) as stream:
            stream.write(json.dumps({"format": FORMAT, "version": VERSION}).encode() + b"\n")


def _check_version(folder: Path) -> None:
    try:
        marker = json.loads((folder / MARKER).read_bytes())
        ours, newer = marker["format"] == FORMAT, marker["version"] > VERSION
    except (OSError, LookupError, TypeError, ValueError):
        ours = newer = False
    if not ours:
        raise InputError(f"{folder / MARKER} is damaged, or belongs to another program.")
    if newer:
        raise InputError(
            f"{folder} has study format {marker['version']}, and this release reads up to "
            f"{VERSION}. Upgrade cytoatlas."
        )


def _holds_other_fit(folder: Path, fit: Fit) -> bool:
    if not (folder / FIT_FILE).exists():
        return False
    try:
        return stored_hash(folder / FIT_FILE) != fit.hash
    except InputError:
        return True  # a damaged file is kept too


def _copy_to_earlier(folder: Path) -> Path:
    earlier = next(p for n in count(1) if not (p := folder / EARLIER / str(n)).exists())
    with (folder / FIT_FILE).open("rb") as old, writing(earlier / FIT_FILE) as copy:
        shutil.copyfileobj(old, copy)
    _mark(earlier)
    return earlier
