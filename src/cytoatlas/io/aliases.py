"""Read NCBI's gene_info table: symbols, synonyms, and Entrez and Ensembl ids."""

import re

from cytoatlas.data.aliases import Aliases
from cytoatlas.errors import InputError, some
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.tables import plain_title, read_lines

_TITLES = ("geneid", "symbol", "synonyms", "dbxrefs")
_NCBI_ORDER = ("taxid", "geneid", "symbol", "locustag", "synonyms", "dbxrefs")
_ENSEMBL = re.compile(r"ENS[A-Z]*G\d+")


def read_aliases(path: PathLike) -> Aliases:
    """Read one species' gene_info file, such as ``Mus_musculus.gene_info.gz``.

    It is tab-separated, with columns GeneID, Symbol, Synonyms and dbXrefs among others.
    """
    path = as_path(path)
    lines = read_lines(path)
    header = next(lines, "")
    titles = [plain_title(title) for title in header.split("\t")]
    if header.startswith("#Format:"):  # the header until 2016
        titles = list(_NCBI_ORDER)
    if not set(titles).issuperset(_TITLES[:3]):
        raise InputError(
            f"{path.name} is not NCBI's gene_info: it needs tab-separated columns GeneID, Symbol "
            f"and Synonyms. Its first line is: {some(header[:200].strip().split(chr(9)), 8)}"
        )
    columns = [titles.index(title) for title in _TITLES if title in titles]
    gene, symbol, synonym, links, last = *columns[:3], columns[-1], max(columns)
    entrez, symbols, synonyms, ensembl, species = [], [], [], [], set()
    for number, line in enumerate(lines, 2):
        cells = line.split("\t", last + 1)
        if len(cells) <= last or not cells[gene].strip().isdigit():
            if line.strip() and line != header:
                raise InputError(f"{path.name}, line {number} is cut short, or has no GeneID.")
        elif key := cells[gene].strip().lstrip("0"):
            species.add(cells[0])
            entrez.append(key)
            symbols.append(cells[symbol].strip())
            synonyms.append(cells[synonym].strip('-"\r\n '))
            ensembl.append("|".join(_ENSEMBL.findall(cells[links])))
    if not entrez:
        raise InputError(f"{path.name} has a header but no genes.")
    if titles[0] == "taxid" and {"9606", "10090"} <= species:
        raise InputError(f"{path.name} mixes species. Use Mus_musculus.gene_info.gz.")
    return Aliases(entrez, symbols, synonyms, ensembl)
