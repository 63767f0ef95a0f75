"""Read an atlas that is a table of voxels by genes, with each voxel's coordinates."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, read_only
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.files import PathLike, as_path, source_of
from cytoatlas.io.frames import numbers_of_frame
from cytoatlas.io.headers import is_number
from cytoatlas.io.nifti import NOT_MEASURED
from cytoatlas.io.numbers import NumberTable, read_numbers
from cytoatlas.io.tables import is_comment, plain_title, read_rows
from cytoatlas.mapping.space import TableAtlas

TableLike = PathLike | pd.DataFrame

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xls")
_AXES = (("x", "y", "z"), ("xcoord", "ycoord", "zcoord"))
_VOXEL_TITLES = ("voxel", "voxelid", "position", "bin", "nucleus", "row")


def read_atlas_table(
    expression: TableLike,
    coordinates: TableLike | None = None,
    *,
    unit_um: float = 1.0,
    runner: Runner | None = None,
) -> TableAtlas:
    """Read a row per voxel and a column per gene, of any organism, from a file or a DataFrame.

    Values are binary or continuous, and an empty one is not measured. The voxels keep their order,
    and need not lie on a grid.

    Parameters
    ----------
    coordinates
        A row per voxel of x, y and perhaps z. By default `expression` has those columns.
    unit_um
        The coordinates' unit in µm. Only scale bars use it.
    """
    if not 0 < unit_um < np.inf:
        raise InputError(f"unit_um must be a positive number, not {unit_um}.")
    runner, source = runner or Runner(), _source(expression, coordinates)
    table = _read(expression, runner)
    axes = _axis_columns(table)
    if coordinates is not None:
        label = _label(coordinates, "the coordinates")
        points = _points_of(table, _read_coordinates(coordinates, runner), label)
    elif axes:
        label, points = source.label, table.values[:, axes]
    else:
        raise InputError(f"{source.label} has no columns x and y. Give its voxels' coordinates.")
    if unplaced := np.flatnonzero(~np.isfinite(points).all(axis=1)).tolist():
        raise InputError(f"{label} lacks a coordinate of voxel number {unplaced[0] + 1}.")

    columns = [i for i in range(len(table.column_labels)) if i not in axes]
    if not columns:
        raise InputError(f"{source.label} holds coordinates, and no genes.")
    genes = [table.column_labels[column] for column in columns]
    values, notes = table.values[:, columns], table.notes
    if np.unique(values[values <= 0]).tolist() == [NOT_MEASURED, 0]:  # beside 0, not a level
        values = np.where(values == NOT_MEASURED, np.nan, values)
        notes += (f"{NOT_MEASURED:g} was read as not measured.",)
    plain = Atlas.from_matrix(values, genes, np.ones((len(points), 1, 1)))
    points = read_only(np.pad(points.astype(np.float64), ((0, 0), (0, 3 - points.shape[1]))))
    source = replace(source, notes=notes + plain.source.notes)
    parts = plain.expression, plain.genes, plain.mask, plain.grid, None, source
    return TableAtlas(*parts, coordinates=points, unit_um=float(unit_um))


def is_table(path: PathLike) -> bool:
    """Tell a table from a volume by its name."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix in TABLE_SUFFIXES


def _label(table: TableLike, otherwise: str) -> str:
    return otherwise if isinstance(table, pd.DataFrame) else as_path(table).name


def _source(expression: TableLike, coordinates: TableLike | None) -> Source:
    if isinstance(expression, pd.DataFrame):
        return Source("the atlas")
    beside = None if isinstance(coordinates, pd.DataFrame) else coordinates
    return source_of(table=expression, coordinates=beside)


def _read(table: TableLike, runner: Runner) -> NumberTable:
    """Read numbers whose rows need no labels. A first column that numbers them is their label."""
    if isinstance(table, pd.DataFrame):
        read = numbers_of_frame(table, cells=True)
    else:
        read = read_numbers(as_path(table), runner, cells=True)
    if plain_title(read.column_labels[0]) not in _VOXEL_TITLES:
        return read
    labels = [f"{number:.15g}" for number in read.values[:, 0]]
    return NumberTable(read.values[:, 1:], labels, read.column_labels[1:], "voxel", read.notes)


def _read_coordinates(table: TableLike, runner: Runner) -> NumberTable:
    """Read coordinates, which may come without a header."""
    if isinstance(table, pd.DataFrame):
        return _read(table, runner)
    path = as_path(table)
    rows = (row for row in read_rows(path) if not is_comment(row))
    first = next(rows, None)
    if first is None or not all(map(is_number, first.cells[: first.used])):
        return _read(path, runner)
    points = []
    for row in chain([first], rows):
        texts = row.cells[: row.used]
        if len(texts) != first.used or not all(map(is_number, texts)):
            raise InputError(f"{path.name}, line {row.line} does not hold {first.used} numbers.")
        points.append([float(text.replace(",", ".")) for text in texts])
    return NumberTable(np.array(points), [], [""] * first.used, "", ())


def _axis_columns(table: NumberTable) -> list[int]:
    """Return the columns of x, y and perhaps z. Without x, y and z are a fly's genes."""
    titles = [plain_title(title) for title in table.column_labels]
    for names in _AXES:
        if names[0] in titles and names[1] in titles:
            return [titles.index(name) for name in names if name in titles]
    return []


def _points_of(voxels: NumberTable, places: NumberTable, label: str) -> Floats:
    """Return the voxels' coordinates: by their labels if both tables have the same ones."""
    axes = _axis_columns(places) or list(range(len(places.column_labels)))
    if len(axes) not in (2, 3):
        titles = some(filter(None, places.column_labels)) or f"{len(axes)} columns"
        raise InputError(f"{label} needs columns x, y and perhaps z, but has {titles}.")
    if len(places.values) != len(voxels.values):
        raise InputError(
            f"{label} has {len(places.values):,} rows, but the atlas has {len(voxels.values):,} "
            "voxels. The atlas needs a row per voxel and a column per gene."
        )
    points, row_of = places.values[:, axes], {name: i for i, name in enumerate(places.row_labels)}
    if len(row_of) == len(points) and row_of.keys() == set(voxels.row_labels):
        return points[[row_of[name] for name in voxels.row_labels]]
    return points
