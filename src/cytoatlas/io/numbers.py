"""Read a table of numbers that has labels on its rows and columns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode

import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.genes import SYMBOL_TITLES
from cytoatlas.io.tables import MISSING, Row, is_comment, lacks_corner, plain_title, read_rows

MAX_VALUES = 500_000_000

# Columns that describe a row, even where they hold numbers.
_DESCRIPTION = re.compile(
    r"(gene|entrez|ensembl|ncbi|mgi|probe)+ids?|entrez(gene)?|ensembl|accession|id|index"
    r"|unnamed0|start|end|chr(omosome)?|(gene)?length"
)
TYPE_TITLES = ("type", "types", "celltype", "cluster", "celltypes", "class", "subclass")
# Rows or columns that sum the others up.
_TOTALS = re.compile(
    r"(grand)?totals?|sum|mean|average|(n|num|number|numberof)(cells|nuclei)|cellcounts?|clustersize"
)
_MISTYPED = re.compile(r"[^\w\s]|\d+[^\w]")
_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class NumberTable:
    """Values with NaN for empty cells. `corner` is the title of the row labels."""

    values: Floats
    row_labels: list[str]
    column_labels: list[str]
    corner: str
    notes: tuple[str, ...]


def read_numbers(path: Path, runner: Runner) -> NumberTable:
    """Read the table, leaving out titles, footnotes, totals and columns of descriptions."""
    rows = read_rows(path)
    header, sample = _find_header(path, rows)
    titles = [""] * lacks_corner(header, sample) + [header.text(i) for i in range(header.used)]
    label_column, columns, remarks = _sort_columns(path, titles, sample)
    cells = _CellParser(path, titles, columns, remarks)
    left_out = [t for i, t in enumerate(titles) if t and i != label_column and i not in cells.kept]

    labels, values = [], []
    for count, row in enumerate(chain(sample, rows)):
        if count % max(1, 50_000 // len(titles)) == 0:
            runner.report(f"Reading {path.name}")
        label = row.text(label_column)
        if row.cells == header.cells or is_comment(row):
            continue
        if _TOTALS.fullmatch(plain_title(label)) or (row.used == 1 and " " in row.text(0)):
            left_out.append(label or row.text(0))
            continue
        if len(row.cells) <= columns[-1] or (len(row.cells) > len(titles) < row.used):
            cause = "Is the file truncated?" if len(row.cells) <= columns[-1] else ""
            raise InputError(
                f"{path.name}, line {row.line} has {len(row.cells)} cells, but the header has "
                f"{len(titles)}. {cause}".strip()
            )
        if count * len(columns) > MAX_VALUES:
            raise InputError(f"{path.name} is too large: the limit is {MAX_VALUES:,} values.")
        labels.append(label)
        values.append(cells.parse(row))
    if not values:
        raise InputError(f"{path.name} has a header but no values.")
    cells.check_whole_table(len(values))
    notes = (f"Not read as data: {some(left_out)}.",) if left_out else ()
    column_labels = [titles[column] for column in columns]
    return NumberTable(np.array(values), labels, column_labels, titles[label_column], notes)


def _find_header(path: Path, rows: Iterator[Row]) -> tuple[Row, list[Row]]:
    """Return the row that names the columns, and a sample of the rows below it."""
    sample = [row for row in islice(rows, 100) if not is_comment(row)]
    if not sample:
        raise InputError(f"{path.name} is empty.")
    width = mode(row.used for row in sample[::-1] if row.used > 1 or row is sample[0])
    spanning = [
        row
        for row in sample
        if row.used >= max(width - 1, min(width, 2)) and 2 * len(_filled(row)) >= width > 1
    ]
    if not spanning:
        raise InputError(f"{path.name} is not a table with a header and a column of names.")

    # Rows of text may follow each other: a long title, classes, the names, their units.
    texts = list(takewhile(_is_all_text, spanning[1:]))
    header = max([spanning[0], *texts], key=_fitness_as_header)
    names = _filled(header)[1:]
    if all(map(_is_number, names)) and (
        len(set(names)) < len(names)
        or any(re.search(r"[.,]\d\d", name) for name in names)
        or not (_fitness_as_header(header)[0] or lacks_corner(header, spanning[1:]))
    ):
        raise InputError(f"{path.name} has no header: line {header.line} holds numbers.")
    units = [row for row in texts if len(set(row.cells[1:])) < len(names) or not row.text(0)]
    return header, [row for row in sample if row.line > header.line and row not in units]


def _is_all_text(row: Row) -> bool:
    cells = _filled(row)
    return not any(map(_is_number, cells)) and not MISSING.issuperset(map(str.lower, cells[1:]))


def _fitness_as_header(row: Row) -> tuple[bool, int]:
    """Prefer the row with a usual corner, and then the one with most different names."""
    corner = plain_title(row.text(0))
    usual = corner in (*SYMBOL_TITLES, *TYPE_TITLES[:4]) or bool(_DESCRIPTION.fullmatch(corner))
    return usual or not row.text(0), len(set(row.cells[1:]))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell.strip()]


def _sort_columns(
    path: Path, titles: Sequence[str], sample: Sequence[Row]
) -> tuple[int, list[int], list[int]]:
    """Return the column of row labels, the columns of values, and those that seem to be words."""
    plain = [plain_title(title) for title in titles]
    cells = [[row.text(column) for row in sample if row.used > 1] for column in range(len(titles))]
    words = [column for column, texts in enumerate(cells) if _are_words(texts)]
    titled = [column for title in SYMBOL_TITLES for column in words if plain[column] == title]
    if titled:
        label_column = titled[0]
    else:  # the first column, or the second after row numbers
        label_column = int(words[:1] == [1] and not titles[0] and len(set(cells[1])) > 1)
    columns = [
        column
        for column in range(len(titles))
        if column not in (label_column, *words)
        and not _TOTALS.fullmatch(plain[column])
        and not _DESCRIPTION.fullmatch(plain[column])
        and not (column < label_column and _count_up(cells[column]))
        and (titles[column] or (column > label_column and any(cells[column])))
    ]
    if not columns:
        raise InputError(f"{path.name} has no column of numbers.")
    if untitled := [column + 1 for column in columns if not titles[column]]:
        raise InputError(f"{path.name}: column {untitled[0]} has values but no name.")
    return label_column, columns, [column for column in words if column != label_column]


def _count_up(texts: Sequence[str]) -> bool:
    return any(texts == [str(n + first) for n in range(len(texts))] for first in (0, 1))


def _are_words(texts: Sequence[str]) -> bool:
    """Tell names and remarks from numbers, even from numbers that are mistyped."""
    texts = [text for text in texts if text.casefold() not in MISSING]
    words = [text for text in texts if not _is_number(text) and not _MISTYPED.match(text)]
    return len(words) > 0.75 * len(texts)


def _is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


class _CellParser:
    """Turns rows into numbers, and keeps what it has seen of decimal marks."""

    def __init__(
        self, path: Path, titles: Sequence[str], columns: Sequence[int], remarks: Sequence[int]
    ) -> None:
        self._path, self._titles, self._columns = path, titles, columns
        self.kept = set(columns)
        self._numbers_among_words = dict.fromkeys(remarks, 0)
        self._first_comma = ""
        self._comma_is_decimal = self._seen_point = False

    def parse(self, row: Row) -> Floats:
        for column in self._numbers_among_words:
            self._numbers_among_words[column] += _is_number(row.text(column))
        cells = [row.cells[column] for column in self._columns]
        joined = "".join(cells)
        self._seen_point |= "." in joined
        try:
            values = None if "_" in joined else np.array(cells, np.float64)  # Python reads 1_0
        except ValueError:
            values = None
        if values is None:
            values = np.array([self._cell(row, column) for column in self._columns])
        if np.count_nonzero(np.isinf(values)):
            column = self._columns[int(np.isinf(values).argmax())]
            raise InputError(f"{self._place(row, column)} is infinite.")
        return values

    def check_whole_table(self, n_rows: int) -> None:
        for column, count in self._numbers_among_words.items():
            if count > n_rows / 4:
                where = f"{self._path.name}, column {self._titles[column]!r}"
                raise InputError(f"{where} starts with text, and goes on with numbers.")
        if self._first_comma and (self._seen_point or not self._comma_is_decimal):
            raise InputError(
                f"{self._first_comma} is ambiguous: its comma may mark decimals or thousands. "
                "Save the table with one decimal mark and no thousands separators."
            )

    def _cell(self, row: Row, column: int) -> float:
        text = row.text(column)
        if text.casefold() in MISSING:
            return np.nan
        if _COMMA_NUMBER.fullmatch(text):
            self._first_comma = self._first_comma or self._place(row, column)
            self._comma_is_decimal |= not _COULD_BE_THOUSANDS.fullmatch(text)
        elif "," in text or "_" in text or not _is_number(text):
            raise InputError(f"{self._place(row, column)} is text, not a number.")
        return float(text.replace(",", "."))

    def _place(self, row: Row, column: int) -> str:
        where = f"{self._path.name}, line {row.line}, column {self._titles[column]!r}"
        return f"{where}: {row.text(column)[:40]!r}"
