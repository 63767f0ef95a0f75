"""A study: a folder of named results, each written atomically. See docs/studies.md."""

import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast, runtime_checkable

import pandas as pd

from cytoatlas.data.atlas import Atlas
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_kind
from cytoatlas.experiments.experiment import PREFIX, Experiment
from cytoatlas.io.archive import read_archive
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.stored_experiments import read_experiments
from cytoatlas.io.stored_fit import read_fit, write_fit
from cytoatlas.io.stored_tests import read_test, write_test
from cytoatlas.io.study_folder import (
    FIT_FILE,
    MARKER,
    check_destination,
    check_version,
    is_study,
    mark,
    study_folder,
)
from cytoatlas.io.transaction import Draft, locked, transaction
from cytoatlas.stability.assessment import KINDS, Assessment
from cytoatlas.stability.trials import TrialResult

if TYPE_CHECKING:
    from cytoatlas.genemodels.result import GeneModels
    from cytoatlas.mapping.result import CellMapping

EARLIER = "earlier"

REGION_TABLE = "region_table.csv"
TYPE_TABLE = "type_table.csv"
MATCH_TABLE = "gene_match.csv"
GENE_TABLE = "gene_table.csv"
ORIGIN_TABLE = "origin_ranks.csv"
MAPS = "maps"
LEVELS = "taxonomy_level"  # starts the name of each level's table
VERDICTS = "verdicts.csv"
BOUND_TABLE = "error_bound.csv"
_FIT_TABLES = (REGION_TABLE, TYPE_TABLE, MATCH_TABLE, GENE_TABLE, ORIGIN_TABLE, BOUND_TABLE, MAPS)

Saveable = Fit | Assessment | TrialResult
Beside = Callable[[Path], None]  # writes tables or maps into a folder, within the same step


@runtime_checkable
class Analysis(Protocol):
    """A result that stands on its own. The module ``io.stored_<kind>`` writes and reads it."""

    @property
    def kind(self) -> str:
        """Such as "cell_mapping". It names the result's file, and starts its tables' names."""

    @property
    def hash(self) -> str:
        """A fingerprint of its inputs and settings."""

    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Return what belongs beside it as CSV, by file name."""


@dataclass(frozen=True)
class Study:
    """The results in a study's folder. One that it does not hold is None."""

    path: Path
    assessment: Assessment | None
    expression: PathLike | Atlas | None = None

    @property
    def fit(self) -> Fit | None:
        """The fit."""
        return None if self.assessment is None else self.assessment.fit

    @cached_property
    def cell_mapping(self) -> "CellMapping | None":
        """The mapped cells."""
        return cast("CellMapping | None", self._analysis("cell_mapping"))

    @cached_property
    def gene_models(self) -> "GeneModels | None":
        """The gene models."""
        return cast("GeneModels | None", self._analysis("gene_models"))

    @cached_property
    def experiments(self) -> dict[str, Experiment]:
        """The panel experiments by their kinds, from the oldest."""
        return read_experiments(self.path, self.expression, self.fit.atlas if self.fit else None)

    @property
    def has_analyses(self) -> bool:
        """Whether `analyses` has any, without reading them."""
        return any(path.stem not in ("fit", *KINDS) for path in self.path.glob("*.npz"))

    @property
    def analyses(self) -> list[Analysis]:
        """All that it holds beside the fit and its tests."""
        held = *self.experiments.values(), self.cell_mapping, self.gene_models
        return [result for result in held if result is not None]

    def require_assessment(self, level: str | None = None) -> Assessment:
        """Return the fit with its tests, rolled up if a level is given. There must be one."""
        if self.assessment is None:
            raise InputError(f"The study {self.path} holds no fit.")
        return self.assessment.rolled_up(level) if level else self.assessment

    def _analysis(self, kind: str) -> Any:
        path = self.path / f"{kind}.npz"
        return _storage(kind).read(path, self.expression) if path.exists() else None


def save(
    result: Saveable | Analysis,
    folder: PathLike,
    *,
    runner: Runner | None = None,
    beside: Beside | None = None,
) -> Path | None:
    """Save a result in a new or empty folder, or add it to a study, whole or not at all.

    Returns
    -------
    Path or None
        If this replaced other results: the study under ``earlier/`` that now holds those.
    """
    runner, folder = runner or Runner(), check_destination(folder)
    result = of_all_types(result)
    if isinstance(result, Analysis):
        if isinstance(result, Experiment):
            result.complete(runner)
        write = partial(_write_analysis, result)
    else:
        result.fit.complete(runner)
        write = partial(_write_assessment, result)
    runner.report("Saving")
    with locked(folder, runner):
        mark(folder)
        with transaction(folder) as draft:
            earlier = _set_aside(folder, draft, write(folder, draft.folder))
            if beside is not None:
                beside(draft.folder)
    return earlier


def _write_analysis(result: Analysis, folder: Path, draft: Path) -> list[str]:
    """Write to the draft, and return the names of what that replaces."""
    name = f"{result.kind}.npz"
    _storage(result.kind).write(result, draft / name)
    is_new = _saved_hash(folder / name) not in (None, result.hash)
    return _files_of(result.kind, folder) if is_new else []


def _write_assessment(assessment: Assessment, folder: Path, draft: Path) -> list[str]:
    """Write to the draft what the folder lacks, and return the names of what that replaces."""
    fit, replaced = assessment.fit, []
    if new_fit := not holds(folder, fit):
        names = [name for kind in (*KINDS, LEVELS) for name in _files_of(kind, folder)]
        replaced = (
            [FIT_FILE, *_FIT_TABLES, VERDICTS, *names] if (folder / FIT_FILE).exists() else []
        )
    if new_fit or fit.problem.is_open:  # which has checked the expression's place
        write_fit(fit, draft / FIT_FILE)
    for test in assessment.results:
        saved = None if new_fit else _saved_hash(folder / f"{test.name}.npz")
        if saved != test.hash:
            write_test(test, draft / f"{test.name}.npz")
            replaced += [VERDICTS, *_files_of(LEVELS, folder)]
            replaced += _files_of(test.name, folder) if saved is not None else []
    return [name for name in dict.fromkeys(replaced) if (folder / name).exists()]


def _files_of(name: str, folder: Path) -> list[str]:
    patterns = (f"{name}.npz", f"{name}.csv", f"{name}_*.csv")
    return [path.name for pattern in patterns for path in folder.glob(pattern)]


def _set_aside(folder: Path, draft: Draft, names: list[str]) -> Path | None:
    """Make replaced results a study of their own. Outdated verdicts alone are dropped."""
    if not any(name.endswith(".npz") for name in names):
        for name in names:
            draft.retire(name)
        return None
    places = (Path(EARLIER, str(number)) for number in count(1))
    earlier = next(place for place in places if not (folder / place).exists())
    mark(draft.folder / earlier)
    for name in names:
        draft.retire(name, earlier)
    if FIT_FILE not in names and any(f"{kind}.npz" in names for kind in KINDS):
        shutil.copyfile(folder / FIT_FILE, draft.folder / earlier / FIT_FILE)
    return folder / earlier


def _storage(kind: str) -> Any:
    module = "experiments" if kind.startswith(PREFIX) else kind
    return import_module(f"cytoatlas.io.stored_{module}")


def of_all_types(result: Saveable | Analysis) -> Assessment | Analysis:
    """Return what a study holds of a result, from which any level can be rolled up again."""
    if isinstance(result, Analysis):
        return result
    assessment = as_assessment(result)
    if assessment.results and not assessment.whole.results:
        raise InputError("Save the test of all types. It holds those of every level.")
    return assessment.whole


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
    check_version(folder)
    with locked(folder, Runner()):
        if not (folder / FIT_FILE).exists():
            return Study(folder, None, expression)
        fit = read_fit(folder / FIT_FILE, expression)
        return Study(folder, with_saved_tests(Assessment(fit), folder), expression)


def with_saved_tests(assessment: Assessment, folder: Path) -> Assessment:
    """Add the folder's tests of the same fit, where the assessment has none of their kind."""
    for kind in KINDS:
        path = folder / f"{kind}.npz"
        wanted = getattr(assessment, kind) is None and path.exists()
        if wanted and (test := read_test(path, assessment.fit)):
            assessment = assessment.with_result(test)
    return assessment


def holds(folder: Path, fit: Fit) -> bool:
    """Tell whether this is the fit that a study holds."""
    return _saved_hash(folder / FIT_FILE) == fit.hash


def describe_saved(folder: PathLike, earlier: Path | None) -> str:
    """Tell the user what `save` did."""
    moved = f" What this replaced is now in {earlier}." if earlier else ""
    return f"Saved the study in {as_path(folder)}.{moved}"


def _saved_hash(path: Path) -> str | None:
    """Return a saved result's hash, None if there is none, and "" if it is damaged."""
    try:
        with read_archive(path) as (description, _):
            return str(description["hash"])
    except InputError:
        return "" if path.exists() else None
