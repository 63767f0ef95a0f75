"""Exact non-negative least squares over thousands of types, a few dozen at a time.

A voxel is solved by the steps of `nnls.py` on a working set, at first its neighbour's active
types. One pass then bounds every type's gradient from above. Those that may be positive join the
active types in the next working set, until none is left.

A type's product with the voxel is only an upper bound until the type is about to enter. Then
it is computed in float64, so no density depends on the bounds.
"""

from typing import NamedTuple, cast

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.engine.jit import inlined, kernel
from cytoatlas.engine.lanes import WIDTH, load, store, widened
from cytoatlas.engine.nnls import (
    AMOUNT,
    BARRED,
    DISTANCE,
    FIRST_HURDLE,
    GRADIENT,
    GRADIENT_NOISE,
    HURDLE,
    SMALLEST_PIVOT,
    State,
    best_type,
    descend,
    enter,
    sensitivity_of,
)

NEWCOMERS = 32  # at least so many types may join a working set
FLOAT32_ROUNDING = 2.0**-24
AMOUNT_NOISE = 2e-15  # times the squared sensitivity: a smaller amount is rounding
LARGEST_NOISE = 1e-9
_ZERO = cast("int", np.int64(0))  # for a literal 0, numba would compile each step a second time


class Profiles(NamedTuple):
    """Unit profiles in the forms that the kernel reads. Types are padded to whole lanes."""

    unit: Floats  # (types, genes)
    gram: Floats
    mean: Floats  # (genes,)
    deviations: Floats  # (genes, types): float32, from the mean
    spreads: Floats  # the lengths of the deviations
    to_unit: Floats  # 0 bars a type


class _Voxel(NamedTuple):
    """One voxel's scratch space."""

    values: Floats  # (genes,): of unit length, with 0 for gaps
    missing: Ints
    predicted: Floats  # at the missing genes
    products: Floats  # (types,): upper bounds
    is_exact: Bools
    gradients: Floats  # (1, types): upper bounds
    members: Ints  # the working set, with the active types first
    amounts: Floats
    candidates: Ints


@kernel
def solve_by_working_sets(
    values: Floats,
    screen: Floats,
    norms: Floats,
    arrays: tuple[Floats, ...],
    density: Floats,
    sensitivity: Floats,
) -> None:
    """Solve each voxel whose norm is positive, in place.

    Parameters
    ----------
    values
        (voxels, genes), with NaN for gaps.
    screen
        (voxels, types): the values over their norms, times the deviations, in float32.
    arrays
        The fields of `Profiles`.
    """
    profiles = Profiles(*arrays)
    n_types, n_genes = profiles.unit.shape
    voxel = _Voxel(
        np.empty(n_genes),
        np.empty(n_genes, np.int64),
        np.empty(n_genes),
        np.empty(n_types),
        np.empty(n_types, np.bool_),
        np.empty((1, n_types)),
        np.empty(n_types, np.int64),
        np.empty(n_types),
        np.empty(n_types, np.int64),
    )
    in_order, size = np.empty(n_genes, np.int64), _ZERO
    for row in range(len(values)):
        if norms[row] == 0:
            continue
        n_missing = _load(voxel, profiles, values, screen, row, 1 / norms[row])
        count, size, n_changes = size, _ZERO, 0
        while True:
            width = max(-(-count // WIDTH), 1) * WIDTH
            slots = min(width, n_genes + 1)
            state = State(
                np.empty((slots, width)),
                np.empty((FIRST_HURDLE + 1, width)),
                np.empty((4, slots)),
                np.empty(slots, np.int64),
                in_order,
            )
            gram, gap_rows = np.empty((width, width)), np.empty((n_missing, width))
            _gather(state, gap_rows, voxel, profiles, count)
            size, changed, solved = _solve(state, gram, gap_rows, voxel, profiles, count, size)
            if changed or n_changes == 0:
                _bound_gradients(state, gap_rows, voxel, profiles, size)
                n_changes += 1
            count = _next_members(state, voxel, count, size)
            solved = solved and n_changes < 50 + n_genes
            if count == size or not solved:
                sensitivity[row] = sensitivity_of(state, size) if solved else np.inf
                break
        noise = min(AMOUNT_NOISE * sensitivity[row] ** 2, LARGEST_NOISE)
        for slot in range(size):
            t = voxel.members[slot]
            if voxel.amounts[slot] > noise:
                density[row, t] = voxel.amounts[slot] * norms[row] * profiles.to_unit[t]


@inlined
def _load(
    voxel: _Voxel, profiles: Profiles, values: Floats, screen: Floats, row: int, inverse: float
) -> int:
    """Take a voxel's values and the bounds on its products, and count its gaps."""
    n_genes, n_missing, shared = values.shape[1], 0, 0.0
    for gene in range(n_genes):
        gap = np.isnan(values[row, gene])
        value = 0.0 if gap else values[row, gene] * inverse
        voxel.values[gene] = value
        shared += value * profiles.mean[gene]
        n_missing += gap
    listed = 0
    for gene in range(n_genes if n_missing else 0):
        voxel.missing[listed] = gene
        listed += np.isnan(values[row, gene])
    # The worst case for a float32 sum in any order, of factors that were rounded themselves.
    margin = np.expm1((n_genes + 3) * FLOAT32_ROUNDING)
    for t in range(voxel.products.size):
        bound = shared + screen[row, t] + margin * profiles.spreads[t]
        voxel.products[t] = bound if profiles.to_unit[t] > 0 else -BARRED
        voxel.is_exact[t] = False
    return n_missing


@inlined
def _gather(state: State, gap_rows: Floats, voxel: _Voxel, profiles: Profiles, count: int) -> None:
    """Pose the working set's problem. Its padding repeats type 0, and is barred."""
    by_type = state.by_type
    for member in range(by_type.shape[1]):
        if member >= count:
            voxel.members[member] = 0
        t = voxel.members[member]
        by_type[GRADIENT, member], by_type[DISTANCE, member] = voxel.products[t], 1.0
        by_type[HURDLE, member] = GRADIENT_NOISE if member < count else BARRED
        by_type[FIRST_HURDLE, member] = GRADIENT_NOISE
        for index in range(len(gap_rows)):
            gap_rows[index, member] = profiles.unit[t, voxel.missing[index]]
    for index in range(len(gap_rows)):
        state.skipped[index] = index


@inlined
def _solve(
    state: State,
    gram: Floats,
    gap_rows: Floats,
    voxel: _Voxel,
    profiles: Profiles,
    count: int,
    n_active: int,
) -> tuple[int, bool, bool]:
    """Return the number of active types, whether any is new, and whether they are optimal."""
    by_type, size, changed = state.by_type, _ZERO, False
    for turn in range(n_active + 6 * count + 1):
        entering = turn
        if turn >= n_active:
            size = descend(state, size)
            entering = best_type(state)
            while entering >= 0 and not voxel.is_exact[voxel.members[entering]]:
                by_type[GRADIENT, entering] -= _tighten(voxel, profiles, voxel.members[entering])
                entering = best_type(state)
            if entering < 0 or size == state.active.size:
                return size, changed, entering < 0
            changed = True
        t = voxel.members[entering]
        for member in range(len(gram)):
            gram[entering, member] = profiles.gram[t, np.uint64(voxel.members[member])]
        pivot = by_type[DISTANCE, entering]
        for index in range(len(gap_rows)):
            pivot -= gap_rows[index, entering] ** 2
        state.by_slot[AMOUNT, size] = 0
        enter(state, gram, gap_rows, len(gap_rows), size, entering, max(pivot, SMALLEST_PIVOT))
        size += 1
    return size, changed, False


@inlined
def _tighten(voxel: _Voxel, profiles: Profiles, t: int) -> float:
    """Replace a type's bound by its product, and return how much lower that is."""
    product = 0.0
    for gene in range(voxel.values.size):
        product += voxel.values[gene] * profiles.unit[t, gene]
    slack = voxel.products[t] - product
    voxel.products[t], voxel.is_exact[t] = product, True
    return float(slack)


@inlined
def _bound_gradients(
    state: State, gap_rows: Floats, voxel: _Voxel, profiles: Profiles, size: int
) -> None:
    """Bound all types' gradients. The Gram matrix counts missing genes, so those are added back."""
    shared = squares = 0.0
    for index in range(len(gap_rows)):
        predicted = 0.0
        for slot in range(size):
            predicted += state.by_slot[AMOUNT, slot] * gap_rows[index, state.active[slot]]
        voxel.predicted[index] = predicted
        shared += predicted * profiles.mean[voxel.missing[index]]
        squares += predicted * predicted
    margin = 2 * FLOAT32_ROUNDING * np.sqrt(squares)
    for t in range(voxel.products.size):
        voxel.gradients[0, t] = voxel.products[t] + shared + margin * profiles.spreads[t]
    _add_rows(voxel.gradients, profiles.deviations, voxel.missing, voxel.predicted, len(gap_rows))
    for slot in range(size):
        voxel.candidates[slot] = voxel.members[state.active[slot]]
        voxel.amounts[slot] = -state.by_slot[AMOUNT, slot]
    _add_rows(voxel.gradients, profiles.gram, voxel.candidates, voxel.amounts, size)


@inlined
def _add_rows(total: Floats, matrix: Floats, rows: Ints, weights: Floats, count: int) -> None:
    """Add `count` weighted rows to (1, types), four at a time."""
    for i in range(0, count, 4):
        j, k, m = min(i + 1, count - 1), min(i + 2, count - 1), min(i + 3, count - 1)
        a, b, c, d = rows[i], rows[j], rows[k], rows[m]
        wa, wb, wc, wd = (
            weights[i],
            weights[j] * (j > i),
            weights[k] * (k > j),
            weights[m] * (m > k),
        )
        for t in range(0, total.shape[1], WIDTH):
            lanes = load(total, 0, t) + wa * widened(load(matrix, a, t))
            lanes = lanes + wb * widened(load(matrix, b, t)) + wc * widened(load(matrix, c, t))
            store(total, 0, t, lanes + wd * widened(load(matrix, d, t)))


@inlined
def _next_members(state: State, voxel: _Voxel, count: int, size: int) -> int:
    """Keep the active types, add some that may lower the residual, and count them all."""
    gradients, members, candidates = voxel.gradients, voxel.members, voxel.candidates
    for member in range(count):
        gradients[0, members[member]] = 0  # these are settled until the amounts change
    for slot in range(size):
        candidates[slot] = members[state.active[slot]]
    for slot in range(size):
        members[slot], voxel.amounts[slot] = candidates[slot], state.by_slot[AMOUNT, slot]
    n_found = 0
    for t in range(gradients.shape[1]):
        candidates[np.uint64(n_found)] = t
        n_found += gradients[0, t] > GRADIENT_NOISE
    # The best of each stretch are less alike than the best of all would be, and need no sorting.
    n_new = min(n_found, max(NEWCOMERS, size) + -size % WIDTH)
    for new in range(n_new):
        best, largest = 0, 0.0
        for index in range(new * n_found // n_new, (new + 1) * n_found // n_new):
            t = candidates[np.uint64(index)]
            gradient = gradients[0, np.uint64(t)]
            best, largest = (t if gradient > largest else best), max(gradient, largest)
        members[size + new] = best
    return size + n_new
