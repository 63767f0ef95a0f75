"""Make a panel from groups of cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cytoatlas.data.cells import SUMMED_REPEATS, Cells
from cytoatlas.data.groups import Groups, coarser_levels, find_column, groups_of
from cytoatlas.data.panel import MAX_TYPES, Panel
from cytoatlas.data.scale import Scale
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.headers import counts_cells
from cytoatlas.io.numbers import MAX_VALUES


def panel_of_cells(
    cells: Cells, groupby: str | None, levels: Sequence[str] | None, scale: Scale, runner: Runner
) -> Panel:
    """Average each group's counts, and turn the means into log2(1 + CPM)."""
    label = cells.source.label
    groups = groups_of(find_column(cells.annotations, groupby, label))
    count, most = len(groups.names), min(MAX_TYPES, MAX_VALUES // len(cells.stored_genes))
    if not 0 < count <= most:
        raise InputError(
            f"{label}: {groupby!r} makes {count:,} groups, and a panel needs 1 to {most:,}."
        )
    taxonomy = coarser_levels(cells.annotations, groups, levels, label)
    read = [note for note in cells.source.notes if not note.startswith(SUMMED_REPEATS)]
    notes = []
    if ungrouped := len(cells) - sum(groups.sizes):
        notes.append(f"Cells with no {groupby} were left out ({ungrouped:,}).")

    from cytoatlas.io.group_means import group_means

    if max(groups.sizes) == 1 and not cells.seemed_whole:
        # Each "cell" is a type's mean already, so the rules for a table of means apply.
        means = group_means(replace(cells, log_base=None), groups, runner)
        read[:1] = [f"Each {groupby} has one profile, which was taken as its mean."]
        sizes = _stated_sizes(cells, groups)
        panel = Panel.from_means(means, groups.names, cells.stored_genes, scale, _bare(cells))
    else:
        means, sizes = group_means(cells, groups, runner), groups.sizes
        panel = Panel.from_means(means, groups.names, cells.stored_genes, "counts", _bare(cells))
        averaged = f"Averaged {sum(sizes):,} cells by {groupby}, and converted to log2(1 + CPM)."
        source = replace(panel.source, notes=(averaged, *panel.source.notes[1:]))
        panel = replace(panel, source=source)
    source = replace(panel.source, notes=(*read, *panel.source.notes, *notes))
    return replace(panel, source=source, taxonomy=taxonomy).with_cell_counts(sizes)


def _bare(cells: Cells) -> Source:
    return replace(cells.source, notes=())


def _stated_sizes(cells: Cells, groups: Groups) -> list[int]:
    """Return the cells behind each mean, if a column such as NCells has them."""
    for title, column in cells.annotations.items():
        if counts_cells(str(title)) and column.dtype.kind in "fiu":
            rows = np.argsort(groups.codes)[-len(groups.names) :]
            if column.notna().all():
                return [int(size) for size in column.to_numpy()[rows]]
    return []
