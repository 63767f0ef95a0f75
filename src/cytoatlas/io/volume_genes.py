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
# A hyphen or a point parts words only beside these, since Nkx2-1 is a gene.
_BESIDE = r"\d{3,}|energy|expression|coronal|sagittal|grid"
_BREAK = re.compile(rf"[_\s()]+|[-.](?=(?:{_BESIDE})(?![^\W_]))|^({_BESIDE})[-.]", re.IGNORECASE)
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
    keyed = {} if table is None else _by_key(paths, table, any_column=False)
    spelled = {symbol.casefold(): symbol for symbol in listed.symbols}
    if not keyed and not (in_order and len(paths) == len(listed.symbols)):
        for path, gene in named.items():
            readings = _name(path).partition("_")[0].casefold(), (gene or "").casefold()
            if known := [spelled[reading] for reading in readings if reading in spelled]:
                keyed[path] = known[0]
    if not keyed and not in_order and table is not None:
        keyed = _by_key(paths, table, any_column=True)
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
    for path, gene in () if in_order else genes.items():
        held = {spelled.get(word) for word in re.split(r"[\W_]+", _name(path).casefold())}
        if gene not in held and (other := min(filter(None, held), default=None)):
            raise InputError(
                f"{path.name} seems to hold {other}, but by the list's order it is {gene}. Start "
                "each name with its gene and _, or give the gene table a column file."
            )
    pairs = some((f"{path.name} is {gene}" for path, gene in genes.items()), 3)
    return genes, () if in_order else (f"Genes were paired with the files in order: {pairs}",)


def _name(path: Path) -> str:
    return path.parent.name if stem(path) == "energy" else stem(path)


def _words(path: Path) -> list[str]:
    return list(filter(None, _BREAK.split(_name(path))))


def _by_key(paths: Sequence[Path], table: Path, *, any_column: bool) -> dict[Path, str]:
    """Pair by the table's column of file names or of Allen's experiment ids, if it has one.

    With `any_column`, one of any title will do if it names all the files, or only files.
    """
    titles = {"symbol": SYMBOL_TITLES, "key": _FILE_TITLES}
    if (found := find_columns(list(read_rows(table)), titles, ["symbol"])) is None:
        return {}
    columns, rows = found
    rows = [row for row in rows if row.text(columns["symbol"])]
    keys = {path: [_name(path), *filter(str.isdigit, _words(path))] for path in paths}

    def by(column: int) -> dict[Path, str]:
        genes = {_name(Path(row.text(column))): row.text(columns["symbol"]) for row in rows}
        known = {path: [genes[key] for key in keys[path] if key in genes] for path in paths}
        is_key = "key" in columns or len(genes) == len(rows)
        return {path: symbols[0] for path, symbols in known.items() if symbols and is_key}

    if "key" in columns:
        return by(columns["key"])
    width = max((row.used for row in rows), default=0) * any_column
    pairings = (by(column) for column in range(width) if column != columns["symbol"])
    whole = [pairs for pairs in pairings if len(pairs) >= min(len(paths), len(rows))]
    return next((pairs for pairs in whole if len(set(pairs.values())) > 1), {})
