"""Measure a workbook before it is loaded, since a small file can ask for any amount of memory."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from cytoatlas.errors import InputError

MAX_UNPACKED = 1 << 30
MAX_SHEET_CELLS = 25_000_000
_MAX_PARTS = 10_000
_MAX_PACKING, _ANY_PACKING_UP_TO = 200, 1 << 24  # real sheets shrink about tenfold
_ADDRESS = rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)["']"""
_ANY_ADDRESS = re.compile(_ADDRESS)
# Cells that are only formatted close at once, and take no room.
_FILLED_CELL = re.compile(_ADDRESS.replace(b"]*)", b"]+)") + rb"[^<>]{0,999}(?<!/)>(?!</)")
_PLACED_BY_ORDER = re.compile(rb"<(?:\w+:)?c(?=[\s/>])(?![^<>]*\sr\s*=)")
_ROW, _STRING = re.compile(rb"<(?:\w+:)?row\b"), re.compile(rb"<(?:\w+:)?si\b")
_STRING_TABLE = re.compile(rb"<(?:\w+:)?sst\b")
_SHARED = re.compile(rb"""=\s*["']s["']""")
_STRING_COUNT = re.compile(rb"""uniqueCount\s*=\s*["'](\d+)""")


def check_size(path: Path) -> None:
    """Refuse what would fill the memory: a sheet is held as one box around all of its cells."""
    with zipfile.ZipFile(path) as archive:
        parts = archive.infolist()
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{path.name} is an archive, but not an .xlsx workbook. Unpack it.")
        unpacked = sum(part.file_size for part in parts)
        allowed = min(MAX_UNPACKED, _ANY_PACKING_UP_TO + _MAX_PACKING * path.stat().st_size)
        if len(parts) > _MAX_PARTS or unpacked > allowed:
            raise InputError(
                f"{path.name} is too large: a workbook may unpack to {MAX_UNPACKED >> 30} GB, and "
                f"to {_MAX_PACKING} times its size. Save the table as CSV."
            )
        extent = _Extent()
        for part in parts:
            with archive.open(part) as stream:
                extent.add(stream)
            if extent.cells > MAX_SHEET_CELLS or extent.longest * extent.uses > MAX_UNPACKED:
                raise InputError(
                    f"{path.name} is too large: its sheets may span {MAX_SHEET_CELLS:,} cells, "
                    "with 1 GB of text. Delete stray cells far from the table, or save it as CSV."
                )


@dataclass
class _Extent:
    """Upper bounds on a workbook's cells, its longest shared text, and the uses of such texts."""

    cells: int = 0
    longest: int = 0
    uses: int = 0

    def add(self, stream: IO[bytes]) -> None:
        height = width = rows = in_order = most_in_order = text = 0
        has_strings, rest = False, b""
        while block := rest + (more := stream.read(1 << 22)):
            cut = block.rfind(b">") + 1 if more else 0  # so that no tag is split
            block, rest = (block[:cut], block[cut:]) if cut else (block, b"")
            by_order = most_in_order or _PLACED_BY_ORDER.search(block)
            if addresses := (_ANY_ADDRESS if by_order else _FILLED_CELL).findall(block):
                letters, digits = (set(side) for side in zip(*addresses, strict=True))
                height = max(height, *(int(row[:12]) for row in digits))
                width = max(width, *map(_column_number, letters))
            for position, row in enumerate(_ROW.split(block) if by_order else ()):
                in_order = (0 if position else in_order) + len(_PLACED_BY_ORDER.findall(row))
                most_in_order, rows = max(most_in_order, in_order), rows + bool(position)
            if has_strings := has_strings or bool(_STRING_TABLE.search(block, 0, 4096)):
                self.cells += sum(int(count[:12]) for count in _STRING_COUNT.findall(block))
                for position, string in enumerate(_STRING.split(block)):
                    text = (0 if position else text) + len(string)
                    self.longest = max(self.longest, text)
            self.uses += len(_SHARED.findall(block))
        self.cells += max(height, rows) * (width + most_in_order)


def _column_number(letters: bytes) -> int:
    return sum((code - 64) * 26**place for place, code in enumerate(letters[:8].upper()[::-1]))
