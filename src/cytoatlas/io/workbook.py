"""The cells of an Excel workbook, as text."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from cytoatlas.errors import InputError, some
from cytoatlas.io.files import reading

MAX_UNPACKED = 1 << 30
MAX_SHEET_CELLS = 25_000_000
_MAX_PARTS = 10_000
_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ADDRESS = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']""")
_STRING_COUNT = re.compile(rb"""uniqueCount\s*=\s*["'](\d+)""")


def is_workbook(path: Path) -> bool:
    """Tell a workbook from text by its first bytes, whatever its name."""
    with reading(path) as stream:
        start = stream.read(4)
    if start == _OLD_EXCEL:
        raise InputError(
            f"{path.name} is an old Excel file, or has a password. Save it as .xlsx or CSV."
        )
    return start == _ZIP


def read_sheet(path: Path) -> Iterator[list[str]]:
    """Yield the rows of the sheet that holds the table. A date comes as 2024-09-02."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with reading(path):
            _check_size(path)
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name) for name in shown]
        if not (sheets := [sheet for sheet in sheets if sheet.height]):
            return
        sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
        tables = [s.name for s in sheets if 4 * s.height * s.width > sheet.height * sheet.width]
        if len(tables) > 1:
            raise InputError(
                f"{path.name} has several sheets that may be the table ({some(tables)}). "
                "Save the right one alone."
            )
        for cells in sheet.iter_rows():
            yield list(map(_text, cells))
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, RuntimeError) as error:
        raise InputError(f"{path.name} is damaged, or is not an .xlsx workbook: {error}.") from None


def _text(cell: Any) -> str:
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _check_size(path: Path) -> None:
    """Refuse what would fill the memory: a sheet is held as one box around all of its cells."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{path.name} is an archive, but not an .xlsx workbook. Unpack it.")
        if len(parts) > _MAX_PARTS or sum(part.file_size for part in parts) > MAX_UNPACKED:
            raise InputError(
                f"{path.name} is too large: a workbook may unpack to {MAX_UNPACKED >> 30} GB. "
                "Save the table as CSV."
            )
        cells = 0
        for part in parts:
            with archive.open(part) as stream:
                cells += _cells_spanned(stream)
            if cells > MAX_SHEET_CELLS:
                raise InputError(
                    f"{path.name} is too large: its sheets span over {MAX_SHEET_CELLS:,} cells. "
                    "Delete stray cells far from the table, or save it as CSV."
                )


def _cells_spanned(stream: IO[bytes]) -> int:
    height = width = strings = 0
    block = b""
    while more := stream.read(1 << 22):
        block = block[-64:] + more
        if addresses := _ADDRESS.findall(block):
            letters, digits = (set(side) for side in zip(*addresses, strict=True))
            height = max(height, *(int(row[:12]) for row in digits))
            width = max(width, *map(_column_number, letters))
        strings = max([strings, *(int(n[:12]) for n in _STRING_COUNT.findall(block))])
    return max(height * width, strings)


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(letters[:8].upper()[::-1]))
