"""Say which gene each file of a folder holds."""

import re
from collections.abc import Sequence
from pathlib import Path

from cytoatlas.errors import InputError, some
from cytoatlas.io.allen_files import OTHER_MEASURES
from cytoatlas.io.genes import SYMBOL_TITLES, GeneList
from cytoatlas.io.tables import find_columns, read_rows
from cytoatlas.io.volumes import stem

_NOT_A_GENE = re.compile(
    r"energy|expression|genes?|grid|ish|coronal|sagittal|adult|mouse|allen|copy|p56|\d+um"
    r"|(rep|exp|experiment|vol|volume)?\d*",
    re.IGNORECASE,
)
_FILE_TITLES = (
    *("file", "filename", "path", "experimentid", "experiment", "sectiondatasetid"),
    *("datasetid", "imageseries"),
)


def genes_in_names(paths: Sequence[Path]) -> list[str | None]:
    """Take each name's first word that can be a gene, as in ``Gad1_coronal_479.zip``."""
    words = [[word for word in _words(path) if not _NOT_A_GENE.fullmatch(word)] for path in paths]
    # A word that starts all names is a prefix, and not a gene, if what follows tells them apart.
    while min(map(len, words)) > 1 and len({w[0] for w in words}) == 1 < len(
        set(map(tuple, words))
    ):
        words = [some_words[1:] for some_words in words]
    return [some_words[0] if some_words else None for some_words in words]


def require_energy(paths: Sequence[Path]) -> None:
    """Refuse Allen's other measures, which only their names tell from energy once unpacked."""
    for path in paths:
        measure = stem(path).rpartition("_")[2].lower()
        if measure in OTHER_MEASURES and path.suffix.lower() in (".mhd", ".raw"):
            raise InputError(f"{path.name} holds {measure}, but the model needs Allen's energy.")


def name_volumes(
    paths: Sequence[Path], listed: GeneList | None, table: Path | None, *, in_order: bool
) -> tuple[dict[Path, str], tuple[str, ...]]:
    """Return the files to read with their genes, and notes for the user.

    Parameters
    ----------
    in_order
        Whether the user gave the files' order. A folder has none, so names count first there.
    """
    named = dict(zip(paths, genes_in_names(paths), strict=True))
    if listed is None:
        if nameless := [path.name for path, gene in named.items() if gene is None]:
            raise InputError(
                f"No gene can be told from the names {some(nameless, 3)}. Start each name with "
                "its gene, or give a gene table with a column file or experiment_id."
            )
        genes = {path: str(gene) for path, gene in named.items()}
        return genes, (
            f"Genes were named after the files: {some(dict.fromkeys(genes.values()), 3)}",
        )
    keyed = {} if table is None else _by_key(paths, table)
    if not keyed and not (in_order and len(paths) == len(listed.symbols)):
        spelled = {symbol.casefold(): symbol for symbol in listed.symbols}
        folded = {path: (gene or "").casefold() for path, gene in named.items()}
        keyed = {path: spelled[gene] for path, gene in folded.items() if gene in spelled}
    if keyed:
        found, notes = set(keyed.values()), []
        if skipped := [path.name for path in paths if path not in keyed]:
            notes.append(
                f"Files not in the gene list were left out ({len(skipped)}): {some(skipped)}."
            )
        if absent := [gene for gene in dict.fromkeys(listed.symbols) if gene not in found]:
            notes.append(f"Listed genes with no file ({len(absent):,}): {some(absent)}.")
        return keyed, tuple(notes)
    if len(paths) != len(listed.symbols):
        raise InputError(
            f"The gene list has {len(listed.symbols):,} genes, but there are {len(paths):,} files, "
            f"whose names hold none of them ({some((path.name for path in paths), 3)})."
        )
    genes = dict(zip(paths, listed.symbols, strict=True))
    pairs = some((f"{path.name} is {gene}" for path, gene in genes.items()), 3)
    return genes, () if in_order else (f"Genes were paired with the files in order: {pairs}",)


def _name(path: Path) -> str:
    return path.parent.name if stem(path) == "energy" else stem(path)


def _words(path: Path) -> list[str]:
    return re.split(r"[_\s()]+", _name(path))


def _by_key(paths: Sequence[Path], table: Path) -> dict[Path, str]:
    """Pair by the table's column of file names or of Allen's experiment ids, if it has one."""
    titles = {"symbol": SYMBOL_TITLES, "key": _FILE_TITLES}
    if (found := find_columns(list(read_rows(table)), titles, list(titles))) is None:
        return {}
    columns, body = found
    genes = {
        _name(Path(row.text(columns["key"]))): row.text(columns["symbol"])
        for row in body
        if row.text(columns["symbol"])
    }
    keys = {path: [_name(path), *filter(str.isdigit, _words(path))] for path in paths}
    known = {path: [genes[key] for key in keys[path] if key in genes] for path in paths}
    return {path: symbols[0] for path, symbols in known.items() if symbols}
