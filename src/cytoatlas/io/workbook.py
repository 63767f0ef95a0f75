"""The cells of an Excel workbook, as text."""

import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from cytoatlas.errors import InputError, some
from cytoatlas.io.files import reading
from cytoatlas.io.workbook_size import check_size

_ZIP, _OLD_EXCEL = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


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
            check_size(path)
        with path.open("rb") as stream, CalamineWorkbook.from_filelike(stream) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in shown]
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
