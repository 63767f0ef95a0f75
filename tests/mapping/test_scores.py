import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import cytoatlas as ca
from cytoatlas.mapping import tables
from cytoatlas.mapping.binary import binarize

METHODS = ("likelihood", "paper", "asymmetric", "symmetric")


def map_arrays(pattern, counts, names=None, **options):
    genes = [f"g{g}" for g in range(np.shape(pattern)[1])]
    atlas = ca.Atlas.from_matrix(pattern, genes, np.ones((len(pattern), 1, 1)))
    cells = ca.Cells.from_matrix(counts, names or [f"c{c}" for c in range(len(counts))], genes)
    return ca.map_cells(atlas, cells, **options)


def random_case(seed, n_voxels, n_genes, n_cells, gaps=0.0):
    rng = np.random.default_rng(seed)
    pattern = (rng.random((n_voxels, n_genes)) < rng.uniform(0.1, 0.7, n_genes)).astype(float)
    counts = rng.poisson(0.7 + 14 * pattern[rng.choice(n_voxels, n_cells)])
    pattern[rng.random(pattern.shape) < gaps] = np.nan
    pattern[0], counts[0] = 1, 12
    return pattern, counts


def by_the_book(pattern, counts, method, threshold=10):
    """(cells, voxels), case by case as the sources describe it."""
    on, off, n = pattern[None] == 1, pattern[None] == 0, counts[:, None].astype(float)
    p = np.nanmean(pattern, axis=0)
    if method == "likelihood":
        even = (0.1 * len(n) + 2) / (len(n) + 2)
        usual = (1 - even) * counts.sum(axis=0) / counts.sum() + even / len(p)
        low = n.sum(axis=2, keepdims=True) * usual / (1 + 7 * (p + 0.4) / 2)
        like = [stats.nbinom.logpmf(n, 0.5, 0.5 / (0.5 + mean)) for mean in (8 * low, low)]
        e = np.tanh(like[0] - like[1])
        e -= e.mean(axis=2, keepdims=True) / 2
        norm = np.linalg.norm(e, axis=2) * max(np.sqrt(np.mean(p * (1 - p))), 1e-3)
        return np.nansum(e * (pattern - p), axis=2) / np.where(norm > 0, norm, 1)
    r = n / np.where(counts.any(axis=0), counts.mean(axis=0), 1)
    t = r / (1 + r)
    terms = t * (n > threshold) * on - t * (n > threshold) * off
    terms -= t * (n <= threshold) * on * (method != "paper")
    terms -= (n == 0) * on / (1 + p) * (method == "symmetric")
    return terms.sum(axis=2)


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.integers(2, 260),
    st.sampled_from([3, 8, 9, 40, 105, 217]),
    st.integers(1, 35),
    st.sampled_from([0, 0.1, 0.5]),
    st.sampled_from(METHODS),
)
def test_scores_and_table_follow_the_formulas(seed, n_voxels, n_genes, n_cells, gaps, method):
    pattern, counts = random_case(seed, n_voxels, n_genes, n_cells, gaps)
    mapping, expected = (
        map_arrays(pattern, counts, method=method),
        by_the_book(pattern, counts, method),
    )
    table, levels = mapping.table(), mapping.levels
    eligible = 2 * np.isnan(pattern).sum(axis=1) <= n_genes
    for cell, (row, scores) in enumerate(zip(table.itertuples(), expected, strict=True)):
        np.testing.assert_allclose(mapping.scores(cell), scores, atol=1e-9)
        if not (counts[cell] > (0 if method == "likelihood" else 10)).any():
            assert (row.voxel, row.confidence, row.n_voxels) == (-1, "unmapped", 0)
            continue
        assert eligible[row.voxel]
        assert row.score == pytest.approx(scores[row.voxel], abs=1e-9)
        assert row.score >= scores[eligible].max() - 1e-4
        confident = mapping.confident(cell)
        assert confident.sum() == row.n_voxels
        (ceiling,) = mapping.scoring.ceilings(counts[[cell]].astype(float))
        assert method == "likelihood" or ceiling == 0
        assert row.confidence not in levels.index[:ceiling]
        for name, level in levels[ceiling:].iterrows():
            surely, maybe = (eligible & (scores >= level.score + d) for d in (1e-4, -1e-4))
            if name == row.confidence:
                assert surely.sum() <= row.n_voxels <= maybe.sum()
                assert row.n_voxels >= level.voxels
                break
            assert surely.sum() < level.voxels
    group = np.arange(n_cells) % 2 == 0
    np.testing.assert_allclose(mapping.pooled(group), expected[group].mean(axis=0), atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_fresh_shuffles_reach_each_level_at_its_rate(method):
    pattern, counts = random_case(1, 300, 30, 400, gaps=0.05)
    mapping, rng = map_arrays(pattern, counts, method=method, seed=3), np.random.default_rng(9)
    evidence = mapping.scoring.evidence(counts[rng.choice(400, 6000)].astype(float))
    on, off = mapping.scoring.weights(rng.permuted(evidence, axis=1))
    second = np.sort(on @ (pattern == 1).T + off @ (pattern == 0).T, axis=1)[:, -2]
    for score, rate in zip(mapping.levels["score"], (0.1, 0.3, 0.5), strict=True):
        error = np.sqrt(rate * (1 - rate) * (1 / 6000 + 1 / 10_000))
        assert abs(np.mean(second >= score) - rate) < 3.5 * error
    assert (mapping.levels["null_rate"] <= [0.1, 0.3, 0.5]).all()
    assert np.mean(mapping.table()["confidence"] == "high") > 0.2  # real cells do better


def test_results_depend_on_the_seed_and_on_nothing_else():
    pattern, counts = random_case(2, 150, 20, 1100)
    given_counts, one = counts.copy(), map_arrays(pattern, counts, runner=ca.Runner(threads=1))

    class Elsewhere(ca.Runner):
        def spread(self, stage, work, chunks, identity):
            assert len(identity()) == 64
            return self.map(stage, pickle.loads(pickle.dumps(work)), chunks)

    assert map_arrays(pattern, counts, runner=Elsewhere(threads=3)).hash == one.hash
    assert not map_arrays(pattern, counts, seed=1).levels.equals(one.levels)
    given = {name: (row.score, int(row.voxels)) for name, row in one.levels.iterrows()}
    pd.testing.assert_frame_equal(map_arrays(pattern, counts, levels=given).table(), one.table())
    np.testing.assert_array_equal(counts, given_counts)

    runner = ca.Runner(progress=lambda now: now.stage == "Placing cells" and runner.cancel())
    with pytest.raises(ca.Cancelled):
        map_arrays(pattern, counts, runner=runner)


def test_ties_go_to_their_middle_and_widen_the_spread():
    pattern = np.zeros((9, 3))
    pattern[2:7, 0] = pattern[8, 1] = 1
    levels = {"high": (0.1, 10), "medium": (0.1, 5), "low": (0.1, 1)}
    table = map_arrays(pattern, [[20, 0, 0], [0, 20, 0]], method="paper", levels=levels).table()
    assert table["voxel"].tolist() == [4, 8]
    np.testing.assert_allclose(table["ap"], [0.8, 1.6])
    np.testing.assert_allclose(table["spread"], [0.2 * np.sqrt(2), 0])
    assert table["confidence"].tolist() == ["medium", "low"]  # nine voxels never make ten


def test_empty_cells_and_repeated_names():
    pattern, counts = random_case(3, 50, 12, 4)
    counts[2] = 0
    mapping = map_arrays(pattern, counts, ["a", "twin", "empty", "twin"])
    table = mapping.table()
    assert table.loc["empty", ["ap", "score", "spread"]].isna().all()
    assert table.loc["empty", "confidence"] == "unmapped"
    assert not mapping.confident("empty").any()
    with pytest.raises(ca.InputError, match="2 cells are named 'twin'"):
        mapping.scores("twin")
    with pytest.raises(ca.InputError, match="no cell 4"):
        mapping.scores(4)
    obs = pd.DataFrame({"kind": list("wxyz")}, table.index.rename(None))
    assert mapping.join(obs)["mapped_voxel"].tolist() == table["voxel"].tolist()
    assert list(obs) == ["kind"]
    with pytest.raises(ca.InputError, match="names repeat"):
        mapping.join(obs[::-1])
    unique = map_arrays(pattern, counts)
    joined = unique.join(pd.DataFrame(index=["c3", "other", "c0"]))
    np.testing.assert_array_equal(joined["mapped_score"], [*table["score"].iloc[[3, 2, 0]]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pattern": np.eye(2), "counts": np.eye(2)}, "at least 3 shared genes, and there are 2"),
        ({"counts": stats.zscore(np.eye(3))}, "cannot be negative"),
        ({"counts": np.zeros((2, 3))}, "No cell .* above 0"),
        ({"method": "paper"}, "above 10 .* For UMI counts"),
        ({"pattern": np.where(np.eye(3), 1, np.nan)}, "half of the shared genes"),
        ({"pattern": np.full((3, 3), np.nan)}, "measurements of only 0"),
        ({"pattern": np.zeros((3, 3))}, "above its cutoff"),
        ({"pattern": np.diag([1, np.inf, 1])}, "infinite"),
        ({"method": "best"}, "method must be one of"),
        ({"threshold": 5}, "has no threshold"),
        ({"method": "paper", "threshold": -1}, "threshold must be"),
        ({"rates": (0.5, 0.3, 0.1)}, "three rising shares"),
        ({"rates": 0.1}, "three rising shares"),
        ({"rates": "abc"}, "three rising shares"),
        ({"method": "paper", "threshold": "a"}, "threshold must be"),
        ({"strictness": "a"}, "strictness must be"),
        ({"cutoffs": {"g0": "a"}}, "cutoff of g0 is not a finite number"),
        ({"cutoffs": 2}, "given by gene"),
        ({"levels": {"high": (0, 2), "medium": (1, 2), "low": (2, 2)}}, "must fall"),
        ({"levels": {"high": (2, 2), "medium": (1, 1), "low": (1, 2)}}, "must fall"),
        ({"min_voxels": 0}, "min_voxels must be"),
        ({"levels": {"high": (1, 1)}}, "each of high, medium and low"),
        ({"levels": dict.fromkeys(["high", "medium", "low"], 1)}, r"must be \(score, voxels\)"),
        ({"cutoffs": {"nope": 1}}, "not among the atlas's genes: nope"),
        ({"strictness": 0}, "strictness must be"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_input_is_named(change, message):
    with pytest.raises(ca.InputError, match=message):
        map_arrays(**{"pattern": np.eye(3), "counts": np.eye(3)} | change)


def test_a_continuous_atlas_is_cut_by_otsus_rule_in_chunks():
    rng = np.random.default_rng(4)
    truth = rng.random((150_000, 4)) < [0.3, 0.001, 0.5, 0.2]
    values = (truth * 30 + rng.uniform(0, 1, truth.shape)).astype(np.float32)
    values[:, 2], values[:, 3], values[:50, 0] = truth[:, 2], rng.gamma(1, 2, len(truth)), np.nan
    atlas, reads = ca.Atlas.from_matrix(values, "abcd", np.ones((len(values), 1, 1))), []

    class OnDisk:
        def __getitem__(self, rows):
            reads.append(len(values[rows]))
            return values[rows]

    binary = binarize(replace(atlas, expression=OnDisk()))
    assert max(reads) < len(values)
    assert binary.are_given.tolist() == [False, False, True, False]
    np.testing.assert_array_equal(binary.pattern("A"), np.r_[[np.nan] * 50, truth[50:, 0]])
    np.testing.assert_array_equal(binary.pattern("c"), truth[:, 2])
    roots = np.sort(np.sqrt(values[:, 3].astype(float)))
    below, n = roots.cumsum()[:-1], np.arange(1, len(roots))
    between = n * n[::-1] * (below / n - (roots.sum() - below) / n[::-1]) ** 2
    assert binary.cutoffs[3] == pytest.approx(roots[between.argmax()] ** 2, rel=0.03)

    adjusted = binarize(atlas, strictness=3, cutoffs={"b": 2})
    np.testing.assert_allclose(
        adjusted.cutoffs, [3 * binary.cutoffs[0], 2, 0.5, 3 * binary.cutoffs[3]]
    )
    np.testing.assert_array_equal(adjusted.pattern("b"), truth[:, 1])
    assert adjusted.table()["share_on"]["b"] == truth[:, 1].mean()


def test_the_samples_cells_land_where_their_type_lives(sample):
    mapping = ca.map_cells(sample.atlas, sample.cells)
    table, truth = mapping.table(), sample.cells.annotations
    types = [sample.panel.types.index(name) for name in truth["cluster"]]
    at_home = sample.true_density[table["voxel"], types] > 0
    assert at_home[table["confidence"] == "high"].mean() > 0.95
    indices = np.rint(truth[["true_ap", "true_dv", "true_lr"]].to_numpy() / 0.2).astype(int)
    assert (sample.true_density[list(map(sample.atlas.row_at, indices)), types] > 0).all()
    spiny = mapping.group_table("cluster").loc["Medium spiny neurons"]
    assert (spiny["cells"], spiny["division"], spiny["division_share"]) == (40, "STR", 1)
    assert spiny["median_spread"] < 1.6  # the other side's striatum is 5 mm away
    assert "simulated" in mapping.summary()


@pytest.mark.parametrize("depth", [100, 500, 25_000])
@pytest.mark.parametrize("form", ["counts", "uneven", "normalised"])
def test_draws_from_the_mean_cell_are_no_more_confident_than_shuffles(depth, form):
    rng = np.random.default_rng(5)
    pattern = rng.random((400, 60)) < rng.uniform(0.05, 0.7, 60)
    means = (0.7 + 14 * pattern[rng.choice(400, 300)]) * rng.lognormal(0, 1, 60)
    mean = depth * means.sum(axis=0) / means.sum() * np.ones((300, 1))
    if form == "uneven":
        mean *= rng.lognormal(0, 0.2, mean.shape)
    counts = rng.poisson(np.vstack([means, mean]))
    if form == "normalised":
        counts = counts / counts.sum(axis=1, keepdims=True)
    mapping = map_arrays(pattern, counts, min_voxels=1)
    real, mixed = np.split(mapping.placed.level, 2)
    assert np.mean(real == 0) > 0.95
    assert (np.mean(mixed[:, None] <= [0, 1, 2], axis=0) <= [0.1, 0.3, 0.5]).all()
    last = 300 + np.flatnonzero(mixed == 3)[-1]
    assert mapping.placed.voxel[last] >= 0
    assert mapping.placed.n_voxels[last] == mapping.confident(last).sum() == 0


def test_one_gene_is_not_its_letters():
    atlas = ca.Atlas.from_matrix(np.eye(3), ["e", "v", "eve"], np.ones((3, 1, 1)))
    assert binarize(atlas, genes="eve").genes == ("eve",)
    with pytest.raises(ca.InputError, match="at least one gene"):
        binarize(atlas, genes=[])


def test_the_usual_annotation_is_one_that_can_be_grouped_by():
    n_cells = tables.MOST_GROUPS + 1
    mapping = map_arrays(np.eye(3), np.eye(3)[np.arange(n_cells) % 3] * 20)
    own = pd.DataFrame({"clonotype": map(str, range(n_cells)), "class_score": np.pi})

    def usual(annotations):
        counts = replace(mapping.counts, cells=replace(mapping.cells, annotations=annotations))
        return tables.usual_annotation(replace(mapping, counts=counts))

    assert usual(own) == "mapped_confidence"
    assert usual(own.assign(genotype="wt", cell_type=np.resize(["a", "b"], n_cells))) == "cell_type"
    with pytest.raises(ca.InputError, match="too many for groups"):
        tables.check_annotation(replace(mapping.cells, annotations=own), mapping.atlas, "clonotype")
