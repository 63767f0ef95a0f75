"""A panel's coarser levels, such as class and subclass, as groups of its types."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import read_only
from cytoatlas.data.panel import Panel
from cytoatlas.errors import InputError, check_choice


def groups_at(panel: Panel, level: str) -> tuple[tuple[str, ...], csr_array]:
    """Return a level's groups, and the (types, groups) matrix that sums types into them."""
    if not panel.taxonomy:
        raise InputError(f"{panel.source.label} has no taxonomy. Read it with taxonomy=.")
    check_choice("The level", level, panel.taxonomy)
    names = {name: i for i, name in enumerate(dict.fromkeys(panel.taxonomy[level]))}
    places = np.arange(len(panel.types)), np.array([names[n] for n in panel.taxonomy[level]])
    return tuple(names), csr_array((np.ones(len(panel.types), np.float32), places))


def panel_at(panel: Panel, level: str) -> Panel:
    """Return the panel of a level's groups, each the mean of its types."""
    names, members = groups_at(panel, level)
    profiles = members.T @ panel.profiles / members.sum(axis=0)[:, None]
    cells = (members.T @ np.array(panel.cell_counts)).round() if panel.cell_counts else ()
    return replace(
        panel,
        profiles=read_only(profiles),
        types=names,
        origins={},
        cell_counts=tuple(map(int, cells)),
        taxonomy={},
    )
