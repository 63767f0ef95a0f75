"""Tell which side of a table holds the genes."""

import re
from collections.abc import Sequence
from typing import Literal

from cytoatlas.density.problem import MIN_GENES
from cytoatlas.errors import InputError, some
from cytoatlas.io.genes import SYMBOL_TITLES
from cytoatlas.io.headers import CELL_TITLES, TYPE_TITLES
from cytoatlas.io.numbers import NumberTable
from cytoatlas.io.tables import plain_title

GenesIn = Literal["auto", "rows", "columns"]

_SYMBOL = re.compile(r"(?=.*[A-Za-z])[A-Za-z0-9][A-Za-z0-9.-]{0,22}")
_BARCODE = re.compile(r".*[ACGTN]{10}.*")
_NAMED_CELL = re.compile(r"(cell|spot|nucleus)[-_ .]?\d+", re.I)
_CELL = re.compile(rf"{_BARCODE.pattern}|(?i:{_NAMED_CELL.pattern}|(sample|c)[-_ .]?\d+)|\d+")
_GENE = re.compile(r"ENS[A-Z]*G\d+.*|(gene|g)[-_ .]?\d+", re.I)


def genes_are_rows(rows: Sequence[str], columns: Sequence[str], corner: str) -> bool:
    """In a panel the longer side holds the genes, unless either could and the labels disagree."""
    shorter, longer = sorted((len(rows), len(columns)))
    if shorter >= MIN_GENES and longer < 10_000:
        if abs(lead := _share(_SYMBOL, rows) - _share(_SYMBOL, columns)) > 0.5:
            return lead > 0
        if (corner := plain_title(corner)) in TYPE_TITLES + SYMBOL_TITLES:
            return corner in SYMBOL_TITLES
    return len(rows) >= len(columns)


def cells_are_columns(
    rows: Sequence[str], columns: Sequence[str], corner: str, label: str | None
) -> bool:
    """Judge a table of cells by its labels, since either side may be the longer.

    If they do not tell, the file that `label` names is refused. A DataFrame has a row per cell.
    """
    corner = plain_title(corner)
    for lead in (
        _share(_GENE, rows) - _share(_GENE, columns),
        _share(_CELL, columns) - _share(_CELL, rows),
        (corner in SYMBOL_TITLES[:-1]) - (corner in CELL_TITLES),
        _share(_SYMBOL, rows) - _share(_SYMBOL, columns),
    ):
        if abs(lead) > 0.5:
            return lead > 0
    if label is None:
        return False
    raise InputError(
        f"{label}: it is unclear whether the genes are the rows ({some(rows, 3)}) or the columns "
        f'({some(columns, 3)}). Title the first column "cell" or "gene", or set genes_in.'
    )


def holds_cells(table: NumberTable) -> bool:
    """Tell a table of cells from one of means: by barcodes, or by a column of the cells' types."""
    rows = table.row_labels
    if max(_share(_BARCODE, rows), _share(_BARCODE, table.column_labels)) > 0.5:
        return True
    is_named = plain_title(table.corner) in CELL_TITLES or _share(_NAMED_CELL, rows) > 0.5
    return is_named and any(plain_title(title) in TYPE_TITLES[:5] for title in table.remarks)


def _share(pattern: re.Pattern[str], labels: Sequence[str]) -> float:
    sample = labels[:: len(labels) // 500 + 1]
    return sum(bool(pattern.fullmatch(label)) for label in sample) / max(len(sample), 1)
