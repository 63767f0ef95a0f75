"""Read NCBI's gene_info table: symbols, synonyms, and Entrez and Ensembl ids."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cytoatlas.data.aliases import Aliases, as_id
from cytoatlas.errors import InputError
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.headers import is_total
from cytoatlas.io.tables import MISSING, read_columns, read_lines
from cytoatlas.io.workbook import is_workbook

_COLUMNS = ("tax_id", "GeneID", "Symbol", "LocusTag", "Synonyms", "dbXrefs")
_HEADERS = ("#" + "\t".join(_COLUMNS), "#Format: " + " ".join(_COLUMNS))  # today's, and an old one
_ENSEMBL = re.compile(r"ENS[A-Z]*G\d+")
_MOUSE, _HUMAN = "10090", "9606"


def read_aliases(path: PathLike) -> Aliases:
    """Read one species' gene_info file, such as ``Mus_musculus.gene_info.gz``.

    Any table with its columns GeneID, Symbol and Synonyms will do. dbXrefs adds Ensembl ids.
    """
    path = as_path(path)
    entrez, symbols, synonyms, ensembl, species = [], [], [], [], set()
    for line, cells in _records(path):
        if len(cells) < len(_COLUMNS):
            raise InputError(f"{path.name}, line {line} is cut short. Is the file truncated?")
        if key := as_id(cells[1].strip()):
            species.add(cells[0])
            entrez.append(key)
            symbols.append(cells[2].strip())
            synonyms.append(cells[4].strip("- "))
            ensembl.append("|".join(_ENSEMBL.findall(cells[5])))
        elif cells[1].strip().casefold() not in {*MISSING, "0", "0.0", "geneid"}:
            raise InputError(f"{path.name}, line {line}: {cells[1][:40]!r} is not a GeneID.")
    if not entrez:
        raise InputError(f"{path.name} has a header but no genes.")
    if {_MOUSE, _HUMAN} <= species:
        raise InputError(f"{path.name} mixes species. Use Mus_musculus.gene_info.gz.")
    return Aliases(entrez, symbols, synonyms, ensembl)


def _records(path: Path) -> Iterator[tuple[int, Sequence[str]]]:
    """Yield lines as `_COLUMNS`. NCBI's own file is just split at its tabs, which is quicker."""
    lines = read_lines(path)
    records: Iterator[tuple[int, Sequence[str]]]
    if not is_workbook(path) and next(lines, "").startswith(_HEADERS):
        cut = len(_COLUMNS)
        records = ((n, line.split("\t", cut)) for n, line in enumerate(lines, 2) if line.strip())
    else:
        titles = {name: [name.lower().replace("_", "")] for name in _COLUMNS}
        table = read_columns(path, titles, ["GeneID", "Symbol", "Synonyms"])
        records = ((line, list(fields.values())) for line, fields in table)
    return (record for record in records if record[1][0].isdigit() or not is_total(record[1][0]))
