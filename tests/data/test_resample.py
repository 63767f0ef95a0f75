from collections import Counter, defaultdict

import numpy as np
import pytest
from helpers import AFFINE, save_nifti
from hypothesis import assume, given
from hypothesis import strategies as st
from nibabel.affines import apply_affine

import cytoatlas as ca
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Ontology
from cytoatlas.data.resample import on_grid
from cytoatlas.data.source import Source

IDS = np.array([0, 3, 614454276, 614454277], np.uint32)


def annotation(labels, grid):
    return ca.Annotation(labels, grid, Ontology([]), Source("fine"))


@given(
    st.integers(0, 1000),
    st.tuples(*[st.sampled_from([0.25, 0.4, 0.5])] * 3),
    st.tuples(*[st.sampled_from([-1.33, -0.27, 0, 0.61])] * 3),
)
def test_each_voxel_takes_the_vote_of_the_centres_inside_it(seed, ratios, shift):
    labels = np.random.default_rng(seed).choice(IDS, (7, 6, 9), p=[0.4, 0.2, 0.2, 0.2])
    into_coarse = np.diag([*ratios, 1.0])
    into_coarse[:3, 3] = shift
    ballots, expected = defaultdict(list), np.zeros((3, 2, 4), np.uint32)
    for index, label in np.ndenumerate(labels):
        ballots[tuple(np.floor(apply_affine(into_coarse, index) + 0.5001).astype(int))].append(
            label
        )
    for cell in np.ndindex(expected.shape):
        votes = Counter(label for label in ballots[cell] if label)
        if votes and 2 * votes.total() >= len(ballots[cell]):
            expected[cell] = min(votes, key=lambda label: (-votes[label], label))
    assume(expected.any())
    fine = annotation(labels, Grid(labels.shape, AFFINE @ into_coarse, placed=True))
    np.testing.assert_array_equal(
        on_grid(fine, Grid(expected.shape, AFFINE, True)).labels, expected
    )


@pytest.mark.parametrize("size", [100, 200])
def test_the_ccf_is_one_voxel_smaller_than_allens_grid(size):
    step = 200 // size
    labels = np.zeros((66 * step, 40 * step, 57 * step), np.uint32)
    labels[10 * step - step // 2 : 12 * step - step // 2, : 5 * step - step // 2, :1] = 7
    found = on_grid(
        annotation(labels, Grid.regular(labels.shape, size)), Grid.regular((67, 41, 58), 200)
    )
    expected = np.zeros((67, 41, 58))
    expected[10:12, :5, 0] = 7
    np.testing.assert_array_equal(found.labels, expected)


def test_a_finer_file_in_another_axis_order(phantom):
    phantom.labels[2, 1, 1:3] = 614454277
    fine = np.kron(phantom.labels, np.ones((3, 3, 3), np.uint32))
    fine[::3, ::3, ::3] = 12
    affine = (
        AFFINE @ np.diag([1 / 3] * 3 + [1]) @ (np.eye(4) - np.outer([1, 1, 1, 0], [0, 0, 0, 1]))
    )
    path = save_nifti(phantom.folder / "fine.nii", fine, "LAS", affine)
    atlas = phantom.atlas(annotation=path)
    assert "resampled by majority" in atlas.annotation.source.notes[0]
    for found in (
        atlas.annotation,
        ca.read_annotation(path, like=phantom.atlas()),
        phantom.atlas(annotation=ca.read_annotation(path), regions=None).annotation,
    ):
        np.testing.assert_array_equal(found.labels, phantom.labels)


@pytest.mark.parametrize(
    ("move", "placed", "cause"),
    [
        ([[1, 0, 0, 99], [0, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], True, "no label of fine"),
        ([[0.96, 0.28, 0, 0], [-0.28, 0.96, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]], True, "rotated"),
        (np.eye(4), False, "boxes are not alike"),
    ],
)
def test_another_space_is_refused(move, placed, cause):
    grid = Grid((8, 8, 8), AFFINE @ move @ np.diag([0.5, 0.5, 0.5, 1]), placed)
    with pytest.raises(ca.InputError, match=cause):
        on_grid(annotation(np.ones(grid.shape, int), grid), Grid((8, 6, 10), AFFINE, True))
