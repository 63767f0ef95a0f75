"""Read a table of numbers that has labels on its rows and columns."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.headers import find_header, is_number, is_total, sort_columns
from cytoatlas.io.tables import MISSING, Row, Rows, is_comment, lacks_corner

MAX_VALUES = 500_000_000
MANY_VALUES = 2_000_000  # from here on, the compiled parser repays its start

_COMMA_NUMBER = re.compile(r"[+-]?\d*,\d+([eE][+-]?\d+)?")
_COULD_BE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[,.]\d{3}")


@dataclass(frozen=True)
class NumberTable:
    """Values with NaN for empty cells.

    `corner` is the title of the row labels, and `remarks` are the other columns, by title.
    """

    values: Floats
    row_labels: list[str]
    column_labels: list[str]
    corner: str
    notes: tuple[str, ...]
    remarks: dict[str, list[str]] = field(default_factory=dict)


def read_numbers(
    path: Path,
    runner: Runner,
    *,
    cells: bool = False,
    keep: Sequence[str] = (),
    tidy: Callable[[Iterator[Row]], Iterator[Row]] = iter,
) -> NumberTable:
    """Read the table, leaving out titles, footnotes, totals and columns of descriptions.

    Parameters
    ----------
    cells
        Whether rows may be cells: they then need no labels, and total_umi and the like are remarks.
    keep
        Titles of further columns that are remarks.
    tidy
        Changes or drops rows before anything else sees them.
    """
    rows = Rows(path)
    header, sample = find_header(path, tidied := tidy(rows))
    titles = [""] * lacks_corner(header, sample) + [header.text(i) for i in range(header.used)]
    label_column, columns, words = sort_columns(path, titles, sample, cells, keep)
    parser = _CellParser(path, titles, columns, [i for i in words if titles[i] not in keep])
    others = [i for i, title in enumerate(titles) if i != label_column and i not in parser.kept]
    remarks: dict[int, list[str]] = {column: [] for column in others}
    left_out = [titles[column] for column in others if titles[column]]

    labels: list[str] = []
    values = array("d")  # grows in place, so a large table is held once
    ends_in_values = rows.separator and columns == list(range(columns[0], len(titles)))
    quick_from = MANY_VALUES // len(columns) if ends_in_values else -1
    for count, row in enumerate(chain(sample, tidied)):
        if count % max(1, 50_000 // len(titles)) == 0:
            runner.report(f"Reading {path.name}")
        if count == quick_from:
            rows.split_only(columns[0])
        parsed = parser.parse_tail(row, rows.separator)
        if parsed is None and not (row := rows.split_tail(row)).used:
            continue
        label = str(len(labels)) if label_column is None else row.text(label_column)
        if label_column is None and columns[0] == 0 and is_total(row.text(0)):
            label = row.text(0)
        if parsed is None and (row.cells == header.cells or is_comment(row)):
            continue
        if is_total(label) or (parsed is None and _is_remark(row, label)):
            left_out += filter(None, [label or row.text(0)])
            continue
        if parsed is None and (
            len(row.cells) <= columns[-1] or len(row.cells) > len(titles) < row.used
        ):
            cause = "Is the file truncated?" if len(row.cells) <= columns[-1] else ""
            raise InputError(
                f"{path.name}, line {row.line} has {len(row.cells)} cells, but the header has "
                f"{len(titles)}. {cause}".strip()
            )
        if count * len(columns) > MAX_VALUES:
            raise InputError(f"{path.name} is too large: the limit is {MAX_VALUES:,} values.")
        labels.append(label)
        values.frombytes((parser.parse(row) if parsed is None else parsed).tobytes())
        for column, texts in remarks.items():
            texts.append(row.text(column))
    if not values:
        raise InputError(f"{path.name} has a header but no values.")
    parser.check_whole_table(len(labels), rows.separator)
    return NumberTable(
        np.frombuffer(values).reshape(len(labels), -1),
        labels,
        [titles[column] for column in columns],
        "" if label_column is None else titles[label_column],
        left_out_notes(left_out),
        {titles[column] or "id": texts for column, texts in remarks.items()},
    )


def left_out_notes(names: Sequence[str]) -> tuple[str, ...]:
    """Tell the user which rows and columns were not taken for values."""
    return (f"Not read as data: {some(names)}.",) if names else ()


def _is_remark(row: Row, label: str) -> bool:
    """Tell a footnote, or a row with neither name nor values."""
    return (" " in row.text(0) and row.used == 1) or (not label and MISSING.issuperset(row.cells))


class _CellParser:
    """Turns rows into numbers, and keeps what it has seen of decimal marks."""

    def __init__(
        self, path: Path, titles: Sequence[str], columns: Sequence[int], remarks: Sequence[int]
    ) -> None:
        self._path, self._titles, self._columns = path, titles, columns
        self.kept = set(columns)
        self._numbers_among_words = dict.fromkeys(remarks, 0)
        self._first_comma = ""
        self._first_point = ""
        self._comma_is_decimal = self._point_is_decimal = self._seen_hundreds = False

    def parse_tail(self, row: Row, separator: str) -> Floats | None:
        """Parse an unsplit row if it is plain, and has no decimal mark that is still in doubt."""
        if not row.tail or len(row.cells) != self._columns[0] or row.text(0).startswith("#"):
            return None
        from cytoatlas.io.decimals import parse_line

        values = np.empty(len(self._columns))
        mark = "." if self._point_is_decimal else "," if self._comma_is_decimal else ""
        if not parse_line(row.tail, separator, mark.strip(separator), values):
            return None
        self._count_numbers_among_words(row)
        return values

    def parse(self, row: Row) -> Floats:
        self._count_numbers_among_words(row)
        cells = [row.cells[column] for column in self._columns]
        joined = "".join(cells)
        if not self._point_is_decimal and ("." in joined or not self._seen_hundreds):
            self._weigh_points(row)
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

    def check_whole_table(self, n_rows: int, separator: str) -> None:
        for column, count in self._numbers_among_words.items():
            if count > n_rows / 4:
                where = f"{self._path.name}, column {self._titles[column]!r}"
                raise InputError(f"{where} starts with text, and goes on with numbers.")
        doubt = ""
        if self._first_comma and (self._first_point or not self._comma_is_decimal):
            doubt = f"{self._first_comma} is ambiguous: its comma"
        elif self._first_point and self._seen_hundreds and not self._point_is_decimal and separator:
            doubt = f"{self._first_point} is ambiguous: its point"
        if doubt:
            raise InputError(
                f"{doubt} may mark decimals or thousands. "
                "Save the table with one decimal mark and no thousands separators."
            )

    def _count_numbers_among_words(self, row: Row) -> None:
        for column in self._numbers_among_words:
            self._numbers_among_words[column] += is_number(row.text(column))

    def _weigh_points(self, row: Row) -> None:
        """Among whole numbers in the hundreds, 1.861 may be one too."""
        for column in self._columns:
            if "." in (text := row.cells[column].strip()):
                self._first_point = self._first_point or self._place(row, column)
                self._point_is_decimal |= not _COULD_BE_THOUSANDS.fullmatch(text)
            elif len(text) == 3 and text.isdigit():
                self._seen_hundreds = True

    def _cell(self, row: Row, column: int) -> float:
        text = row.text(column)
        if text.casefold() in MISSING:
            return np.nan
        if _COMMA_NUMBER.fullmatch(text):
            self._first_comma = self._first_comma or self._place(row, column)
            self._comma_is_decimal |= not _COULD_BE_THOUSANDS.fullmatch(text)
        elif "," in text or "_" in text or not is_number(text):
            raise InputError(f"{self._place(row, column)} is text, not a number.")
        return float(text.replace(",", "."))

    def _place(self, row: Row, column: int) -> str:
        where = f"{self._path.name}, line {row.line}, column {self._titles[column]!r}"
        return f"{where}: {row.text(column)[:40]!r}"
