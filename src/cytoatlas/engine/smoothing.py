"""Kernels that treat a block of genes over all voxels: roots, gaps, and smoothing.

A block is (voxels, `GENES`) in float32, which stays in the cache and fills whole vectors.
"""

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.jit import inlined, kernel

GENES = 32
_ONE, _ZERO = np.float32(1), np.float32(0)


@kernel
def load_block(
    expression: Floats, first: int, block: Floats, measured: Ints, extremes: Floats
) -> None:
    """Copy genes from column `first`, with a bit for each measured value, and their range."""
    width = min(GENES, expression.shape[1] - first)
    lowest, highest = np.full(GENES, np.float32(np.inf)), np.full(GENES, np.float32(-np.inf))
    for voxel in range(len(block)):
        for gene in range(width):
            block[voxel, gene] = expression[voxel, np.uint64(first + gene)]
        for gene in range(width, GENES):
            block[voxel, gene] = 0
    for voxel in range(len(block)):
        bits = np.uint32(0)
        for gene in range(GENES):
            value = block[voxel, gene]
            bits |= np.uint32(value == value) << np.uint32(gene)
            lowest[gene] = value if value < lowest[gene] else lowest[gene]
            highest[gene] = value if value > highest[gene] else highest[gene]
        measured[voxel] = bits
    for gene in range(GENES):
        extremes[0, gene], extremes[1, gene] = lowest[gene], highest[gene]


@kernel
def take_roots(block: Floats, shifts: Floats, means: Floats) -> None:
    """Shift each gene, take cube roots (0 if negative), and find the genes' means."""
    sums, counts = np.zeros(GENES), np.zeros(GENES)
    for voxel in range(len(block)):
        for gene in range(GENES):
            block[voxel, gene] = _cube_root(block[voxel, gene] + shifts[gene])
        for gene in range(GENES):
            root = block[voxel, gene]
            sums[gene] += root if root == root else _ZERO
            counts[gene] += _ONE if root == root else _ZERO
    for gene in range(GENES):
        means[gene] = sums[gene] / max(counts[gene], 1)


@inlined
def _cube_root(value: np.float32) -> np.float32:
    """Newton's method for the inverse root, from a guess in the exponent. libm is not a vector."""
    third = np.float32(1 / 3)
    bits = np.int32(np.float32(np.float32(value).view(np.int32)) * third)
    inverse = np.int32(0x54A2FA8C - bits).view(np.float32)
    for _ in range(3):
        inverse += inverse * third * (_ONE - (value * inverse) * (inverse * inverse))
    return _ZERO if value < np.float32(1e-36) else value * inverse * inverse


@kernel
def fill_gaps(block: Floats, measured: Ints, lines: Ints, sections: Ints, means: Floats) -> None:
    """Interpolate gaps along AP. A line with no value gets the gene's mean.

    `lines` is (2, voxels): the next voxel in front and behind, or the voxel itself at an end.
    """
    for voxel in range(len(block)):
        if measured[voxel] == 0xFFFFFFFF:
            continue
        front = lines[0, voxel]
        for gene in range(GENES):
            if not np.isnan(block[voxel, gene]):
                continue
            if front != voxel and not measured[front] >> gene & 1:
                other = lines[0, front]  # within a gap: go on along its line, and search no more
            else:
                other = voxel
                while not measured[other] >> gene & 1 and lines[1, other] != other:
                    other = lines[1, other]
            start, end = block[front, gene], block[other, gene]
            if np.isnan(start) or np.isnan(end):
                start = end = start if start == start else end if end == end else means[gene]
            span = sections[other] - sections[front]
            slope = (end - start) / span if span else 0.0
            block[voxel, gene] = start + slope * (sections[voxel] - sections[front])


@kernel
def average_neighbours(block: Floats, pairs: Ints, weights: Floats, averaged: Floats) -> None:
    """Mix each voxel with two others, given as (2, voxels) with their weights."""
    for voxel in range(len(block)):
        one, other = pairs[0, voxel], pairs[1, voxel]
        near, far = weights[0, voxel], weights[1, voxel]
        for gene in range(GENES):
            own = block[voxel, gene]
            averaged[voxel, gene] = (
                own + near * (block[one, gene] - own) + far * (block[other, gene] - own)
            )


@kernel
def store_above(block: Floats, floors: Floats, target: Floats, first: int) -> None:
    """Write what lies above each gene's floor to the columns from `first`."""
    for voxel in range(len(block)):
        for gene in range(min(GENES, target.shape[1] - first)):
            target[voxel, np.uint64(first + gene)] = max(block[voxel, gene] - floors[gene], _ZERO)
