"""Gene symbols: repeats within one source, and the match between an atlas and a panel."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.errors import some

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class GeneMatch:
    """What became of each of the atlas's genes.

    Attributes
    ----------
    pairs
        The panel's symbol for each matched atlas symbol, in the atlas's order.
    ambiguous
        Atlas symbols that match more than one way once case is ignored. They are left out.
    lost
        Atlas symbols that the panel lacks.
    """

    pairs: dict[str, str]
    ambiguous: Sequence[str]
    lost: Sequence[str]

    def __str__(self) -> str:
        total = len(self.pairs) + len(self.ambiguous) + len(self.lost)
        recased = sum(ours != theirs for ours, theirs in self.pairs.items())
        text = f"{len(self.pairs):,} of the atlas's {total:,} genes are in the panel"
        text += f" ({recased:,} in another letter case)." if recased else "."
        if self.ambiguous:
            text += f" Left out as ambiguous by letter case: {some(self.ambiguous)}."
        return text

    def table(self) -> "pd.DataFrame":
        """Return one row per atlas gene, with columns gene, panel_gene and status."""
        import pandas as pd

        rows = [
            (ours, theirs, "matched" if ours == theirs else "matched in another case")
            for ours, theirs in self.pairs.items()
        ]
        rows += [(gene, "", "ambiguous") for gene in self.ambiguous]
        rows += [(gene, "", "not in the panel") for gene in self.lost]
        return pd.DataFrame(rows, columns=["gene", "panel_gene", "status"])


def match_genes(atlas_genes: Sequence[str], panel_genes: Sequence[str]) -> GeneMatch:
    """Match by symbol: exactly where possible, and otherwise whatever the case."""
    exact = set(atlas_genes).intersection(panel_genes)
    ours = _by_folded_case(gene for gene in atlas_genes if gene not in exact)
    theirs = _by_folded_case(gene for gene in panel_genes if gene not in exact) if ours else {}
    pairs, ambiguous, lost = {}, [], []
    for gene in atlas_genes:
        if gene in exact:
            pairs[gene] = gene
        elif not (candidates := theirs.get(gene.casefold())):
            lost.append(gene)
        elif len(candidates) == len(ours[gene.casefold()]) == 1:
            pairs[gene] = candidates[0]
        else:
            ambiguous.append(gene)
    return GeneMatch(pairs, ambiguous, lost)


def average_repeats(
    values: Floats, genes: Sequence[str]
) -> tuple[Floats, tuple[str, ...], tuple[str, ...]]:
    """Merge the columns of a repeated gene into the mean of what was measured.

    Returns the values (as given, if no gene repeats), their genes, and notes for the user.
    """
    if len(set(genes)) == len(genes):
        return values, tuple(genes), ()
    columns = defaultdict(list)
    for column, gene in enumerate(genes):
        columns[gene].append(column)
    merged = values.take([group[0] for group in columns.values()], axis=1)
    for position, group in enumerate(columns.values()):
        if len(group) > 1:
            repeats = values[:, group]
            with np.errstate(invalid="ignore"):
                merged[:, position] = np.nansum(repeats, axis=1) / (~np.isnan(repeats)).sum(axis=1)
    repeated = [gene for gene, group in columns.items() if len(group) > 1]
    note = f"Repeated genes were averaged ({len(repeated)}): {some(repeated)}."
    return merged, tuple(columns), (note,)


def _by_folded_case(genes: Iterable[str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for gene in genes:
        groups[gene.casefold()].append(gene)
    return groups
