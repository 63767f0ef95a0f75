"""Write tables as CSV or xlsx, and maps as NIfTI."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, cast

import numpy as np
import pandas as pd

from cytoatlas.data.partition import Level
from cytoatlas.density.gene_table import gene_table
from cytoatlas.density.rankings import type_table
from cytoatlas.density.regions import region_table
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice
from cytoatlas.io import study
from cytoatlas.io.files import PathLike, as_path, numbered_name, refuse_existing, writing
from cytoatlas.io.nifti import SIMULATED, write_nifti
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.halves import THRESHOLDS
from cytoatlas.stability.maps import MAPS, map_volume
from cytoatlas.stability.overlaps import Overlaps

_SHEET_ROWS = 1 << 20
_MOST_TYPES_BY_LABEL = 500  # more are tabulated by major division
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_table(
    table: pd.DataFrame, path: PathLike, *, overwrite: bool = False, simulated: bool = False
) -> None:
    """Write ``.xlsx``, or else CSV. Text never becomes a formula: in CSV it gets an apostrophe.

    With `simulated`, a last column says so.
    """
    path = as_path(path)
    table = table if table.index.name is None else table.reset_index()
    table = table.assign(data=SIMULATED) if simulated else table
    with writing(path, overwrite=overwrite) as stream:
        if path.suffix.lower() == ".xlsx":
            _write_workbook(table, stream, path)
            return
        texts = [name for name in table.columns if not pd.api.types.is_numeric_dtype(table[name])]
        table = table.copy()
        for name in texts:
            table[name] = table[name].map(_as_text)
        # Excel needs the byte-order mark to read accents.
        table.rename(columns=_as_text).to_csv(
            stream, index=False, float_format="%.10g", encoding="utf-8-sig"
        )


def _write_workbook(table: pd.DataFrame, stream: BinaryIO, path: Path) -> None:
    if len(table) >= _SHEET_ROWS:
        raise InputError(f"{path.name}: a sheet cannot hold {len(table):,} rows. Write CSV.")
    with pd.ExcelWriter(stream, engine="xlsxwriter") as workbook:
        sheet = cast("Any", workbook.book).add_worksheet("table")
        sheet.add_write_handler(
            str, lambda to, r, c, text, *style: to.write_string(r, c, text, *style) if text else 0
        )
        table.to_excel(workbook, sheet_name="table", index=False, freeze_panes=(1, 0))


def write_maps(
    result: study.Saveable,
    folder: PathLike,
    *,
    quantities: Sequence[str] = ("density",),
    types: Sequence[str] | None = None,
    threshold: float = THRESHOLDS[0],
    overwrite: bool = False,
    runner: Runner | None = None,
) -> list[Path]:
    """Write one ``.nii.gz`` per type and quantity, on the atlas's grid. NaN is no result.

    Parameters
    ----------
    quantities
        Those of `Fit.volume`, and for tests such as "probability", "thresholded", "subsampled".
    """
    assessment, folder, runner = study.as_assessment(result), as_path(folder), runner or Runner()
    fit, maps = assessment.fit, dict[Path, tuple[str, str]]()
    for quantity in quantities:
        check_choice("The quantity", quantity, MAPS)
        ending = f"{quantity}_{threshold:g}_density" if quantity == "thresholded" else quantity
        for name in fit.types if types is None else types:
            stem = numbered_name(fit.type_index(name), len(fit.panel.types), name)
            stem = f"{stem}_{ending}" if MAPS[quantity].of_type else ending
            maps[folder / f"{stem}.nii.gz"] = name, quantity
    refuse_existing([] if overwrite else maps)

    def write(path: Path) -> Path:
        volume = map_volume(assessment, *maps[path], threshold).astype(np.float32)
        description = f"{SIMULATED} " * fit.simulated + MAPS[maps[path][1]].unit
        write_nifti(path, volume, fit.atlas.grid, description)
        return path

    if set(quantities) - {"density", "proportion"}:
        fit.complete(runner)
    return list(runner.map("Writing maps", write, list(maps)))


def write_dominant(
    fit: Fit, folder: Path, *, overwrite: bool = False, runner: Runner | None = None
) -> list[Path]:
    """Write each voxel's densest type as labels from 1, with a table that names them."""
    volume, key = folder / "dominant_type.nii.gz", folder / "dominant_type.csv"
    refuse_existing([] if overwrite else [volume, key])
    (runner or Runner()).report("Writing maps")
    description = f"{SIMULATED} " * fit.simulated + "dominant type"
    write_nifti(volume, (fit.dominant() + 1).astype(np.uint16), fit.atlas.grid, description)
    names = pd.DataFrame({"id": np.arange(1, len(fit.types) + 1), "name": fit.types})
    write_table(names, key, overwrite=True, simulated=fit.simulated)
    return [volume, key]


def save_with_tables(
    result: study.Saveable | study.Analysis,
    folder: PathLike,
    *,
    level: Level = None,
    extra: Mapping[str, pd.DataFrame] | None = None,
    nifti: bool = False,
    runner: Runner,
) -> Path | None:
    """Save a study as `save` does, with its tables, and on request its maps, in the same step.

    A region table that is there already stays, unless a `level` is given.
    """

    def write_beside(draft: Path) -> None:
        if isinstance(assessment := study.of_all_types(result), study.Analysis):
            tables, simulated = dict(assessment.tables()), getattr(result, "simulated", False)
        else:
            tables = _fit_tables(assessment, as_path(folder), level)
            simulated = assessment.fit.simulated
            if nifti:
                write_maps(assessment, draft / study.MAPS, runner=runner)
        for name, table in (tables | dict(extra or {})).items():
            write_table(table, draft / name, simulated=simulated)

    return study.save(result, folder, runner=runner, beside=write_beside)


def _fit_tables(assessment: Assessment, folder: Path, level: Level) -> dict[str, pd.DataFrame]:
    fit = assessment.fit
    tables = {study.MATCH_TABLE: fit.match.table(), study.GENE_TABLE: gene_table(fit)}
    tables[study.TYPE_TABLE] = type_table(fit)
    kept = study.holds(folder, fit) and (folder / study.REGION_TABLE).exists()
    if level is not None or (fit.atlas.annotation is not None and not kept):
        is_long = level is None and len(fit.panel.types) > _MOST_TYPES_BY_LABEL
        tables[study.REGION_TABLE] = region_table(fit, level="major" if is_long else level)
    if study.holds(folder, fit):
        assessment = study.with_saved_tests(assessment, folder)
    for number, name in enumerate(fit.panel.taxonomy):
        coarse, stem = assessment.rolled_up(name), numbered_name(number, 9, name)
        tables[f"{study.LEVELS}_{stem}.csv"] = type_table(coarse.fit).join(coarse.verdicts)
    return tables | _stability_tables(assessment)


def _stability_tables(assessment: Assessment) -> dict[str, pd.DataFrame]:
    tables = {study.VERDICTS: assessment.verdicts} if assessment.results else {}
    for test in assessment.results:
        tables[f"{test.name}.csv"] = test.table()
        if isinstance(test, Overlaps) and test.parts:
            tables[f"{test.name}_localization.csv"] = test.localization()
    return tables


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
