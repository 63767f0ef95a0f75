"""Read what is known about each cell: a table of covariates, or the positions in an .h5ad."""

import re
from dataclasses import replace
from pathlib import Path
from statistics import mode
from typing import Any

import numpy as np
import pandas as pd

from cytoatlas.data.cells import Cells
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.genemodels.inputs import Counts, spatial_table
from cytoatlas.io import hdf5
from cytoatlas.io.cells import is_cell_file, open_cells
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.headers import CELL_TITLES, are_codes, is_number, is_total
from cytoatlas.io.sides import GenesIn
from cytoatlas.io.tables import MISSING, Row, is_comment, lacks_corner, plain_title, read_rows

_NO_LEVEL = MISSING - {"none", "-"}  # which may well name a treatment
_UNTITLED = ("", "index", "unnamed0")
_NAME_TITLES = (*CELL_TITLES, *_UNTITLED, "id")
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_DECIMAL_COMMA = re.compile(r"[-+]?(0,\d+|\d+,(\d\d?|\d{4,}))")
_SPACED = re.compile(r"[-+]?\d{1,3}(\s\d{3})+([.,]\d+)?")


def read_with_covariates(
    cells: PathLike,
    covariates: PathLike | None,
    runner: Runner,
    *,
    layer: str | None = None,
    genes_in: GenesIn = "auto",
    keep: tuple[str, ...] = (),
) -> Cells:
    """Open cells whose annotations also hold their positions, and a table's columns."""
    opened = open_cells(cells, layer, "auto", genes_in, runner, keep)
    if is_cell_file(cells):
        with hdf5.opened(as_path(cells)) as file:
            positions = spatial_table(file.get("obsm", {}), opened.annotations)
        opened = replace(opened, annotations=positions)
    if not covariates:
        return opened
    counts = Counts.of(opened, None, counts_wanted=True)
    table, source = counts.covariates(read_covariates(covariates))
    return replace(opened, annotations=table, source=source)


def read_covariates(path: PathLike) -> pd.DataFrame:
    """Read a table with a row for each cell. A column of their names becomes its index."""
    path = as_path(path)
    rows = [row for row in read_rows(path) if not is_comment(row)]
    if len(rows) < 2:
        raise InputError(f"{path.name} needs a header, and a row for each cell.")
    width = mode(row.used for row in rows[:200])
    start = next(i for i, row in enumerate(rows) if row.used >= max(width - 1, min(width, 2)))
    header = rows[start]
    body = [r for r in rows[start + 1 :] if r.cells != header.cells and not is_total(r.text(0))]
    titles = [""] * lacks_corner(header, body) + [header.text(i) for i in range(header.used)]
    if any(map(is_number, titles)) or not body:
        raise InputError(f"{path.name} needs a header: line {header.line} does not name columns.")
    if long := next((row for row in body if row.used > len(titles)), None):
        raise InputError(f"{path.name}, line {long.line}: there are more values than columns.")

    named = _name_column(titles, body)
    index: pd.Index[Any] | None = None
    if named is not None:
        body = [row for row in body if row.text(named)]  # not a row of units
        index = pd.Index(names := [row.text(named) for row in body])
        if all(name.isdecimal() and name == str(int(name)) for name in names):
            index = pd.Index(list(map(int, names)))  # names if the cells have these, or row numbers
        index.name = None if plain_title(titles[named]) in _UNTITLED else titles[named]
    kept = [i for i, title in enumerate(titles) if title and i != named]
    texts = {i: [row.text(i) for row in body] for i in kept}
    numeric = [i for i in kept if not are_codes(texts[i])]
    commas = any(_DECIMAL_COMMA.fullmatch(text) for i in numeric for text in texts[i][:200])
    columns = {
        i: _column(path, titles[i], i, body, commas) if i in numeric else _labels(texts[i])
        for i in kept
    }
    table = pd.DataFrame(columns, index)
    return table.set_axis([titles[i] for i in kept], axis=1)


def _name_column(titles: list[str], body: list[Row]) -> int | None:
    """Find the cells' names: by their title, or else as a first column of different words."""

    def names(position: int) -> list[str]:
        texts = [text for row in body if (text := row.text(position))]
        return texts * (len(set(texts)) == len(texts) >= len(body) - 1)

    plain = list(map(plain_title, titles))
    if titled := [i for i, title in enumerate(plain) if title in CELL_TITLES and names(i)]:
        return titled[0]
    return (
        0 if plain[0] in _NAME_TITLES or (names(0) and not any(map(is_number, names(0)))) else None
    )


def _labels(texts: list[str]) -> Any:
    return np.array([None if text.casefold() in _NO_LEVEL else text for text in texts], object)


def _column(path: Path, title: str, position: int, body: list[Row], decimal_commas: bool) -> Any:
    """Return numbers, with either decimal mark, or else text."""
    texts = [row.text(position) for row in body]
    texts = ["".join(text.split()) if _SPACED.fullmatch(text) else text for text in texts]
    distinct = {text for text in set(texts) if text.casefold() not in MISSING}
    words = {text for text in distinct if not is_number(text)}
    marked = {text for text in distinct if ("." if decimal_commas else ",") in text}
    if len(words) > len(distinct) / 10 or not distinct:
        return _labels(texts)
    if words or (marked and all(map(_THOUSANDS.fullmatch, marked))):
        row = next(row for row in body if row.text(position) in (words or marked))
        raise InputError(
            f"{path.name}, line {row.line}: {title} holds numbers, but {row.text(position)!r} "
            f"{'is not one' if words else 'could be a fraction or thousands'}. Write plain numbers."
        )
    return np.array([float(t.replace(",", ".")) if t in distinct else np.nan for t in texts])
