"""The search's inner loops, over 16 cells at a time. Scores are int32, so ties are exact.

Eight genes of a voxel are one byte. A table holds the summed weights for each value of that byte,
so one lookup does the work of 8 x 16 multiplications.
"""

import numpy as np
from numpy.typing import NDArray

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.jit import inlined, kernel
from cytoatlas.mapping.vectors import WIDTH, add_looked_up, reaching, trailing_zeros

LOWEST = np.iinfo(np.int32).min


@kernel
def add_weights(
    codes: NDArray[np.uint8], weights: Ints, starts: Ints, start_of: Ints, table: Ints, out: Ints
) -> None:
    """Set ``out[row]`` to ``starts[start_of[row]]`` plus the weights of the row's set bits.

    Parameters
    ----------
    codes, weights
        (passes, rows, n bytes) and (8 * passes * n, WIDTH).
    table
        Scratch of (256 * n, WIDTH).
    """
    n_passes, n_rows, count = codes.shape
    for turn in range(n_passes):
        for byte in range(count):
            for cell in range(WIDTH):
                table[256 * byte, cell] = 0
            for code in range(1, 256):
                gene = 8 * (turn * count + byte) + trailing_zeros(code)
                rest = 256 * byte + (code & (code - 1))
                for cell in range(WIDTH):
                    table[256 * byte + code, cell] = table[rest, cell] + weights[gene, cell]
        for row in range(n_rows):
            at = (turn * n_rows + row) * count
            if turn:
                add_looked_up(out, row, out, row, table, codes, at, count, 256)
            else:
                add_looked_up(out, row, starts, start_of[row], table, codes, at, count, 256)


@kernel
def follow_changes(changes: Ints, ends: Ints, weights: Ints, first: Ints, out: Ints) -> None:
    """Set each row of `out` to the one before, or `first`, plus the rows of `weights` it lists."""
    add_looked_up(out, 0, first, 0, weights, changes, 0, ends[0], 0)
    for row in range(1, len(ends)):
        start = ends[row - 1]
        add_looked_up(out, row, out, row - 1, weights, changes, start, ends[row] - start, 0)


@kernel
def keep_highest(scores: Ints, floors: Ints, top: Ints) -> None:
    """Fill `top` (WIDTH, k) with each cell's k highest scores, falling. `floors` is scratch."""
    last = top.shape[1] - 1
    for cell in range(WIDTH):
        floors[cell] = LOWEST
        for place in range(last + 1):
            top[cell, place] = LOWEST
    for voxel in range(len(scores)):
        cells = reaching(scores, voxel, floors)
        while cells:
            cell = trailing_zeros(cells)
            cells &= cells - 1
            score, place = scores[voxel, cell], last
            while place and top[cell, place - 1] < score:
                top[cell, place] = top[cell, place - 1]
                place -= 1
            top[cell, place] = score
            floors[cell] = top[cell, last] + 1


@kernel
def locate(
    scores: Ints, floors: Ints, places: Floats, members: Ints, best: Ints, spreads: Floats
) -> None:
    """Find each cell's best voxel, and the RMS distance from it of those that reach its floor.

    `members` is scratch of (WIDTH, voxels + 1), whose rows start with their length.
    """
    for cell in range(WIDTH):
        members[cell, 0] = 0
    for voxel in range(len(scores)):
        cells = reaching(scores, voxel, floors)
        while cells:
            found = trailing_zeros(cells)
            cells &= cells - 1
            members[found, 0] += 1
            members[found, members[found, 0]] = voxel
    for cell in range(WIDTH):
        count = members[cell, 0]
        if count > 0:
            centre = _middle_of_best(scores, cell, places, members)
            best[cell] = centre
            x, y, z, total = places[centre, 0], places[centre, 1], places[centre, 2], 0.0
            for member in range(1, count + 1):
                total += _squared_distance(places, members[cell, member], x, y, z)
            spreads[cell] = np.sqrt(total / count)


@inlined
def _middle_of_best(scores: Ints, cell: int, places: Floats, members: Ints) -> int:
    """Of the voxels that tie for the highest score, return the nearest to their centroid."""
    highest = LOWEST
    for member in range(1, members[cell, 0] + 1):
        highest = max(highest, scores[members[cell, member], cell])
    ties, x, y, z = 0, 0.0, 0.0, 0.0
    for member in range(1, members[cell, 0] + 1):
        voxel = members[cell, member]
        if scores[voxel, cell] == highest:
            ties += 1
            x += places[voxel, 0]
            y += places[voxel, 1]
            z += places[voxel, 2]
    nearest, least = 0, np.inf
    for member in range(1, members[cell, 0] + 1):
        voxel = members[cell, member]
        distance = _squared_distance(places, voxel, x / ties, y / ties, z / ties)
        if scores[voxel, cell] == highest and distance < least:
            nearest, least = voxel, distance
    return nearest


@inlined
def _squared_distance(places: Floats, voxel: int, x: float, y: float, z: float) -> float:
    dx, dy, dz = places[voxel, 0] - x, places[voxel, 1] - y, places[voxel, 2] - z
    return dx * dx + dy * dy + dz * dz  # type: ignore[no-any-return]


@kernel
def count_reaching(scores: Ints, floors: Ints, marks: Ints, counts: Ints) -> None:
    """Count the voxels in which each cell reaches its floor. `marks` is scratch of (voxels,)."""
    for voxel in range(len(scores)):
        marks[voxel] = reaching(scores, voxel, floors)
    for cell in range(WIDTH):
        count = np.int32(0)
        for voxel in range(len(marks)):
            count = np.int32(count + ((marks[voxel] >> cell) & 1))
        counts[cell] = count


@kernel
def count_roots(values: Floats, start: Floats, per_unit: Floats, counts: Ints) -> None:
    """Add the signed square roots of (voxels, genes) to each gene's histogram."""
    last = counts.shape[1] - 1
    for voxel in range(len(values)):
        for gene in range(values.shape[1]):
            value = values[voxel, gene]
            if value == value:
                root = np.copysign(np.sqrt(abs(value)), value)
                counts[gene, max(min(int((root - start[gene]) * per_unit[gene]), last), 0)] += 1
