"""Write tables as CSV and maps as NIfTI."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cytoatlas.data.partition import Level
from cytoatlas.density.rankings import type_table
from cytoatlas.density.regions import region_table
from cytoatlas.density.result import OF_WHOLE_FIT, UNITS, Fit, Quantity
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io import study
from cytoatlas.io.files import PathLike, as_path, numbered_name, writing
from cytoatlas.io.nifti import SIMULATED, write_nifti
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.overlaps import Overlaps

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(table: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> None:
    """Write CSV. Text that a spreadsheet would run as a formula gets an apostrophe first."""
    if table.index.name is not None:
        table = table.reset_index()
    texts = [name for name in table.columns if not pd.api.types.is_numeric_dtype(table[name])]
    table = table.assign(**{name: table[name].map(_as_text) for name in texts})
    with writing(as_path(path), overwrite=overwrite) as stream:
        # Excel needs the byte-order mark to read accents.
        table.to_csv(stream, index=False, float_format="%.10g", encoding="utf-8-sig")


def write_maps(
    fit: Fit,
    folder: PathLike,
    *,
    quantities: Sequence[Quantity] = ("density",),
    overwrite: bool = False,
    runner: Runner | None = None,
) -> list[Path]:
    """Write one ``.nii.gz`` per type and quantity, on the atlas's grid. NaN is no result."""
    folder, types = as_path(folder), fit.types
    maps: dict[Path, tuple[int | None, Quantity]] = {}
    for quantity in quantities:
        if quantity in OF_WHOLE_FIT:
            maps[folder / f"{quantity}.nii.gz"] = None, quantity
            continue
        for column, name in enumerate(types):
            stem = numbered_name(column, len(types), name)
            maps[folder / f"{stem}_{quantity}.nii.gz"] = column, quantity
    if not overwrite and (taken := [path for path in maps if path.exists()]):
        raise InputError(f"{taken[0]} exists already. Choose another folder, or remove it.")

    def write(path: Path) -> Path:
        volume = fit.volume(*maps[path]).astype(np.float32)
        description = f"{SIMULATED} " * fit.simulated + UNITS[maps[path][1]]
        write_nifti(path, volume, fit.atlas.grid, description)
        return path

    runner = runner or Runner()
    if set(quantities) - {"density", "proportion"}:
        fit.complete(runner)
    return list(runner.map("Writing maps", write, list(maps)))


def save_with_tables(
    result: study.Saveable,
    folder: PathLike,
    *,
    level: Level = None,
    extra: Mapping[str, pd.DataFrame] | None = None,
    nifti: bool = False,
    runner: Runner,
) -> Path | None:
    """Save a study as `save` does, and put its tables, and on request its maps, beside it.

    A region table that is there already stays, unless a `level` is given.
    """
    assessment, folder = study.as_assessment(result), as_path(folder)
    fit = assessment.fit.complete(runner)
    tables = {study.GENE_TABLE: fit.match.table(), study.TYPE_TABLE: type_table(fit)}
    if fit.atlas.annotation is not None or level is not None:
        tables[study.REGION_TABLE] = region_table(fit, level=level)
    tables |= _stability_tables(assessment) | dict(extra or {})
    earlier = study.save(assessment, folder, runner=runner)
    if level is None and (folder / study.REGION_TABLE).exists():
        tables.pop(study.REGION_TABLE, None)
    for name, table in tables.items():
        marked = table.assign(data=SIMULATED) if fit.simulated else table
        write_table(marked, folder / name, overwrite=True)
    if nifti:
        write_maps(fit, folder / study.MAPS, overwrite=True, runner=runner)
    return earlier


def _stability_tables(assessment: Assessment) -> dict[str, pd.DataFrame]:
    tables = {study.VERDICTS: assessment.verdicts} if assessment.results else {}
    for test in assessment.results:
        tables[f"{test.name}.csv"] = test.table()
        if isinstance(test, Overlaps) and test.parts:
            tables[f"{test.name}_localization.csv"] = test.localization()
    return tables


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
