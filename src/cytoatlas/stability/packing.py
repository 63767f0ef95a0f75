"""Tallies as plain arrays, for a study, a checkpoint or the way back from a worker."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from cytoatlas.arrays import read_only

# Arrays, but for those by voxel and type, which are sparse.
Tallies = dict[str, Any]

_PARTS = (".values", ".voxels", ".starts", ".shape")


def pack(tallies: Tallies) -> dict[str, NDArray[Any]]:
    """Take each sparse tally apart."""
    arrays: dict[str, NDArray[Any]] = {}
    for name, sums in tallies.items():
        if isinstance(sums, csc_array):
            parts = sums.data, sums.indices, sums.indptr, np.array(sums.shape)
            arrays |= {name + ending: part for ending, part in zip(_PARTS, parts, strict=True)}
        else:
            arrays[name] = sums
    return arrays


def unpack(arrays: Mapping[str, NDArray[Any]]) -> Tallies:
    """Undo `pack`. The arrays are checked, and cannot be changed."""
    tallies: Tallies = {}
    for key in arrays:
        if "." not in key:
            tallies[key] = read_only(arrays[key])
        elif (name := key.removesuffix(_PARTS[0])) != key:
            values, voxels, starts, shape = (arrays[name + ending] for ending in _PARTS)
            tallies[name] = csc_array((values, voxels, starts), shape=tuple(shape))
            tallies[name].check_format()
    return tallies
