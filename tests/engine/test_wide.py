import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import scipy_density
from hypothesis import given
from hypothesis import strategies as st

from cytoatlas.density.design import Design
from cytoatlas.engine.chunk import Chunk
from cytoatlas.engine.runner import one_blas_thread
from cytoatlas.engine.solver import WIDE_TYPES, Solver
from cytoatlas.engine.twins import IDENTICAL, INDISTINGUISHABLE, cosines, first_alike, first_twins
from cytoatlas.simulation.collinear import simulate_taxonomy

N_TYPES = WIDE_TYPES + 7


def solve(solver, expression):
    return solver.solve(expression, np.arange(expression.shape[1]))[0]


def assert_same(ours, theirs):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-8 * theirs.max())
    np.testing.assert_array_equal(ours == 0, theirs == 0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_genes", "missing"), [(150, 0), (150, 0.08), (700, 0.08)])
def test_a_taxonomy_agrees_with_scipy(dtype, n_genes, missing):
    data = simulate_taxonomy(25, n_genes, N_TYPES, missing=missing, dtype=dtype)
    solver = Solver(data.profiles)
    assert solver.is_wide
    assert_same(solve(solver, data.expression), scipy_density(data.expression, data.profiles))


def test_weights_centring_and_a_choice_of_genes():
    data, rng = simulate_taxonomy(25, 300, N_TYPES), np.random.default_rng(0)
    genes = np.flatnonzero(rng.random(300) < 0.6)
    design = Design(data.profiles, rng.uniform(0, 5, 300).round()).on(genes)
    chunk = Chunk.scan(data.expression, np.arange(300), N_TYPES).subset(genes)
    expected = scipy_density(design.as_fitted(data.expression[:, genes]), design.profiles)
    assert_same(design.solver().solve_chunk(chunk)[0], expected)


def test_a_voxel_may_need_hundreds_of_types():
    rng = np.random.default_rng(0)
    profiles, expression = rng.normal(size=(N_TYPES, 500)), rng.normal(size=(3, 500))
    expected = scipy_density(expression, profiles)
    assert (np.count_nonzero(expected, axis=1) > 200).all()
    assert_same(solve(Solver(profiles), expression), expected)


@pytest.mark.parametrize("missing", [0, 0.1])
def test_types_too_faint_for_float32_are_found(missing):
    data, rng = simulate_taxonomy(30, 400, N_TYPES), np.random.default_rng(0)
    truth = data.density.toarray()
    truth[np.arange(30), rng.integers(0, N_TYPES, 30)] += 1e-8
    expression = truth @ data.profiles
    expression[rng.random(expression.shape) < missing] = np.nan
    found = solve(Solver(data.profiles), expression)
    np.testing.assert_allclose(found, truth, rtol=0, atol=1e-10)
    np.testing.assert_array_equal(found == 0, truth == 0)


def test_threads_and_pickling_change_no_bit():
    data = simulate_taxonomy(400, 120, 2 * N_TYPES, missing=0.08)
    chunks, alone, shared = np.split(data.expression, 8), *map(Solver, [data.profiles] * 2)
    with one_blas_thread(), ThreadPoolExecutor(8) as pool:
        expected = [solve(alone, chunk) for chunk in chunks]
        np.testing.assert_array_equal(list(pool.map(lambda c: solve(shared, c), chunks)), expected)
        pickled = pickle.dumps(shared)
        np.testing.assert_array_equal(solve(pickle.loads(pickled), chunks[3]), expected[3])
    assert len(pickled) < 3 * data.profiles.nbytes


def test_gaps_and_hard_voxels_copy_no_gram_matrix():
    data = simulate_taxonomy(40, 60, 3000)
    data.profiles[1] = data.profiles[0] + 1e-3 * np.random.default_rng(0).normal(size=60)
    expression = np.tile(data.profiles[:2].sum(axis=0), (40, 1))
    expression[:, :5] = np.nan
    solver = Solver(data.profiles)
    solve(solver, expression[:1])
    tracemalloc.start()
    found = solve(solver, expression)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000**2 * 8 / 4
    assert_same(found, np.tile(np.arange(3000) < 2, (40, 1)).astype(float))


@given(
    seed=st.integers(0, 10_000),
    n_types=st.integers(1, 300),
    n_genes=st.integers(3, 90),
    tolerance=st.sampled_from([IDENTICAL, INDISTINGUISHABLE]),
)
def test_twins_are_those_that_all_cosines_give(seed, n_types, n_genes, tolerance):
    rng = np.random.default_rng(seed)
    profiles = rng.normal(1, 1, (n_types, n_genes))[rng.integers(0, n_types, n_types)]
    profiles += rng.choice([0, 0, 1e-3, 1e-2], (n_types, 1)) * rng.normal(size=profiles.shape)
    profiles *= rng.choice([0, -1, 1, 1, 3e5], (n_types, 1))
    expected = first_alike(cosines(profiles), tolerance)
    np.testing.assert_array_equal(first_twins(profiles, tolerance), expected)


@pytest.mark.parametrize("missing", [0, 0.08])
def test_quiet_voxels_among_noisy_ones(missing):
    """Float32 cannot rule types out where little is left to explain."""
    data = simulate_taxonomy(12, 400, N_TYPES, missing=missing, dtype=np.float64)
    clean = data.density @ data.profiles
    noise = np.resize([1e-5, 1, 1e-3], (12, 1)) * (data.expression - clean)
    expected = scipy_density(clean + noise, data.profiles)
    assert_same(solve(Solver(data.profiles), clean + noise), expected)
