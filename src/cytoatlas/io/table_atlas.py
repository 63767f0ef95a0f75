"""Read an atlas that is a table of voxels by genes, with each voxel's coordinates."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, read_only
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.numbering import counts_up
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.files import PathLike, as_path, source_of
from cytoatlas.io.frames import numbers_of_frame
from cytoatlas.io.headers import is_number
from cytoatlas.io.nifti import NOT_MEASURED
from cytoatlas.io.numbers import NumberTable, read_numbers
from cytoatlas.io.tables import MISSING, Row, is_comment, plain_title, read_rows
from cytoatlas.mapping.levels import is_finite
from cytoatlas.mapping.space import TableAtlas

TableLike = PathLike | pd.DataFrame

TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xls")
_PLACE = "(?:coord(?:inate)?|pos(?:ition)?|cent(?:er|re|roid))?"
_AXIS = re.compile(rf"({_PLACE})(x|y|z|depth)({_PLACE})([uμmn]m|microns?|px|)")
_ID = "(id|index|idx|number|no|name|label)"
_VOXEL_ID = re.compile(rf"(voxel|position|bin|nucleus|spot|point|cell){_ID}?|row|id|index")
_TRUTHS = {"true": "1", "false": "0"}


def read_atlas_table(
    expression: TableLike,
    coordinates: TableLike | Floats | None = None,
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
    if not (is_finite(unit_um) and unit_um > 0):
        raise InputError(f"unit_um must be a positive number, not {unit_um!r}.")
    if isinstance(coordinates, np.ndarray) and coordinates.ndim == 2:
        coordinates = pd.DataFrame(coordinates)
    expression = _checked("expression", expression)
    coordinates = None if coordinates is None else _checked("coordinates", coordinates)
    runner, source = runner or Runner(), _source(expression, coordinates)
    table = _read(expression, runner)
    axes = _axis_columns(table, source.label)
    notes: tuple[str, ...]
    if coordinates is not None:
        label, places = _label(coordinates, "the coordinates"), _read_places(coordinates, runner)
        taken = _axes_of(places, label)
        rows, pairing = _pair(table, places, label)
        points, notes = places.values[:, taken][rows], (_axes_note(places, taken), pairing)
    elif axes:
        label, points, notes = source.label, table.values[:, axes], (_axes_note(table, axes),)
    else:
        raise InputError(f"{source.label} has no columns x and y. Give its voxels' coordinates.")
    if unplaced := np.flatnonzero(~np.isfinite(points).all(axis=1)).tolist():
        raise InputError(f"{label} lacks a coordinate of voxel number {unplaced[0] + 1}.")

    columns = [i for i in range(len(table.column_labels)) if i not in axes]
    if not columns:
        raise InputError(f"{source.label} holds coordinates, and no genes.")
    genes = [table.column_labels[column] for column in columns]
    values, notes = table.values[:, columns], table.notes + notes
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


def _checked(argument: str, table: object) -> TableLike:
    if not isinstance(table, str | os.PathLike | pd.DataFrame):
        raise InputError(f"{argument} must be a file or a DataFrame, not a {type(table).__name__}.")
    return table


def _label(table: TableLike, otherwise: str) -> str:
    return otherwise if isinstance(table, pd.DataFrame) else as_path(table).name


def _source(expression: TableLike, coordinates: TableLike | None) -> Source:
    if isinstance(expression, pd.DataFrame):
        return Source("the atlas")
    beside = None if isinstance(coordinates, pd.DataFrame) else coordinates
    return source_of(table=expression, coordinates=beside)


def _read(table: TableLike, runner: Runner) -> NumberTable:
    """Read numbers whose rows need no labels. A column of the voxels' ids is their label."""
    if isinstance(table, pd.DataFrame):
        read = numbers_of_frame(table, cells=True)
    else:
        read = read_numbers(as_path(table), runner, cells=True, tidy=_tidied)
    ids = [i for i, title in enumerate(read.column_labels) if _is_id(title)]
    found = {read.corner: read.row_labels} | read.remarks
    found |= {read.column_labels[i]: [f"{n:.15g}" for n in read.values[:, i]] for i in ids}
    unique = (name for name, texts in found.items() if _is_id(name) and _are_unique(texts))
    corner = next(unique, read.corner)
    if ids:
        titles = [title for title in read.column_labels if not _is_id(title)]
        read = replace(read, values=np.delete(read.values, ids, axis=1), column_labels=titles)
    return replace(read, row_labels=found[corner], corner=corner)


def _tidied(rows: Iterator[Row]) -> Iterator[Row]:
    """Turn TRUE and FALSE into numbers, and drop a row of units under the header."""
    above, in_values = Row(0, []), False
    for row in rows:
        if re.search("(?i)true|false", "".join([*row.cells, row.tail])):
            tail = re.sub(r"(?i)\b(true|false)\b", lambda word: _TRUTHS[word[0].lower()], row.tail)
            row = Row(row.line, [_TRUTHS.get(c.strip().lower(), c) for c in row.cells], tail)
        if not in_values and not is_comment(row):
            in_values = any(map(is_number, row.cells))
            texts = [cell.strip().lower() for cell in row.cells]
            is_unmeasured = MISSING.issuperset(texts[1:]) and not set(texts) <= {"-", ""}
            repeats = len(row.cells) == len(above.cells) and _variety(row) < _variety(above)
            if repeats and not in_values and not is_unmeasured:
                continue
            above = row
        yield row


def _variety(row: Row) -> int:
    return len({cell.strip() for cell in row.cells} - {""})


def _is_id(title: str) -> bool:
    return bool(_VOXEL_ID.fullmatch(plain_title(title)))


def _are_unique(labels: Sequence[str]) -> bool:
    return len(set(labels)) == len(labels)


def _read_places(table: TableLike, runner: Runner) -> NumberTable:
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


def _axis_columns(table: NumberTable, label: str) -> list[int]:
    """Return the columns titled x, y and perhaps z. Beside x_um, or no x, y and z are fly genes."""
    matches = (_AXIS.fullmatch(plain_title(title)) for title in table.column_labels)
    found = {column: match for column, match in enumerate(matches) if match}
    styles = {(match[2], match.group(1, 3, 4)): column for column, match in found.items()}
    for (axis, style), x in styles.items():
        if axis != "x" or (y := styles.get(("y", style))) is None:
            continue
        if (z := styles.get(("z", style))) is not None:
            return [x, y, z]
        deep = [i for i, match in found.items() if match[2] in ("z", "depth") and match[0] != "z"]
        if len(deep) > 1 or len({found[i][4] for i in (x, *deep)} - {""}) > 1:
            titles = some(table.column_labels[i] for i in (x, y, *deep))
            raise InputError(f"{label} has the axes {titles}. Give x, y and one z in one unit.")
        return [x, y, *deep]
    return []


def _axes_of(places: NumberTable, label: str) -> list[int]:
    """Return a table of coordinates' axes, unless another choice of columns is as likely."""
    titles, named = places.column_labels, _axis_columns(places, label)
    others = [title for column, title in enumerate(titles) if column not in named]
    if len(named) == 2 and [plain_title(title) for title in others] == ["z"]:
        return [*named, titles.index(others[0])]
    if len(named) == 2 and others:
        raise InputError(
            f"{label} has x and y, and also {some(others)}. Name the third axis z, or remove those."
        )
    if not named and len(titles) not in (2, 3):
        listed = some(filter(None, titles)) or f"{len(titles)} columns"
        raise InputError(f"{label} needs columns x, y and perhaps z, but has {listed}.")
    if not named and len(titles) == 3:
        for number, column in enumerate(places.values.T, 1):
            if counts_up([f"{n:.15g}" for n in np.sort(column)]):
                raise InputError(
                    f"{label}: column {number} may number the voxels or be an axis. "
                    "Title the columns voxel, x and y, or else x, y and z."
                )
    return named or list(range(len(titles)))


def _axes_note(table: NumberTable, axes: list[int]) -> str:
    titles = ", ".join(table.column_labels[column] or str(column + 1) for column in axes)
    return f"The axes are the columns {titles}{'; z is 0' * (len(axes) == 2)}."


def _pair(voxels: NumberTable, places: NumberTable, label: str) -> tuple[list[int], str]:
    """Return each voxel's row of coordinates, and a note on how they were paired."""
    if len(places.values) != len(voxels.values):
        raise InputError(
            f"{label} has {len(places.values):,} rows, but the atlas has {len(voxels.values):,} "
            "voxels. The atlas needs a row per voxel and a column per gene."
        )
    ours, theirs = voxels.row_labels, places.row_labels
    if theirs and ours != theirs and _are_unique(ours) and _are_unique(theirs):
        row_of = {name: row for row, name in enumerate(theirs)}
        if not (strays := [name for name in ours if name not in row_of]):
            return [row_of[name] for name in ours], "Coordinates were paired by the voxels' labels."
        named = [labels for labels in (ours, theirs) if not counts_up(labels)]
        shuffled = (counts_up(sorted(labels, key=lambda n: (len(n), n))) for labels in named)
        if len(named) == 2 or any(shuffled):
            raise InputError(
                f"{label} labels its rows {some(theirs, 3)}, and lacks the atlas's "
                f"{some(strays, 3)}. Give both tables the same labels, or neither any."
            )
    return list(range(len(ours))), "Coordinates were paired with the voxels in order."
