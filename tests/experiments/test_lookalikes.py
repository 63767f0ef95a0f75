import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

import cytoatlas as ca


def panel_of(profiles):
    types, genes = (map(str, range(count)) for count in profiles.shape)
    return ca.Panel.from_matrix(profiles, types, genes)


def test_the_planted_pair_comes_first(fit):
    alike = ca.look_alikes(fit)
    assert alike.pairs(-1).loc[0, ["first", "second"]].tolist() == ["D1", "D2"]
    assert alike.groups()["types"].tolist() == [("D1", "D2")]
    difference = fit.problem.profiles[1] - fit.problem.profiles[2]
    genes = alike.telling_genes("D1", "D2")
    assert genes.index[0] == fit.genes[np.abs(difference).argmax()]
    assert genes.loc[fit.genes[difference.argmax()], "higher_in"] == "D1"
    assert genes["share"].sum() == pytest.approx(1)


@given(st.integers(0, 999), st.integers(3, 25), st.floats(-1, 1))
def test_groups_are_the_connected_components(seed, count, threshold):
    profiles = np.random.default_rng(seed).uniform(0, 9, (count, 6))
    alike, centred = ca.look_alikes(panel_of(profiles)), profiles - profiles.mean(axis=0)
    np.testing.assert_allclose(alike.correlation, 1 - cdist(centred, centred, "cosine"), atol=2e-6)
    labels = connected_components(alike.correlation >= threshold)[1]
    expected = {tuple(map(str, np.flatnonzero(labels == label))) for label in set(labels)}
    groups, pairs = alike.groups(threshold), alike.pairs(threshold)
    assert set(groups["types"]) == {group for group in expected if len(group) > 1}
    assert len(pairs) == np.triu(alike.correlation >= threshold, 1).sum()
    for group in groups.itertuples():
        inside = np.isin(alike.types, group.types)
        assert group.next == alike.correlation[inside][:, ~inside].max(initial=-1)
    for pair in pairs.head(5).itertuples():
        inside = np.isin(alike.types, [pair.first, pair.second])
        assert pair.next == alike.correlation[inside][:, ~inside].max()


def test_twins_a_single_type_and_a_large_panel():
    profiles = np.random.default_rng(0).uniform(0, 9, (1100, 40))
    profiles[1050] = profiles[3]
    alike = ca.look_alikes(panel_of(profiles))
    np.testing.assert_array_equal(alike.correlation, alike.correlation.T)
    assert alike.groups(1)["types"].tolist() == [("3", "1050")]
    assert alike.describe_pair("3", "1050") == "No gene tells them apart."
    assert ca.plot.look_alikes(alike).axes[0].images[0].get_array().shape == (500, 500)
    close = ca.plot.look_alikes(alike, around=["3", "1050"]).axes[0]
    assert close.images[0].get_array().shape[0] <= 14
    assert len(close.collections[0].get_paths()) == 1
    alone = ca.look_alikes(panel_of(profiles[:1]))
    assert alone.groups(-1).empty
    assert alone.pairs(-1).empty
