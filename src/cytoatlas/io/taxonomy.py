"""Read the coarser levels of a panel's types from a table with a row per type."""

import re
from collections.abc import Sequence
from pathlib import Path

from cytoatlas.data.numbering import counts_up
from cytoatlas.errors import InputError, some
from cytoatlas.io.tables import MISSING, Row, is_comment, lacks_corner, read_rows

_NOT_A_LEVEL = re.compile(r"remark|note|comment|description|colou?r|^unnamed", re.I)
_ROW_NUMBERS = re.compile(r"|index|row|x|#|unnamed.*", re.I)

Column = tuple[str, Sequence[str]]


def read_taxonomy(path: Path, types: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Read a table that has the types in one column, and a level in each of the others."""
    rows = [row for row in read_rows(path) if not is_comment(row)]
    width = max((row.used for row in rows), default=0)
    rows = [row for row in rows if row.used > 1 or width == 1 or row.text(0) in types]
    if len(rows) < 2:
        raise InputError(f"{path.name} needs a header, and a row for each type.")
    first = next((i for i, row in enumerate(rows[1:], 1) if _names_a_type(row, types)), 1)
    header = next((row for row in rows[:first] if row.used >= width - 1), rows[0])
    body = [row for row in rows if row.line > header.line and row.cells != header.cells]
    titles = [""] * lacks_corner(header, body) + [header.text(i) for i in range(header.used)]
    gaps = {text for row in body for text in row.cells if text.casefold() in MISSING} - set(types)
    columns = [
        (title, ["" if (text := row.text(i)) in gaps else text for row in body])
        for i, title in enumerate(titles)
    ]
    return levels_of_table(columns, types, path.name)


def levels_of_table(
    columns: Sequence[Column], types: Sequence[str], label: str
) -> dict[str, tuple[str, ...]]:
    """Find the types among (title, texts) columns. A type with no group is a group of its own."""
    wanted, levels = set(types), {}
    key = _column_of_types(columns, wanted, label)
    for title, texts in (column for column in columns if column is not key and column[0]):
        if _NOT_A_LEVEL.search(title) or _numbers_rows(title, texts):
            continue
        parents: dict[str, str] = {}
        for name, text in zip(key[1], texts, strict=True):
            if name in wanted and text and parents.setdefault(name, text) != text:
                raise InputError(f"{label} gives {name!r} two groups under {title!r}.")
        levels[title] = tuple(parents.get(name, name) for name in types)
    if not levels:
        raise InputError(f"{label} needs a titled column for each level, beside the types.")
    return levels


def _column_of_types(columns: Sequence[Column], types: set[str], label: str) -> Column:
    """Find it by its values. Row numbers look just like numbered clusters, so they come last."""
    if not (whole := [column for column in columns if types.issubset(column[1])]):
        missing = min((sorted(types.difference(texts)) for _, texts in columns), key=len)
        raise InputError(f"{label} has no row for {len(missing)} of the types: {some(missing)}.")
    key, *others = [column for column in whole if not _numbers_rows(*column)] or whole[:1]
    if rivals := [title for title, texts in others if list(texts) != list(key[1])]:
        raise InputError(
            f"{label} has the types in both {key[0] or 'its index'!r} and "
            f"{rivals[0] or 'its index'!r}, in different orders. Remove one of them."
        )
    return key


def _numbers_rows(title: str, texts: Sequence[str]) -> bool:
    return bool(_ROW_NUMBERS.fullmatch(title)) and counts_up(texts)


def _names_a_type(row: Row, types: Sequence[str]) -> bool:
    return any(row.text(column) in types for column in range(row.used))
