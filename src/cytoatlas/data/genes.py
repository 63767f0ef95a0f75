"""Gene symbols: repeats within one source, and the match between an atlas and a panel."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, Protocol

import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.data.aliases import Aliases, as_id
from cytoatlas.data.pairing import Pairing
from cytoatlas.data.source import Source
from cytoatlas.errors import InputError, some

if TYPE_CHECKING:
    import pandas as pd

_WAYS = {
    "case": "in another letter case",
    "id": "renamed, by id",
    "alias": "renamed, by alias",
    "date": "that a spreadsheet made a date",
    "R": "as R rewrites names",
}


class HasGenes(Protocol):
    """An atlas, a panel or cells."""

    @property
    def genes(self) -> Sequence[str]:
        """Unique names."""

    @property
    def source(self) -> Source:
        """Its origin, with the genes' ids."""


@dataclass(frozen=True)
class GeneMatch:
    """What became of each of the atlas's genes.

    Attributes
    ----------
    pairs
        The panel's name for each matched atlas symbol, in the atlas's order.
    ambiguous
        Atlas symbols that match more than one way. They are left out.
    lost
        Atlas symbols that the panel lacks.
    renamed
        What joined the pairs that differ by more than case: "id", "alias", "date" or "R".
    notes
        Doubts about the species, in sentences for the user.
    """

    pairs: dict[str, str]
    ambiguous: Sequence[str]
    lost: Sequence[str]
    renamed: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = field(default_factory=list)

    def __str__(self) -> str:
        total = len(self.pairs) + len(self.ambiguous) + len(self.lost)
        counts = Counter(map(self._joined_by, self.pairs))
        ways = "; ".join(f"{counts[way]:,} {text}" for way, text in _WAYS.items() if counts[way])
        text = f"{len(self.pairs):,} of the atlas's {total:,} genes are in the panel"
        text += f" ({ways})." if ways else "."
        if self.ambiguous:
            text += f" Left out as ambiguous: {some(self.ambiguous)}."
        return " ".join([text, *self.notes])

    def table(self) -> "pd.DataFrame":
        """Return one row per atlas gene, with columns gene, panel_gene, status and by.

        The status is matched, renamed, ambiguous or lost.
        """
        import pandas as pd

        rows = [
            (ours, theirs, "renamed" if ours in self.renamed else "matched", self._joined_by(ours))
            for ours, theirs in self.pairs.items()
        ]
        rows += [(gene, "", "ambiguous", "") for gene in self.ambiguous]
        rows += [(gene, "", "lost", "") for gene in self.lost]
        return pd.DataFrame(rows, columns=["gene", "panel_gene", "status", "by"])

    def _joined_by(self, gene: str) -> str:
        return self.renamed.get(gene) or ("symbol" if self.pairs[gene] == gene else "case")


def match_genes(atlas_genes: Sequence[str], panel_genes: Sequence[str]) -> GeneMatch:
    """Match by symbol: exactly where possible, and otherwise whatever the case."""
    pairing = Pairing(atlas_genes, panel_genes)
    pairing.by_symbol()
    pairing.by_date()
    return _result(pairing, atlas_genes, [])


def match_sources(atlas: HasGenes, other: HasGenes) -> GeneMatch:
    """Match an atlas with a panel or cells by id, then symbol, then alias, and never by a guess."""
    aliases: Aliases | None = getattr(atlas, "aliases", None)
    pairing = Pairing(
        atlas.genes, other.genes, atlas.source.gene_ids, other.source.gene_ids, aliases
    ).in_all_steps()
    if not pairing.pairs:
        _refuse_foreign_ids(other, aliases)
    return _result(pairing, atlas.genes, _species_notes(atlas, other))


def average_repeats(
    values: Floats, genes: Sequence[str]
) -> tuple[Floats, tuple[str, ...], tuple[str, ...]]:
    """Merge the columns of a repeated gene into the mean of what was measured.

    Returns the values (as given, if no gene repeats), their genes, and notes for the user.
    """
    if len(set(genes)) == len(genes):
        return values, tuple(genes), ()
    columns = positions_by_name(genes)
    merged = values.take([group[0] for group in columns.values()], axis=1)
    for position, group in enumerate(columns.values()):
        if len(group) > 1:
            repeats = values[:, group]
            with np.errstate(invalid="ignore"):
                merged[:, position] = np.nansum(repeats, axis=1) / (~np.isnan(repeats)).sum(axis=1)
    repeated = [gene for gene, group in columns.items() if len(group) > 1]
    note = f"Repeated genes were averaged ({len(repeated)}): {some(repeated)}."
    return merged, tuple(columns), (note,)


def repeat_agreement(values: Floats, symbols: Sequence[str]) -> dict[str, float]:
    """Return the mean Pearson r between the columns of each repeated gene.

    Each pair of columns counts over the rows measured in both. A gene whose columns share
    fewer than three rows, or are constant there, is left out.
    """
    agreement = {}
    for gene, group in positions_by_name(symbols).items():
        if len(group) > 1:
            repeats = np.array(values[:, group].T, np.float64, order="C")
            found = [r for pair in combinations(repeats, 2) if (r := _pearson(*pair)) is not None]
            if found:
                agreement[gene] = float(np.mean(found))
    return agreement


def positions_by_name(names: Iterable[str]) -> dict[str, list[int]]:
    """Return where each name occurs, in order of first use."""
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name].append(position)
    return positions


def _pearson(first: Floats, second: Floats) -> float | None:
    both = np.isfinite(first) & np.isfinite(second)
    first, second = first[both], second[both]
    if len(first) < 3 or not np.ptp(first) or not np.ptp(second):
        return None
    return float(np.corrcoef(first, second)[0, 1])


def _result(pairing: Pairing, genes: Sequence[str], notes: list[str]) -> GeneMatch:
    pairs = {gene: pairing.pairs[gene] for gene in genes if gene in pairing.pairs}
    ambiguous = [gene for gene in pairing.ours if gene in pairing.doubtful]
    lost = [gene for gene in pairing.ours if gene not in pairing.doubtful]
    return GeneMatch(pairs, ambiguous, lost, pairing.renamed, notes)


def _species_notes(atlas: HasGenes, other: HasGenes) -> list[str]:
    label = other.source.label
    if _has_human_ids(other) and not _has_human_ids(atlas):
        return [f"The gene ids of {label} are human (ENSG), so only like-named genes matched."]
    is_mouse = any(key.startswith("ENSMUSG") for key in _some_ids(other))
    if _is_upper_case(other) and not _is_upper_case(atlas) and not is_mouse:
        return [f"The symbols of {label} are in upper case, so they may be human."]
    return []


def _refuse_foreign_ids(other: HasGenes, aliases: Aliases | None) -> None:
    """Say why nothing matched, if the genes are named by ids."""
    names = _sample(other.genes)
    ids = [key for name in names if (key := as_id(name))]
    if 2 * len(ids) <= len(names):
        return
    start = f"The genes of {other.source.label} are named by"
    if _has_human_ids(other):
        raise InputError(
            f"{start} human Ensembl ids ({some(names, 2)}), which the atlas does not have. "
            "Convert them to the symbols or ids of their mouse orthologs."
        )
    if aliases is not None and not _mostly([bool(aliases.with_id(key)) for key in ids]):
        raise InputError(
            f"{start} ids ({some(names, 2)}) that the table of aliases does not know. They may be "
            "human, or row numbers. Name the genes by mouse symbols or ids."
        )
    if aliases is None:
        raise InputError(
            f"{start} ids ({some(names, 2)}), and the atlas has none of them. Name the genes by "
            "symbol, or give the atlas ids or aliases (NCBI's gene_info). Human ids never match."
        )


def _has_human_ids(named: HasGenes) -> bool:
    return _mostly([key.startswith("ENSG") for key in _some_ids(named) if key.startswith("ENS")])


def _is_upper_case(named: HasGenes) -> bool:
    return _mostly([name.isupper() and not as_id(name) for name in _sample(named.genes)])


def _some_ids(named: HasGenes) -> list[str]:
    ids = named.source.gene_ids
    keys = (key for name in _sample(named.genes) for key in (as_id(name), *ids.get(name, ())))
    return [key for key in keys if key]


def _sample(names: Sequence[str]) -> Sequence[str]:
    return names[:: len(names) // 100 + 1]


def _mostly(answers: Collection[bool]) -> bool:
    return 2 * sum(answers) > len(answers)
