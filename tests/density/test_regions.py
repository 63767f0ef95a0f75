import numpy as np
import pandas as pd
import pytest
from helpers import TYPES

import cytoatlas as ca


@pytest.mark.parametrize("hemisphere", [None, "right"])
def test_the_table_equals_plain_sums(phantom, hemisphere):
    phantom.volumes[2, 2, 7, :40] = np.nan
    atlas = ca.Atlas.from_matrix(phantom.volumes[phantom.mask], phantom.genes, phantom.mask)
    fit, annotation = ca.fit(atlas, phantom.panel()), phantom.atlas().annotation
    table = ca.region_table(fit, annotation, hemisphere=hemisphere)
    side = np.arange(10) >= (5 if hemisphere else 0)
    assert len(table) == 15
    for row in table.itertuples():
        volume, inside = (
            fit.volume(row.type).astype(float),
            (phantom.labels == row.region_id) & side,
        )
        total = volume[phantom.mask & side]
        assert row.voxels == inside.sum()
        assert row.sum == pytest.approx(np.nansum(volume[inside]))
        assert row.mean == pytest.approx(np.nanmean(volume[inside]))
        assert row.fraction == pytest.approx(np.nansum(volume[inside]) / np.nansum(total))
        assert row.localization == pytest.approx(
            np.nansum(volume[inside] ** 2) / np.nansum(total**2)
        )
        correlation = fit.volume(row.type, "correlation")[inside]
        assert row.correlation == pytest.approx(np.nanmean(correlation), abs=1e-6)

    volumes = np.stack([fit.volume(name) for name in TYPES], axis=-1)
    from_array = ca.region_table(volumes, annotation, names=TYPES, hemisphere=hemisphere)
    pd.testing.assert_frame_equal(from_array, table[from_array.columns])
    one = ca.region_table(fit, annotation, hemisphere=hemisphere, types=["Everywhere"])
    pd.testing.assert_frame_equal(one, table.tail(5).reset_index(drop=True))


def test_shares_within_a_parent(phantom):
    table = ca.region_table(phantom.truth, phantom.atlas().annotation, within="OLF", types=["1"])
    assert table["name"].tolist() == ["Olfactory areas, other", "Olfactory bulb"]
    assert table[["fraction", "volume_share"]].to_numpy().tolist() == [[0, 0.5], [1, 0.5]]


def test_the_root_is_never_on_top_and_an_empty_type_has_no_top(phantom):
    profiles = np.r_[phantom.profiles, np.zeros((1, 60))]
    fit = ca.fit(
        phantom.atlas(), ca.Panel.from_matrix(profiles, [*TYPES, "Nowhere"], phantom.genes)
    )
    assert ca.top_regions(fit, level=["MOB"]).loc["Right back", "acronym"] == "MOB"
    assert ca.top_regions(fit).loc["Nowhere"].isna().all()
    assert ca.types_by_region(fit, level=1) == {
        "CTX": ["Left front", "Everywhere"],
        "CB": ["Right back"],
    }
    assert ca.region_table(fit, types=["Nowhere"])["fraction"].eq(0).all()
    totals = fit.to_numpy().sum(axis=0)
    np.testing.assert_allclose(ca.type_table(fit)["share"], totals / totals.sum(), rtol=1e-5)


def test_origin_ranks(phantom):
    ranks = ca.origin_ranks(phantom.fit(), {"Right back": "CB", "Everywhere": "MOB"})
    assert ranks["acronym"].tolist() == ["CB", "OLF"]
    assert ranks["rank_by_density"].tolist() == [1, 3]
    assert ranks.loc["Right back", "rank_by_correlation"] == 1


@pytest.mark.parametrize(
    ("change", "names", "cause"),
    [
        (lambda maps: maps[1:], None, "grids differ"),
        (lambda maps: maps - 1, None, "negative"),
        (lambda maps: maps, ["a", "b"], "3 maps"),
    ],
)
def test_bad_maps_are_refused(phantom, change, names, cause):
    with pytest.raises(ca.InputError, match=cause):
        ca.region_table(change(phantom.truth), phantom.atlas().annotation, names=names)


def test_types_in_a_region_agree_with_the_table(phantom):
    fit = phantom.fit()
    ranked = ca.types_in_region(fit, "CTX", hemisphere="left")
    rows = (
        ca.region_table(fit, level=1, hemisphere="left").query("acronym == 'CTX'").set_index("type")
    )
    assert list(ranked.index) == ["Left front", "Everywhere", "Right back"]
    for column in ("voxels", "sum", "mean", "fraction", "localization", "correlation"):
        np.testing.assert_allclose(ranked[column], rows[column][ranked.index])
    np.testing.assert_allclose(ranked["proportion"], ranked["sum"] / rows["sum"].sum())
    assert ca.types_in_region(phantom.fit(region="CB"), "CTX")["proportion"].isna().all()
