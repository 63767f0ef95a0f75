import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cytoatlas as ca
from cytoatlas.data.scale import decide_scale, log_cpm

RNG = np.random.default_rng(0)
SHARES = RNG.dirichlet(np.full(20_000, 0.2), 3)


def test_genes_match_whatever_the_case_but_never_by_a_guess():
    match = ca.match_genes(
        ["Gad1", "SST", "Cck", "ab", "AB", "Th"], ["sst", "Gad1", "Ab", "TH", "th"]
    )
    assert match.pairs == {"Gad1": "Gad1", "SST": "sst"}
    assert (match.ambiguous, match.lost) == (["ab", "AB", "Th"], ["Cck"])
    assert str(match).startswith("2 of the atlas's 6 genes are in the panel (1 in another")
    assert match.table().set_index("gene").loc["Cck", "status"] == "lost"


@given(st.lists(st.sampled_from(["a", "b", "a (2)", "a (3)", "a (2) (2)"]), min_size=1))
def test_type_names_become_unique_and_first_uses_keep_theirs(names):
    types = ca.Panel.from_matrix(np.ones((len(names), 1)), names, ["g"]).types
    assert len(set(types)) == len(names)
    assert all(types[names.index(name)] == name for name in names)


def test_repeats_are_numbered_or_averaged_and_incomplete_genes_left_out():
    values = [[1, 3, 5, np.nan, 1], [2, np.nan, 6, 7, 1]]
    panel = ca.Panel.from_matrix(values, ["P", "P"], ["a", "a", "b", "c", "d"])
    assert (panel.types, panel.genes) == (("P", "P (2)"), ("a", "b", "d"))
    assert panel.profiles.tolist() == [[2, 5, 1], [2, 6, 1]]
    assert len(panel.source.notes) == 2


@pytest.mark.parametrize(
    ("means", "expected"),
    [
        (RNG.poisson(3, (4, 20)).astype(float), "counts"),
        (RNG.uniform(0, 30, (4, 20)), "counts"),
        (RNG.exponential(0.5, (4, 300)), "counts"),
        (RNG.uniform(4, 14, (4, 300)), "log"),
        (np.log1p(1e4 * SHARES), "ln"),
        (np.log10(1 + 1e6 * SHARES), "log10"),
    ],
)
def test_auto_scale(means, expected):
    assert decide_scale(means, "auto", "p.csv")[0] == expected


@pytest.mark.parametrize(
    ("means", "cause"),
    [(RNG.uniform(4, 14, (4, 199)), "too few to tell"), (RNG.normal(size=(4, 300)), "negative")],
)
def test_auto_scale_does_not_guess(means, cause):
    with pytest.raises(ca.InputError, match=f"p.csv.*{cause}"):
        decide_scale(means, "auto", "p.csv")
    assert decide_scale(means, "log", "p.csv")[0] == "log"


@pytest.mark.parametrize(("n_genes", "total"), [(20_000, 1e6), (150, 1e4)])
def test_counts_sum_to_their_share_of_a_million(n_genes, total):
    counts = RNG.exponential(1, (2, n_genes)) * [[5], [0]]
    np.testing.assert_allclose((2 ** log_cpm(counts) - 1).sum(axis=1), [total, 0])


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ca.Panel.from_matrix(np.ones((2, 3)), "abc", "xy"), "3 types and 2 genes"),
        (lambda: ca.Panel.from_matrix([[1, np.inf]], "a", "xy"), "y in a is infinite"),
        (lambda: ca.Panel.from_matrix([["one"]], "a", "x"), "array of numbers"),
        (lambda: ca.Atlas.from_matrix(np.ones((7, 2)), "xy", np.ones((2, 2, 2))), "8 voxels"),
        (lambda: ca.Atlas.from_matrix(np.ones((4, 2)), "xy", np.ones((2, 2))), "ap, dv, lr"),
        (lambda: ca.Atlas.from_matrix([[1]], "x", [[[1]]], voxel_size=0), "voxel_size"),
    ],
)
def test_bad_arrays_are_refused(make, cause):
    with pytest.raises(ca.InputError, match=cause):
        make()
