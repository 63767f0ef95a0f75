"""Find a table's header, and tell its columns of values from its labels and remarks."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path
from statistics import mode

from cytoatlas.data.numbering import counts_up
from cytoatlas.errors import InputError
from cytoatlas.io.genes import SYMBOL_TITLES
from cytoatlas.io.tables import MISSING, Row, is_comment, lacks_corner, plain_title

# Columns that describe a row, even where they hold numbers.
_DESCRIPTION = re.compile(
    r"(gene|entrez|ensembl|ncbi|mgi|probe)+ids?|entrez(gene)?|ensembl|accession|id|index"
    r"|unnamed0|start|end|chr(omosome)?|(gene)?length|ncbigene(formerlyentrezgeneid)?|egid"
    r"|(gene)?(start|end)(bp|position)?|strand|chromosome(scaffold)?name"
)
TYPE_TITLES = ("type", "types", "celltype", "cluster", "celltypes", "class", "subclass")
# Rows or columns that sum the others up.
_CELL_COUNT = re.compile(r"(n|num|number|numberof)(cells|nuclei)|cellcounts?|clustersize")
_TOTALS = re.compile(rf"(grand)?totals?|sum|mean|average|{_CELL_COUNT.pattern}")
_MISTYPED = re.compile(r"[^\w\s]|\d+[^\w]")
CELL_TITLES = ("cell", "cells", "cellid", "cellname", "barcode", "barcodes", "cellbarcode", "spot")
# What tables of cells hold beside the genes.
_CELL_FACTS = re.compile(
    r"(total|n|num)(umis?|counts?|genes|features?|reads)(rna|sct|bycounts)?|umis|librarysize"
    r"|sizefactors?|percent\w+|(seurat|sub)?clusters?(id)?|leiden|louvain|celltype|batch|sample"
    r"|pseudotime|(umap|tsne)[123]|pct(counts\w+|mt|mito|ribo)"
)
# More of these, which in a table of voxels or of their coordinates may be data.
_COVARIATES = re.compile(
    r"library(id)?|libsize|depth|\w*pseudotime\w*|latenttime|lineage\d*|time(point)?|days?|age"
    r"|condition|treatment|donor|replicate|section|slice|fov|intissue|(cell|nucleus)?(area|volume)"
    r"|(batch|sample|donor)id|spatial[123xyz]|(array|image|pxl)(row|col)(infullres)?"
    r"|[xyz](coord|centroid|pos)|(coord|cent(er|re|roid)|pos|global)[xyz]"
)
_CODE = re.compile(r"-?\d+([.,]\d\d?)?")


def is_total(label: str) -> bool:
    """Tell whether a row or column sums the others up."""
    return bool(_TOTALS.fullmatch(plain_title(label)))


def counts_cells(title: str) -> bool:
    """Tell whether a column gives the number of cells of each type."""
    return bool(_CELL_COUNT.fullmatch(plain_title(title)))


def describes_rows(title: str, *, cells: bool = False) -> bool:
    """Tell whether a column is about its rows, even if it holds numbers."""
    patterns = (_TOTALS, _DESCRIPTION, _CELL_FACTS) if cells else (_TOTALS, _DESCRIPTION)
    plain = plain_title(title)
    return any(pattern.fullmatch(plain) for pattern in patterns)


def name_covariates(titles: Sequence[str]) -> list[bool]:
    """Tell which columns beside cells' counts are no genes. Without x, y and z are a fly's."""
    plain = list(map(plain_title, titles))
    axes = ("x", "y", "z") if {"x", "y"} <= set(plain) else ()
    return [title in axes or bool(_COVARIATES.fullmatch(title)) for title in plain]


def are_codes(texts: Sequence[str]) -> bool:
    """Tell labels that look like numbers, and would not survive being read as numbers."""
    distinct = {text for text in set(texts) if text.casefold() not in MISSING}
    numbers = set(filter(is_number, distinct))
    if all(map(str.isdecimal, distinct)):  # ids that are padded, or too long for a float
        padded = len(distinct) == len(texts) and any(re.match(r"0\d", text) for text in distinct)
        return padded or any(len(text) > 15 for text in distinct)
    if 2 * len(distinct) > len(texts) or not all(map(_CODE.fullmatch, numbers)):
        return False
    return (
        (numbers != distinct and all(text.lstrip("-").isdecimal() for text in numbers))  # doublet
        or any(re.search(r"[.,][1-9]$", text) and f"{text}0" in numbers for text in numbers)
        or (any(map(str.isdecimal, numbers)) and any(text.endswith(",0") for text in numbers))
    )


def find_header(path: Path, rows: Iterator[Row]) -> tuple[Row, list[Row]]:
    """Return the row that names the columns, and a sample of the rows below it."""
    sample = [row for row in _first_rows(rows) if not is_comment(row)]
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
    if all(map(is_number, names)) and (
        len(set(names)) < len(names)
        or any(re.search(r"[.,]\d\d", name) for name in names)
        or not (_fitness_as_header(header)[0] or lacks_corner(header, spanning[1:]))
    ):
        raise InputError(f"{path.name} has no header: line {header.line} holds numbers.")
    units = [row for row in texts if len(set(row.cells[1:])) < len(names) or not row.text(0)]
    return header, [row for row in sample if row.line > header.line and row not in units]


def _first_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """Yield a hundred rows, or fewer if they are very long."""
    for count, row in enumerate(islice(rows, 100), 1):
        yield row
        if count >= 20 and count * len(row.cells) > 100_000:
            return


def _is_all_text(row: Row) -> bool:
    cells = _filled(row)
    return not any(map(is_number, cells)) and not MISSING.issuperset(map(str.lower, cells[1:]))


def _fitness_as_header(row: Row) -> tuple[bool, int]:
    """Prefer the row with a usual corner, and then the one with most different names."""
    corner = plain_title(row.text(0))
    usual = corner in (*SYMBOL_TITLES, *TYPE_TITLES[:4], *CELL_TITLES) or bool(
        _DESCRIPTION.fullmatch(corner)
    )
    return usual or not row.text(0), len(set(row.cells[1:]))


def _filled(row: Row) -> list[str]:
    return [cell for cell in row.cells if cell.strip()]


def sort_columns(
    path: Path, titles: Sequence[str], sample: Sequence[Row], of_cells: bool, keep: Sequence[str]
) -> tuple[int | None, list[int], list[int]]:
    """Return the column of row labels, the columns of values, and those that seem to be words.

    A table of cells may have no labels. The columns titled in `keep` are not values.
    """
    plain = [plain_title(title) for title in titles]
    sample = [row for row in sample if row.used > 1]
    cells = [[row.text(column) for row in sample] for column in range(len(titles))]
    words = [column for column, texts in enumerate(cells) if _are_words(texts, plain[column])]
    usual = (*CELL_TITLES, *SYMBOL_TITLES) if of_cells else SYMBOL_TITLES
    titled = [column for title in usual for column in words if plain[column] == title]
    if titled:
        label_column = titled[0]
    elif of_cells and titles[0] and not _names_rows(titles[0], 0 in words, keep):
        label_column = -1
    else:  # the first column, or the second after row numbers
        label_column = int(words[:1] == [1] and not titles[0] and len(set(cells[1])) > 1)
    taken = {label_column, *words}
    columns = [
        column
        for column in range(len(titles))
        if column not in taken
        and not describes_rows(titles[column], cells=of_cells)
        and titles[column] not in keep
        and not (column < label_column and counts_up(cells[column]))
        and (titles[column] or (column > label_column and any(cells[column])))
    ]
    if not of_cells and label_column not in words and _are_fractions(cells[label_column]):
        raise InputError(f"{path.name} has no column of names: its first column holds values.")
    if not columns:
        raise InputError(f"{path.name} has no column of numbers.")
    if untitled := [column + 1 for column in columns if not titles[column]]:
        raise InputError(f"{path.name}: column {untitled[0]} has values but no name.")
    words = [column for column in words if column != label_column]
    return (None if label_column < 0 else label_column), columns, words


def _names_rows(title: str, is_words: bool, keep: Sequence[str]) -> bool:
    """Tell whether the first column of a table of cells has their names, or a gene or a group."""
    plain = plain_title(title)
    if title in keep or _CELL_FACTS.fullmatch(plain):
        return False
    return is_words or plain in (*CELL_TITLES, *SYMBOL_TITLES) or describes_rows(title)


def _are_fractions(texts: Sequence[str]) -> bool:
    return 2 * sum(bool(re.fullmatch(r"\d+[.,]\d{3,}", text)) for text in texts) > len(texts)


def _are_words(texts: Sequence[str], title: str) -> bool:
    """Tell names and remarks from numbers, even from numbers that are mistyped."""
    texts = [text for text in texts if text.casefold() not in MISSING]
    words = [text for text in texts if not is_number(text)]
    if title not in TYPE_TITLES:  # whose names may start as numbers do, like "001 L2/3 IT"
        words = [text for text in words if not _MISTYPED.match(text)]
    return len(words) > 0.75 * len(texts)


def is_number(cell: str) -> bool:
    """Tell whether a cell is a number, with either decimal mark."""
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True
