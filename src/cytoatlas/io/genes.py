"""Read a list of gene symbols."""

from cytoatlas.errors import InputError, some
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.tables import find_columns, is_comment, read_rows

SYMBOL_TITLES = (
    *("symbol", "symbols", "genesymbol", "genesymbols", "mgisymbol", "geneacronym", "acronym"),
    *("gene", "genes", "genename", "genenames", "externalgenename", "feature", "name"),
)
_UNTITLED = ("x", "0")  # what R and pandas put above a lone column


def read_genes(path: PathLike) -> list[str]:
    """Read symbols in order, from a column titled symbol or gene, or from a bare list."""
    path = as_path(path)
    rows = list(read_rows(path))
    found = find_columns(rows, {"symbol": SYMBOL_TITLES}, ["symbol"])
    if found is None and rows and rows[0].text(rows[0].used - 1) in _UNTITLED:
        found = find_columns(rows, {"symbol": _UNTITLED}, ["symbol"])
    if found is not None:
        column, body = found[0]["symbol"], found[1]
        for row in body:
            if not row.text(column) and row.used > 1:
                raise InputError(f"{path.name}, line {row.line}: the gene's symbol is empty.")
        return [row.text(column) for row in body if row.text(column)]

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
