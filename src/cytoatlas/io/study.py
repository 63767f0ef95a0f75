"""A study: a folder of named results, each written atomically. See docs/studies.md."""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from cytoatlas.data.atlas import Atlas
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_kind, some
from cytoatlas.io.archive import read_archive
from cytoatlas.io.files import PARTIAL_SUFFIX, PathLike, as_path, naming_write_faults, writing
from cytoatlas.io.stored_fit import read_fit, write_fit
from cytoatlas.io.stored_tests import read_test, write_test
from cytoatlas.stability.assessment import KINDS, Assessment
from cytoatlas.stability.trials import TrialResult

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
VERDICTS = "verdicts.csv"
BOUND_TABLE = "error_bound.csv"
_TABLES = (".csv", "_localization.csv")  # of each test
_MADE_FROM_FIT = (
    *(REGION_TABLE, TYPE_TABLE, GENE_TABLE, ORIGIN_TABLE, MAPS, VERDICTS, BOUND_TABLE),
    *(name + ending for name in KINDS for ending in (".npz", *_TABLES)),
)

Saveable = Fit | Assessment | TrialResult

_CLUTTER = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Study:
    """The results in a study's folder. One that it does not hold is None."""

    path: Path
    assessment: Assessment | None

    @property
    def fit(self) -> Fit | None:
        """The fit."""
        return None if self.assessment is None else self.assessment.fit

    def require_assessment(self) -> Assessment:
        """Return the fit with its tests, or say that there is no fit."""
        if self.assessment is None:
            raise InputError(f"The study {self.path} holds no fit.")
        return self.assessment


def save(result: Saveable, folder: PathLike, *, runner: Runner | None = None) -> Path | None:
    """Save a fit, a test or an assessment in a new or empty folder, or add it to a study.

    Returns
    -------
    Path or None
        If this replaced other results: the study under ``earlier/`` that now holds those.
    """
    runner, folder = runner or Runner(), check_destination(folder)
    assessment = as_assessment(result)
    fit, tests = assessment.fit, {f"{test.name}.npz": test for test in assessment.results}
    fit.complete(runner)
    runner.report("Saving")
    _mark(folder)
    with naming_write_faults(folder):
        saved = {name: _saved_hash(folder / name) for name in (FIT_FILE, *tests)}
        replaced = [name for name, test in tests.items() if saved[name] not in (None, test.hash)]
        tables = [name.removesuffix(".npz") + ending for name in replaced for ending in _TABLES]
        replaced += [name for name in (*tables, VERDICTS) if replaced and (folder / name).exists()]
        if new_fit := saved[FIT_FILE] != fit.hash:
            replaced = [name for name in _MADE_FROM_FIT if (folder / name).exists()]
        earlier = None
        if saved[FIT_FILE] is not None and (new_fit or replaced):
            earlier = _next_earlier(folder)
        with _set_aside(folder, earlier, replaced):
            # Tests go first: beside another fit they are ignored, so the fit's file decides.
            for name, test in tests.items():
                if new_fit or saved[name] != test.hash:
                    write_test(test, folder / name)
                    (folder / VERDICTS).unlink(missing_ok=True)  # it lacks this test
            if new_fit or fit.problem.is_open:  # which has checked the expression's place
                write_fit(fit, folder / FIT_FILE)
    return earlier


def as_assessment(result: Saveable) -> Assessment:
    """Wrap a fit or a single test."""
    if isinstance(result, TrialResult):
        return Assessment(result.fit).with_result(result)
    if isinstance(result, Assessment):
        return result
    check_kind("What is saved", result, Fit, "fit")
    return Assessment(result)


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
    if not (folder / FIT_FILE).exists():
        return Study(folder, None)
    assessment = Assessment(read_fit(folder / FIT_FILE, expression))
    for path in (folder / f"{name}.npz" for name in KINDS):
        if path.exists() and (test := read_test(path, assessment.fit)):
            assessment = assessment.with_result(test)
    return Study(folder, assessment)


def describe_saved(folder: PathLike, earlier: Path | None) -> str:
    """Tell the user what `save` did."""
    moved = f" What this replaced is now in {earlier}." if earlier else ""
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


def _saved_hash(path: Path) -> str | None:
    """Return a saved result's hash, None if there is none, and "" if it is damaged."""
    try:
        with read_archive(path) as (description, _):
            return str(description["hash"])
    except InputError:
        return "" if path.exists() else None


def _next_earlier(folder: Path) -> Path:
    return next(path for n in count(1) if not (path := folder / EARLIER / str(n)).exists())


@contextmanager
def _set_aside(folder: Path, earlier: Path | None, names: Sequence[str]) -> Iterator[None]:
    """Move these files to a study of their own with a copy of the fit, and back after a fault."""
    if earlier is None:
        yield
        return
    moved: list[str] = []
    try:
        with (folder / FIT_FILE).open("rb") as old, writing(earlier / FIT_FILE) as copy:
            shutil.copyfileobj(old, copy)
        _mark(earlier)
        for name in names:
            (folder / name).rename(earlier / name)
            moved.append(name)
        yield
    except (InputError, OSError):  # after any other stop, the copy may be the only one
        for name in moved:
            (earlier / name).replace(folder / name)
        shutil.rmtree(earlier, ignore_errors=True)
        raise
