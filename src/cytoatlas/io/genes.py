"""Read a list of gene symbols, and tell which columns of a table hold symbols and ids."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

from cytoatlas.data.aliases import as_id
from cytoatlas.errors import InputError, some
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.tables import MISSING, Row, find_columns, is_comment, plain_title, read_rows

SYMBOL_TITLES = (
    *("symbol", "symbols", "genesymbol", "genesymbols", "mgisymbol", "geneacronym", "acronym"),
    *("gene", "genes", "genename", "genenames", "externalgenename", "featurename", "feature"),
    "name",
)
_ENTREZ_TITLES = (
    *("entrez", "entrezid", "entrezgene", "entrezgeneid", "geneentrezid", "ncbigeneid", "ncbiid"),
    *("ncbigene", "ncbigeneformerlyentrezgeneid", "egid"),
)
_ENSEMBL_TITLES = (
    *("ensembl", "ensemblid", "ensemblgene", "ensemblgeneid", "genestableid", "accession"),
    *("geneid", "geneids", "geneidentifier", "featureid", "id"),
)
_UNTITLED = ("x", "0")  # what R and pandas put above a lone column
_TOTAL = re.compile(r"(grand)?totals?|sum")


class GeneList(NamedTuple):
    """Symbols in order, and the Entrez and Ensembl ids of those that have any."""

    symbols: list[str]
    ids: dict[str, tuple[str, ...]]


def read_genes(path: PathLike) -> list[str]:
    """Read symbols in order, from a column titled symbol or gene, or from a bare list."""
    return read_gene_list(path).symbols


def read_gene_list(path: PathLike) -> GeneList:
    """Read symbols as `read_genes` does, with the ids in columns such as entrez_id."""
    path = as_path(path)
    rows = list(read_rows(path))
    id_titles = {title: [title] for title in (*_ENTREZ_TITLES, *_ENSEMBL_TITLES)}
    found = find_columns(rows, {"symbol": SYMBOL_TITLES} | id_titles, ["symbol"])
    if found is None and rows and rows[0].text(rows[0].used - 1) in _UNTITLED:
        found = find_columns(rows, {"symbol": _UNTITLED}, ["symbol"])
    if found is None:  # genes may be named by their ids alone
        found = find_columns(rows, {"symbol": (*_ENTREZ_TITLES, *_ENSEMBL_TITLES[:-1])}, ["symbol"])
    if found is None:
        return GeneList(_bare_list(path, [row for row in rows if not _is_total(row.text(0))]), {})

    columns, body = found
    column = columns.pop("symbol")
    body = [row for row in body if not _is_total(row.text(column)) and not _is_total(row.text(0))]
    body = list(dropwhile(lambda row: MISSING.issuperset(row.cells), body))  # a row of units
    for row in body:
        if not row.text(column) and row.used > 1:
            raise InputError(f"{path.name}, line {row.line}: the gene's symbol is empty.")
    body = [row for row in body if row.text(column)]
    while body and body[-1].used == 1 and " " in body[-1].text(0):  # a footnote
        body.pop()
    if not (symbols := [row.text(column) for row in body]):
        raise InputError(f"{path.name} has a header but no genes.")
    texts = {title: [row.text(i) for row in body] for title, i in columns.items()}
    return GeneList(symbols, _ids_by_symbol(symbols, _id_columns(texts)))


def name_genes(labels: Sequence[str], columns: Mapping[str, Sequence[str]]) -> GeneList:
    """Name a matrix's genes from their labels and the columns that describe them.

    Labels that are ids or row numbers give way to a column of symbols.
    """
    ids = _id_columns(columns)
    symbols = list(labels)
    sample = symbols[:: len(symbols) // 100 + 1]
    if 2 * sum(label.isdigit() or bool(as_id(label)) for label in sample) > len(sample):
        titles = {plain_title(title): title for title in columns}
        if titled := [titles[title] for title in SYMBOL_TITLES if title in titles]:
            ids += _id_columns({"ensembl": labels})
            symbols = [
                label if symbol.casefold() in MISSING - {"nan"} or symbol == "nan" else symbol
                for label, symbol in zip(labels, columns[titled[0]], strict=True)
            ]
    # Genes with no symbol match nothing, but their counts belong to the total.
    symbols = [symbol or f"(unnamed {position + 1})" for position, symbol in enumerate(symbols)]
    return GeneList(symbols, _ids_by_symbol(symbols, ids))


def _id_columns(columns: Mapping[str, Sequence[str]]) -> list[list[str | None]]:
    """Read the columns of ids. Numbers count only as titled: Allen's gene_id is not Entrez's."""
    found = []
    for title, texts in columns.items():
        if plain_title(title) in _ENTREZ_TITLES or title == "GeneID":
            found.append([as_id(text) for text in texts])
        elif plain_title(title) in _ENSEMBL_TITLES:
            found.append([as_id(text) if text.startswith("ENS") else None for text in texts])
    return found


def _ids_by_symbol(
    symbols: Sequence[str], columns: Iterable[Sequence[str | None]]
) -> dict[str, tuple[str, ...]]:
    ids: dict[str, tuple[str, ...]] = {}
    for column in columns:
        for symbol, key in zip(symbols, column, strict=True):
            if key and key not in (known := ids.get(symbol, ())):
                ids[symbol] = (*known, key)
    return ids


def _is_total(text: str) -> bool:
    return bool(_TOTAL.fullmatch(plain_title(text)))


def _bare_list(path: Path, rows: Sequence[Row]) -> list[str]:
    rows = [row for row in rows if not is_comment(row)]
    if not rows:
        raise InputError(f"{path.name} is empty.")
    if len(rows) == 1:
        return [cell.strip() for cell in rows[0].cells if cell.strip()]
    if any(row.used > 1 for row in rows):
        raise InputError(
            f"{path.name} has several columns, and none is titled symbol or gene. "
            f"Its first row is: {some(rows[0].cells, 8)}"
        )
    return [row.text(0) for row in rows]
