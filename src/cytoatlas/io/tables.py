"""Rows of delimited text or of a workbook, as people and their spreadsheets save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import chain, islice, starmap
from pathlib import Path
from typing import NamedTuple

from cytoatlas.errors import InputError, some
from cytoatlas.io.files import reading
from cytoatlas.io.workbook import is_workbook, read_sheet

SEPARATORS = "\t;,| "  # in order of precedence: a table with ; may hold decimal commas
MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "-"})
MAX_LINE = 1 << 24
MAX_ROWS = 1_000_000
MAX_COLUMNS = 250_000
_SAMPLE_LINES = 60
_MAX_PACKING = 300
_ANY_PACKING_UP_TO = 1 << 22


class Row(NamedTuple):
    """One row that is not empty, with its line number in the file."""

    line: int
    cells: list[str]
    tail: str = ""  # the rest of the line, if `Rows` was asked to leave it unsplit

    @property
    def used(self) -> int:
        """The number of cells, less the empty ones at the end."""
        return next((i for i in range(len(self.cells), 0, -1) if self.cells[i - 1].strip()), 0)

    def text(self, column: int) -> str:
        """Return a cell without its padding, or "" past the row's end."""
        cell = self.cells[column] if column < len(self.cells) else ""
        return cell.replace("\xa0", " ").strip().rstrip("\0")


class Rows(Iterator[Row]):
    """The rows of a workbook, or of text with any separator, without the empty ones."""

    def __init__(self, path: Path) -> None:
        self.separator = ""
        self._head: re.Pattern[str] | None = None
        is_sheet = is_workbook(path)
        rows = starmap(Row, enumerate(read_sheet(path), 1)) if is_sheet else self._of_text(path)
        self._rows = (row for row in rows if any(map(str.strip, row.cells)) or row.tail)

    def __next__(self) -> Row:
        return next(self._rows)

    def split_only(self, count: int) -> None:
        """From now on, leave what follows the first cells in `Row.tail` if it has no quotes."""
        mark = re.escape(self.separator)
        self._head = re.compile(rf'(?:(?:"[^"]*"|[^"{mark}]+){mark}){{{count}}}')

    def split_tail(self, row: Row) -> Row:
        """Return a row with all of its cells."""
        if not row.tail:
            return row
        tail = [cell for cell in row.tail.split(self.separator) if cell or self.separator != " "]
        return Row(row.line, row.cells + tail)

    def _of_text(self, path: Path) -> Iterator[Row]:
        lines = read_lines(path)
        sample = list(islice(lines, _SAMPLE_LINES))
        self.separator = _separator(sample)
        split = partial(csv.reader, delimiter=self.separator, skipinitialspace=True)
        lines, number = chain(sample, lines), 0
        try:
            for line in lines:
                number += 1
                head = self._head.match(line) if self._head else None
                if head and '"' not in (tail := line[head.end() :].rstrip("\r\n")) and tail:
                    yield Row(number, next(split([head[0]]))[:-1], tail)
                    continue
                if line.count(self.separator) > MAX_COLUMNS:
                    raise InputError(
                        f"{path.name} is too wide: the limit is {MAX_COLUMNS:,} columns."
                    )
                reader = split(chain([line], lines))
                cells = next(reader)
                if reader.line_num > 6 or (cells and cells[-1].endswith(("\n", "\r"))):
                    raise InputError(f"{path.name}, line {number}: a quote is not closed.")
                number += reader.line_num - 1
                yield Row(number, cells)
        except csv.Error as error:
            raise InputError(f"{path.name} is not a table: {error}.") from None


def read_rows(path: Path) -> Iterator[Row]:
    """Yield the rows of a workbook, or of text with any separator, without the empty ones."""
    return Rows(path)


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a text file, plain or compressed, with their endings."""
    with reading(path) as stream:
        text = io.TextIOWrapper(stream, "utf-8-sig", newline="")
        allowance = _ANY_PACKING_UP_TO + _MAX_PACKING * path.stat().st_size
        try:
            for number, line in enumerate(iter(partial(text.readline, MAX_LINE), "")):
                if len(line) == MAX_LINE or number == MAX_ROWS:
                    raise InputError(
                        f"{path.name} is too large: the limits are {MAX_ROWS:,} lines of "
                        f"{MAX_LINE:,} characters."
                    )
                if (allowance := allowance - len(line)) < 0:
                    raise InputError(
                        f"{path.name} unpacks to over {_MAX_PACKING} times its size. If it is a "
                        "real table, unpack it first."
                    )
                yield line
        except UnicodeDecodeError:
            raise InputError(
                f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8", plain or gzipped.'
            ) from None


def find_columns(
    rows: Sequence[Row], titles: Mapping[str, Sequence[str]], required: Sequence[str]
) -> tuple[dict[str, int], Sequence[Row]] | None:
    """Find the header by its titles, and return the columns that it has and the rows below it.

    Parameters
    ----------
    titles
        For each field, the titles it may go by, best first, as `plain_title` gives them.
    """
    for position, header in enumerate(rows[:_SAMPLE_LINES]):
        present = [plain_title(cell) for cell in header.cells]
        columns = {
            name: present.index(known[0])
            for name, options in titles.items()
            if (known := [title for title in options if title in present])
        }
        if all(name in columns for name in required):
            body = rows[position + 1 :]
            shift = lacks_corner(header, body)
            body = [row for row in body if row.cells != header.cells and not is_comment(row)]
            return {name: column + shift for name, column in columns.items()}, body
    return None


def read_columns(
    path: Path, titles: Mapping[str, Sequence[str]], required: Sequence[str]
) -> list[tuple[int, dict[str, str]]]:
    """Read a small table as (line, fields). A field that it lacks is ""."""
    rows = list(read_rows(path))
    found = find_columns(rows, titles, required)
    if found is None:
        first = f"Its first row is: {some(rows[0].cells, 8)}" if rows else "It is empty."
        raise InputError(f"{path.name} needs a header that names {' and '.join(required)}. {first}")
    columns, body = found
    blank = dict.fromkeys(titles, "")
    return [
        (row.line, blank | {name: row.text(column) for name, column in columns.items()})
        for row in body
    ]


def lacks_corner(header: Row, body: Sequence[Row]) -> bool:
    """Tell whether the header is one cell short, as R's ``write.table`` leaves it."""
    sample = body[:_SAMPLE_LINES]
    return 2 * sum(row.used == header.used + 1 for row in sample) > len(sample)


def is_comment(row: Row) -> bool:
    """Tell a comment from a row such as ``#gene,A,B``."""
    first = row.text(0)
    return (
        first == "#"
        or first.startswith(("# ", "##"))
        or (first.startswith(("#", "```")) and row.used == 1)
    )


def plain_title(cell: str) -> str:
    """Reduce a column's title to lower-case letters and digits."""
    plain = cell.casefold()
    return plain if plain.isalnum() else re.sub(r"[\W_]+", "", plain)


def _separator(sample: Sequence[str]) -> str:
    """Choose the separator that gives most lines one width; the title rows are outvoted."""
    lines = [re.sub(r'"[^"]*"', "x", line.strip(" \r\n")) for line in sample if line.strip()]
    evenness: dict[str, int] = {}
    for separator in SEPARATORS:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        if 2 * counts.total() > len(lines) and (separator != " " or not evenness):
            evenness[separator] = max(counts.values())
    return max(evenness, key=evenness.__getitem__, default=",")
