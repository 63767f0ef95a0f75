"""Tables whose numbers could be taken two ways: numbered clusters, and logarithms of any base."""

import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.density.calibration import calibrate_weighted

RNG = np.random.default_rng(0)
COUNTS = RNG.lognormal(0, 1.8, 6000) * RNG.lognormal(0, 0.3, (6, 6000))
COUNTS *= RNG.random(COUNTS.shape) < np.linspace(0.5, 1, 6)[:, None]
SHARES = COUNTS / COUNTS.sum(axis=1, keepdims=True)
GENES = np.array([f"Gene{g}" for g in range(6000)])
CLASSES = ["Glia", "Neuron", "Neuron", "Glia", "Blood", "Neuron"]
BY_CLASS = pd.DataFrame({"cluster": range(6), "class": CLASSES}).sort_values("class")


def read(values, genes=GENES, **options):
    return ca.read_panel(pd.DataFrame(values.T, genes, list("012345")), **options)


def levels(panel):
    return calibrate_weighted(panel, np.arange(200), offset=True)[1]


@pytest.mark.parametrize("scale", ["auto", "log"])
@pytest.mark.parametrize(("base", "total"), [(2, 1e6), (np.e, 1e6), (10, 1e6), (np.e, 1e4)])
def test_the_base_is_found_after_genes_were_filtered_out(base, total, scale):
    panel = read(np.log1p(total * SHARES[:, :5400]) / np.log(base), GENES[:5400], scale=scale)
    np.testing.assert_allclose(levels(panel), levels(read(COUNTS[:, :5400], GENES[:5400])))


@pytest.mark.parametrize(("scale", "log"), [("ln", np.log), ("log10", np.log10)])
def test_the_base_of_a_few_genes_can_be_set(scale, log):
    cpm = 1e6 * SHARES[:, :300]
    usual = read(np.log2(1 + cpm), GENES[:300], scale="log")
    assert "assumes base 2" in usual.source.notes[0]
    np.testing.assert_allclose(levels(read(log(1 + cpm), GENES[:300], scale=scale)), levels(usual))


@pytest.mark.parametrize("largest", [2, 5, 20])
def test_small_counts_are_not_taken_for_filtered_logarithms(largest):
    assert read(COUNTS / COUNTS.max() * largest).scale == "counts"


@pytest.mark.parametrize(
    "table",
    [
        BY_CLASS.reset_index(drop=True),
        BY_CLASS.reset_index(drop=True).reset_index(),
        BY_CLASS.set_index("cluster").rename_axis(None),
    ],
)
def test_row_numbers_are_not_taken_for_numbered_clusters(table, tmp_path):
    table.to_csv(tmp_path / "classes.csv")
    for taxonomy in (table, tmp_path / "classes.csv"):
        assert read(COUNTS, taxonomy=taxonomy).taxonomy == {"class": tuple(CLASSES)}


def test_two_columns_that_could_hold_the_types_are_refused():
    with pytest.raises(ca.InputError, match="both 'cluster' and 'rank'"):
        read(COUNTS, taxonomy=BY_CLASS.assign(rank=range(6)))


def test_types_with_no_group_stand_alone(tmp_path):
    BY_CLASS.replace("Neuron", "NA").to_csv(tmp_path / "classes.csv", index=False)
    for taxonomy in (tmp_path / "classes.csv", {"class": {0: "Glia", 3: "Glia", 4: "Blood"}}):
        found = read(COUNTS, taxonomy=taxonomy).taxonomy["class"]
        assert found == ("Glia", "1", "2", "Glia", "Blood", "5")


def test_a_number_never_picks_another_numbered_cluster():
    panel = ca.Panel.from_matrix(np.eye(3), ["1", "2", "3"], "abc")
    assert ca.drop_types(panel, 3).types == ("1", "2")
    assert ca.drop_types(panel, "2").types == ("1", "3")
    with pytest.raises(ca.InputError, match="may mean the type '2', or '3'"):
        ca.drop_types(panel, 2)


def test_a_column_of_ids_is_never_a_type():
    table, ids = pd.DataFrame(COUNTS.T, GENES, list("abcdef")), RNG.permutation(6000) + 11_000
    panel = ca.read_panel(table.assign(**{"NCBI gene (formerly Entrezgene) ID": ids}))
    assert (panel.types, panel.source.gene_ids["Gene0"]) == (tuple("abcdef"), (str(ids[0]),))
    with pytest.raises(ca.InputError, match="'locus' has another whole number for each gene"):
        ca.read_panel(table.assign(locus=ids))
