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
DOUBTFUL_SHARE = 1 / 16  # of the types; for more, one float64 product with all of them is faster
PUT_OFF = -1.0  # in place of a sensitivity
_ZERO = cast("int", np.int64(0))  # for a literal 0, numba would compile each step a second time


class Profiles(NamedTuple):
    """Unit profiles in the forms that the kernel reads. Types are padded to whole lanes."""

    unit: Floats  # (types, genes)
    gene_rows: Floats  # (genes, types): the same, read only for voxels that were put off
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
    products: Floats,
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
    products
        (voxels, types): the same times the profiles, in float64, instead of the screen. If it is
        empty, voxels for which the screen leaves too many types in doubt are `PUT_OFF`.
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
    is_exact, most_doubtful = products.size > 0, NEWCOMERS + DOUBTFUL_SHARE * n_types
    in_order, size = np.empty(n_genes, np.int64), _ZERO
    for row in range(len(values)):
        if norms[row] == 0:
            continue
        n_missing = _load(voxel, values, row, 1 / norms[row])
        _load_products(voxel, profiles, screen, products, row)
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
                _bound_gradients(state, gap_rows, voxel, profiles, size, is_exact)
                n_changes += 1
            count, n_doubtful = _next_members(state, voxel, count, size)
            if size > 0 and not (changed or is_exact) and n_doubtful > most_doubtful:
                sensitivity[row] = PUT_OFF
                break
            solved = solved and n_changes < 50 + n_genes
            if count == size or not solved:
                sensitivity[row] = sensitivity_of(state, size) if solved else np.inf
                break
        noise = min(AMOUNT_NOISE * sensitivity[row] ** 2, LARGEST_NOISE)
        for slot in range(0 if sensitivity[row] == PUT_OFF else size):
            t = voxel.members[slot]
            if voxel.amounts[slot] > noise:
                density[row, t] = voxel.amounts[slot] * norms[row] * profiles.to_unit[t]


@inlined
def _load(voxel: _Voxel, values: Floats, row: int, inverse: float) -> int:
    """Take a voxel's values, and list and count its gaps."""
    n_genes, n_missing = values.shape[1], 0
    for gene in range(n_genes):
        gap = np.isnan(values[row, gene])
        voxel.values[gene] = 0.0 if gap else values[row, gene] * inverse
        n_missing += gap
    listed = 0
    for gene in range(n_genes if n_missing else 0):
        voxel.missing[listed] = gene
        listed += np.isnan(values[row, gene])
    return n_missing


@inlined
def _load_products(
    voxel: _Voxel, profiles: Profiles, screen: Floats, products: Floats, row: int
) -> None:
    shared, n_genes, is_exact = 0.0, voxel.values.size, products.size > 0
    for gene in range(n_genes):
        shared += voxel.values[gene] * profiles.mean[gene]
    # The worst case for a float32 sum in any order, of factors that were rounded themselves.
    margin = np.expm1((n_genes + 3) * FLOAT32_ROUNDING)
    for t in range(voxel.products.size):
        bound = (
            products[row, t] if is_exact else shared + screen[row, t] + margin * profiles.spreads[t]
        )
        voxel.products[t] = bound if profiles.to_unit[t] > 0 else -BARRED
        voxel.is_exact[t] = is_exact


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
    state: State, gap_rows: Floats, voxel: _Voxel, profiles: Profiles, size: int, is_exact: bool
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
    shared, margin = (0.0, 0.0) if is_exact else (shared, 2 * FLOAT32_ROUNDING * np.sqrt(squares))
    for t in range(voxel.products.size):
        voxel.gradients[0, t] = voxel.products[t] + shared + margin * profiles.spreads[t]
    missing, n_missing = voxel.missing, len(gap_rows)
    if is_exact:
        _add_rows(voxel.gradients, profiles.gene_rows, missing, voxel.predicted, n_missing)
    else:
        _add_rows(voxel.gradients, profiles.deviations, missing, voxel.predicted, n_missing)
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
def _next_members(state: State, voxel: _Voxel, count: int, size: int) -> tuple[int, int]:
    """Keep the active types, and add some candidates. Count the members, and all candidates."""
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
    return size + n_new, n_found
