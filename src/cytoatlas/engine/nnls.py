"""Exact non-negative least squares for many voxels that share one Gram matrix.

This is Lawson and Hanson's active-set method on profiles of unit length. For the i-th
active type, ``factor[i]`` is a row of the Cholesky factor, carried on across *all* types.
That keeps each type's gradient and its distance from the active types' span up to date in
one pass, so the type that enters is the one that lowers the residual most.

Every axis of types is padded with zeros to whole lanes.
"""

from typing import NamedTuple

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints
from cytoatlas.engine.jit import inlined, kernel
from cytoatlas.engine.lanes import POSITIONS, WIDTH, best_ratio, load, store

GRADIENT_NOISE = 2e-14  # relative to the voxel's signal; a smaller gradient is rounding
REFINED_NOISE = 1e-18  # the same, for a gradient that comes from a true residual
SMALLEST_PIVOT = 1e-14  # squared; a smaller distance from the span is rounding
SAFE_PIVOT = 1e-4  # squared; after a smaller one, signs are checked at once
HASTY_TURNS = 16  # so many types may enter with no check of signs, which is most of a turn's cost
BARRED = 1e9  # a gradient that no type reaches

# The rows of State.by_type.
GRADIENT = 0  # at the active types' unconstrained optimum
DISTANCE = 1  # squared, from the span of the active types
HURDLE = 2  # the gradient that a type needs to enter
FIRST_HURDLE = 3  # the same, while it is not active
DIAGONAL = 4  # of the Gram matrix
TO_UNIT = 5

# The rows of State.by_slot.
AMOUNT = 0  # the active type's density, never negative
PENDING = 1  # the way to the unconstrained optimum, in the factor's basis
STEP = 2  # the same way, as densities
INVERSE_PIVOT = 3


class State(NamedTuple):
    """One voxel's scratch space."""

    factor: Floats  # (slots, types)
    by_type: Floats
    by_slot: Floats
    active: Ints  # the type in each slot
    skipped: Ints  # the genes missing in this voxel that the Gram matrix still counts


@kernel
def solve_voxels(
    gradients: Floats,
    profiles: tuple[Floats, Floats, Floats],
    gaps: tuple[Ints, Ints, Ints],
    wanted: Bools,
    resume: bool,
    density: Floats,
    sensitivity: Floats,
) -> None:
    """Solve each wanted voxel, in place.

    Parameters
    ----------
    gradients
        (voxels, types): the profiles times the residual that `density` leaves.
    profiles
        The unit profiles' Gram matrix, which is changed where genes leave and return; those
        profiles as (genes, types); and the factors that made them unit. 0 bars a type.
    gaps
        The starts, genes and kinds of `Gaps`.
    resume
        Whether `density` holds a starting point, and not zeros.
    density
        (voxels, types).
    sensitivity
        (voxels,): receives an estimate of how much the solution magnifies rounding.
    """
    gram, gene_rows, to_unit = profiles
    n_voxels, n_types = gradients.shape
    n_genes = gene_rows.shape[0]
    slots = min(n_types, n_genes + 1)
    noise = REFINED_NOISE if resume else GRADIENT_NOISE
    state = State(
        np.empty((slots, n_types)),
        np.empty((6, n_types)),
        np.empty((4, slots)),
        np.empty(slots, np.int64),
        np.empty(n_genes, np.int64),
    )
    for t in range(n_types):
        state.by_type[DIAGONAL, t], state.by_type[TO_UNIT, t] = gram[t, t], to_unit[t]
        state.by_type[FIRST_HURDLE, t] = BARRED if to_unit[t] == 0 else noise

    for voxel in range(n_voxels):
        n_skipped = _apply_gaps(state, gram, gene_rows, gaps, voxel)
        signal = _reset(state, gradients, density, voxel, resume) if wanted[voxel] else 0.0
        if signal == 0:
            continue
        n_given = int(np.intp(0))  # a literal 0 would compile each helper twice
        for t in range(n_types if resume else 0):
            if density[voxel, t] > 0:
                state.active[n_given] = t
                state.by_slot[AMOUNT, n_given] = density[voxel, t] / (signal * to_unit[t])
                density[voxel, t] = 0
                n_given += 1
        size, solved = _solve(state, gram, gene_rows, n_skipped, n_given)
        sensitivity[voxel] = sensitivity_of(state, size) if solved else np.inf
        for slot in range(size):
            t = state.active[slot]
            density[voxel, t] = state.by_slot[AMOUNT, slot] * signal * to_unit[t]


@inlined
def _apply_gaps(
    state: State, gram: Floats, gene_rows: Floats, gaps: tuple[Ints, Ints, Ints], voxel: int
) -> int:
    """Bring the Gram matrix up to this voxel, and count the genes left to skip."""
    starts, genes, kinds = gaps
    n_skipped = 0
    for event in range(starts[voxel], starts[voxel + 1]):
        gene = genes[event]
        if kinds[event] == 0:
            state.skipped[n_skipped] = gene
            n_skipped += 1
            continue
        for s in range(gram.shape[0]):
            weight = kinds[event] * gene_rows[gene, s]
            state.by_type[DIAGONAL, s] += weight * gene_rows[gene, s]
            for t in range(0, gram.shape[0], WIDTH):
                store(gram, s, t, load(gram, s, t) + weight * load(gene_rows, gene, t))
    return n_skipped


@inlined
def _reset(state: State, gradients: Floats, density: Floats, voxel: int, resume: bool) -> float:
    """Load a voxel, scaled to a signal of about 1, and return that scale."""
    by_type, n_types = state.by_type, gradients.shape[1]
    signal = 0.0
    for t in range(n_types):
        signal += abs(gradients[voxel, t]) * by_type[TO_UNIT, t]
    signal /= n_types
    if resume:
        for t in range(n_types):
            signal += density[voxel, t] / by_type[TO_UNIT, t] if density[voxel, t] > 0 else 0.0
    inverse = 1 / signal
    for t in range(0, n_types, WIDTH):
        store(by_type, GRADIENT, t, inverse * load(by_type, TO_UNIT, t) * load(gradients, voxel, t))
        store(by_type, DISTANCE, t, load(by_type, DIAGONAL, t))
        store(by_type, HURDLE, t, load(by_type, FIRST_HURDLE, t))
    return float(signal)


@inlined
def _solve(
    state: State, gram: Floats, gene_rows: Floats, n_skipped: int, n_given: int
) -> tuple[int, bool]:
    """Return the number of active types, and whether they are optimal."""
    size, hasty = int(np.intp(0)), n_given == 0
    last_turn = n_given + HASTY_TURNS + 5 * gram.shape[0]
    for turn in range(last_turn + 1):
        if turn < n_given:
            entering = state.active[turn]
        else:
            entering = best_type(state) if hasty and size < state.active.size else -1
            if entering < 0:
                size = descend(state, size)
                entering = best_type(state)
            if entering < 0 or size == state.active.size or turn == last_turn:
                return size, entering < 0
            state.by_slot[AMOUNT, size] = 0
        pivot = state.by_type[DISTANCE, entering]
        for index in range(n_skipped):
            pivot -= gene_rows[state.skipped[index], entering] ** 2
        enter(state, gram, gene_rows, n_skipped, size, entering, max(pivot, SMALLEST_PIVOT))
        size += 1
        hasty = hasty and turn < HASTY_TURNS and pivot > SAFE_PIVOT
    return size, False


@inlined
def best_type(state: State) -> int:
    """Return the type whose entry lowers the residual most, or -1 at the optimum."""
    by_type = state.by_type
    best = np.int32(0)
    for t in range(0, by_type.shape[1], WIDTH):
        excess = load(by_type, GRADIENT, t) - load(by_type, HURDLE, t)
        best = max(best, best_ratio(excess, 1e-12 + load(by_type, DISTANCE, t), t))
    return int(best & (POSITIONS - 1)) if best >= POSITIONS else -1


@inlined
def enter(
    state: State,
    gram: Floats,
    gene_rows: Floats,
    n_skipped: int,
    slot: int,
    entering: int,
    squared_pivot: float,
) -> None:
    """Put a type in a slot: add its row to the factor, and update every gradient."""
    factor, by_type = state.factor, state.by_type
    inverse = 1 / np.sqrt(squared_pivot)
    pending = by_type[GRADIENT, entering] * inverse
    by_type[HURDLE, entering] = BARRED
    for t in range(0, gram.shape[0], WIDTH):
        row = load(gram, entering, t)
        for index in range(n_skipped):
            gene = state.skipped[index]
            row = row - gene_rows[gene, entering] * load(gene_rows, gene, t)
        for earlier in range(slot):
            row = row - factor[earlier, entering] * load(factor, earlier, t)
        row = inverse * row
        store(factor, slot, t, row)
        store(by_type, GRADIENT, t, load(by_type, GRADIENT, t) - pending * row)
        store(by_type, DISTANCE, t, load(by_type, DISTANCE, t) - row * row)
    state.active[slot] = entering
    state.by_slot[PENDING, slot] = pending
    state.by_slot[INVERSE_PIVOT, slot] = inverse


@inlined
def descend(state: State, size: int) -> int:
    """Go to the active types' optimum, dropping those that reach zero on the way."""
    by_slot = state.by_slot
    while True:
        length, blocking = 1.0, -1
        for slot in range(size - 1, -1, -1):
            step = by_slot[PENDING, slot] - _row_times_step(state, slot, size)
            step *= by_slot[INVERSE_PIVOT, slot]
            by_slot[STEP, slot] = step
            if step <= 0 and by_slot[AMOUNT, slot] + length * step <= 0:
                length, blocking = (by_slot[AMOUNT, slot] / -step if step else 0.0), slot
        for slot in range(size):
            by_slot[AMOUNT, slot] = max(by_slot[AMOUNT, slot] + length * by_slot[STEP, slot], 0.0)
            by_slot[PENDING, slot] *= 1 - length
        if blocking < 0:
            return size
        size -= 1
        _leave(state, blocking, size)


@inlined
def _row_times_step(state: State, slot: int, size: int) -> float:
    total = 0.0
    for later in range(size - 1, slot, -1):
        total += state.factor[slot, state.active[later]] * state.by_slot[STEP, later]
    return total


@inlined
def _leave(state: State, leaving: int, last: int) -> None:
    """Rotate a slot's share of the factor into the last row, and give that row back."""
    factor, by_type, by_slot = state.factor, state.by_type, state.by_slot
    by_type[HURDLE, state.active[leaving]] = by_type[FIRST_HURDLE, state.active[leaving]]
    for slot in range(leaving, last):
        moved = state.active[slot + 1]
        state.active[slot], by_slot[AMOUNT, slot] = moved, by_slot[AMOUNT, slot + 1]
        above, pivot = factor[slot, moved], 1 / by_slot[INVERSE_PIVOT, slot + 1]
        inverse = 1 / np.sqrt(above * above + pivot * pivot)
        cosine, sine = above * inverse, pivot * inverse
        for t in range(0, factor.shape[1], WIDTH):
            upper, lower = load(factor, slot, t), load(factor, slot + 1, t)
            store(factor, slot, t, cosine * upper + sine * lower)
            store(factor, slot + 1, t, cosine * lower - sine * upper)
        by_slot[INVERSE_PIVOT, slot] = inverse
        first, second = by_slot[PENDING, slot], by_slot[PENDING, slot + 1]
        by_slot[PENDING, slot] = cosine * first + sine * second
        by_slot[PENDING, slot + 1] = cosine * second - sine * first
    released = by_slot[PENDING, last]
    for t in range(0, factor.shape[1], WIDTH):
        row = load(factor, last, t)
        store(by_type, GRADIENT, t, load(by_type, GRADIENT, t) + released * row)
        store(by_type, DISTANCE, t, load(by_type, DISTANCE, t) + row * row)


@inlined
def sensitivity_of(state: State, size: int) -> float:
    """Estimate the norm of the factor's inverse, by a back-substitution steered to grow."""
    largest = 0.0
    for slot in range(size - 1, -1, -1):
        total = _row_times_step(state, slot, size)
        step = -(total + np.copysign(1.0, total)) * state.by_slot[INVERSE_PIVOT, slot]
        state.by_slot[STEP, slot] = step
        largest = max(largest, abs(step))
    return largest
