"""The mean counts of groups of cells, in one pass that holds a few blocks at a time."""

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.data.cells import Cells
from cytoatlas.data.groups import Groups
from cytoatlas.engine.jit import kernel
from cytoatlas.engine.runner import Progress, Runner

_MOST_READERS = 6  # more would only wait for the one thread that adds up, and hold memory


def group_means(cells: Cells, groups: Groups, runner: Runner) -> Floats:
    """Return (groups, stored genes). Threads read ahead, and blocks are added in their order."""
    spans, stage = cells.matrix.spans(), f"Averaging {cells.source.label}"
    readers = runner.part(Progress(stage, 0, len(spans)), len(spans))
    readers.threads = min(runner.threads, _MOST_READERS)
    sums = np.zeros((len(groups.names), len(cells.stored_genes)))
    for span, block in zip(spans, readers.map(stage, cells.stored_block, spans), strict=True):
        parts = block.data, block.indices.astype(np.int32, copy=False).view(np.uint32)
        starts = block.indptr.astype(np.uint64)
        if cells.matrix.by_gene:
            _add_genes(*parts, starts, groups.codes, span.start, sums)
        else:
            codes = groups.codes[span]
            _add_cells(*parts, starts, codes, codes.argsort(kind="stable"), sums)
    sums /= np.array(groups.sizes)[:, None]
    return sums


@kernel
def _add_cells(
    values: Floats, genes: Ints, starts: Ints, codes: Ints, order: Ints, sums: Floats
) -> None:
    for cell in order:  # by group, so that its sums stay in the cache
        if codes[cell] >= 0:
            row = sums[codes[cell]]
            for entry in range(starts[cell], starts[cell + 1]):
                row[genes[entry]] += values[entry]


@kernel
def _add_genes(
    values: Floats, cells: Ints, starts: Ints, codes: Ints, first_gene: int, sums: Floats
) -> None:
    for gene in range(len(starts) - 1):
        column = np.zeros(len(sums) + 1)  # the last is for cells with no group
        for entry in range(starts[gene], starts[gene + 1]):
            column[codes[cells[entry]]] += values[entry]
        for group in range(len(sums)):
            sums[group, first_gene + gene] = column[group]
