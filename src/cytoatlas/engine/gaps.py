"""Find a chunk's missing values, and list them in the form that the solver takes.

Gaps mostly come as whole sections, so a gene is missing for a long run of voxels. Such a
gene leaves the Gram matrix once and returns once. Other gaps are listed voxel by voxel.
"""

from typing import NamedTuple

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.engine.jit import as_input, kernel

LEAVES, SKIPPED, RETURNS = -1, 0, 1


class Gaps(NamedTuple):
    """Events in voxel order: those of voxel v are ``starts[v]:starts[v + 1]``."""

    starts: Ints
    genes: Ints
    kinds: Ints
    missing_counts: Ints

    @classmethod
    def none(cls, n_voxels: int) -> "Gaps":
        """Describe a chunk in which everything was measured."""
        zeros = np.zeros(n_voxels + 1, np.int64)
        return cls(zeros, np.empty(0, np.int32), np.empty(0, np.int8), zeros[1:])

    def subset(self, positions: Ints, n_genes: int) -> "Gaps":
        """Keep the genes at these positions, and number them anew."""
        if not self.genes.size:
            return self
        renumbered = np.full(n_genes, -1, np.int32)
        renumbered[positions] = np.arange(len(positions))
        starts, genes, kinds, counts = kept = Gaps(*map(np.empty_like, self))
        _keep_events(tuple(self), renumbered, tuple(kept))
        return Gaps(starts, genes[: starts[-1]], kinds[: starts[-1]], counts)


def long_run(n_types: int) -> int:
    """Return for how many voxels a gene must be missing to leave the Gram matrix."""
    # Leaving and returning cost 2 T^2; skipping costs about 8 T in each voxel.
    return max(4, n_types // 4)


def split_gaps(expression: Floats, columns: Ints, n_types: int) -> tuple[Floats, Gaps]:
    """Return a copy of the given columns with 0 for NaN, and where the NaNs were."""
    n_voxels, n_genes = len(expression), len(columns)
    filled = np.empty((n_voxels, n_genes), expression.dtype)
    missing = np.zeros((n_voxels, -(-n_genes // 8) * 8), np.bool_)  # whole 64-bit words
    counts = np.empty(n_voxels, np.int64)
    _fill(as_input(expression), columns.astype(np.uint64), filled, missing, counts)

    most_events = int(counts.sum())
    starts = np.zeros(n_voxels + 1, np.int64)
    genes, kinds = np.empty(most_events, np.int32), np.empty(most_events, np.int8)
    out = np.zeros(missing.shape[1], np.bool_)
    words = missing.view(np.uint64), out.view(np.uint64)
    _list_events(missing, out, *words, long_run(n_types), starts, genes, kinds)
    return filled, Gaps(starts, genes[: starts[-1]], kinds[: starts[-1]], counts)


@kernel
def _fill(expression: Floats, columns: Ints, filled: Floats, missing: Bools, counts: Ints) -> None:
    for voxel in range(filled.shape[0]):
        if columns.size == expression.shape[1]:
            for gene in range(columns.size):
                filled[voxel, gene] = expression[voxel, gene]
        else:
            for gene in range(columns.size):
                filled[voxel, gene] = expression[voxel, columns[gene]]
        count = 0
        for gene in range(columns.size):
            gap = np.isnan(filled[voxel, gene])
            filled[voxel, gene] = 0 if gap else filled[voxel, gene]
            missing[voxel, gene] = gap
            count += gap
        counts[voxel] = count


@kernel
def _list_events(
    missing: Bools,
    out: Bools,
    missing_words: Ints,
    out_words: Ints,
    enough: int,
    starts: Ints,
    genes: Ints,
    kinds: Ints,
) -> None:
    """List each difference between a voxel's gaps and the genes that are `out` so far."""
    n_voxels = missing.shape[0]
    n_events = 0
    for voxel in range(n_voxels):
        for word in range(out_words.size):
            if missing_words[voxel, word] == out_words[word]:
                continue
            for gene in range(8 * word, 8 * word + 8):
                if missing[voxel, gene] == out[gene]:
                    continue
                run = 0
                while run < enough and voxel + run < n_voxels and missing[voxel + run, gene]:
                    run += 1
                kind = RETURNS if run == 0 else LEAVES if run == enough else SKIPPED
                out[gene] = kind == LEAVES
                genes[n_events], kinds[n_events] = gene, kind
                n_events += 1
        starts[voxel + 1] = n_events


@kernel
def _keep_events(gaps: tuple[Ints, ...], renumbered: Ints, kept: tuple[Ints, ...]) -> None:
    starts, genes, kinds, _ = gaps
    kept_starts, kept_genes, kept_kinds, kept_counts = kept
    n_events = n_out = kept_starts[0] = 0
    for voxel in range(kept_counts.size):
        for event in range(starts[voxel], starts[voxel + 1]):
            gene = renumbered[genes[event]]
            kept_genes[n_events], kept_kinds[n_events] = gene, kinds[event]
            n_events += gene >= 0
        n_skipped = 0
        for event in range(kept_starts[voxel], n_events):
            n_out -= kept_kinds[event]
            n_skipped += kept_kinds[event] == SKIPPED
        kept_starts[voxel + 1], kept_counts[voxel] = n_events, n_out + n_skipped
