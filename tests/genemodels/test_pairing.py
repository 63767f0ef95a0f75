"""Each cell must get its own row of the covariates, or the table must be refused."""

import anndata
import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.genemodels.description import describe_models
from cytoatlas.io.covariates import read_with_covariates

N = 60
VALUES = np.arange(N) / 7
SHUFFLE = np.random.default_rng(0).permutation(N)
NUMBERS, BARCODES = np.arange(1000, 1000 + N), [f"AAAC{n}-1" for n in range(N)]


def counts_named(names):
    return pd.DataFrame({"Gad1": np.arange(N) % 5}, names)


def paired(counts, covariates):
    models = ca.fit_gene_models(counts, covariates, "t", "gaussian")
    return models.covariates["t"].to_numpy(), "\n".join(describe_models(models))


def from_files(names, table, folder, **options):
    (folder := folder / str(len(list(folder.iterdir())))).mkdir()
    data = anndata.AnnData(counts_named([*map(str, names)]).astype(float))
    data.write_h5ad(folder / "cells.h5ad")
    table.to_csv(folder / "cells.csv", **{"index": False} | options)
    return read_with_covariates(folder / "cells.h5ad", folder / "cells.csv", ca.Runner())


def test_covariates_without_names_pair_in_order(tmp_path):
    data, table = anndata.AnnData(np.arange(N)[:, None] % 5.0)[SHUFFLE], pd.DataFrame({"t": VALUES})
    ranked = table.assign(rank=SHUFFLE[::-1] + 1)
    for counts, covariates in [
        (data, {"t": VALUES}),
        (data, table),
        (counts_named(SHUFFLE), {"t": VALUES}),
        (from_files(SHUFFLE, table, tmp_path), None),
        (counts_named(None), ranked.assign(rank=SHUFFLE)),
        (counts_named(np.arange(N) + 1), ranked),
        (counts_named(None), table.set_axis(np.arange(N) + 1)),
        (counts_named(None), table.assign(cell_id=np.arange(N) + 1)),
        (counts_named(None), table.set_axis(BARCODES)),
        (counts_named(BARCODES), table.set_axis(2 * SHUFFLE)),
        (counts_named(BARCODES), table.assign(cell_id=np.arange(N) + 1)),
    ]:
        found, said = paired(counts, covariates)
        np.testing.assert_allclose(found, VALUES)
        assert "with the cells in order" in said


@pytest.mark.parametrize("title", ["cell_id", "EntityID", "label", "sample", "CB", "anything"])
@pytest.mark.parametrize(
    "names", [NUMBERS, BARCODES, NUMBERS + 2 * 10**18, [f"{n:04}" for n in range(N)]]
)
def test_a_column_of_ids_is_found_by_its_values(title, names, tmp_path):
    table = pd.DataFrame({"t": VALUES, title: names}).iloc[SHUFFLE].reset_index(drop=True)
    for counts, covariates in [
        (counts_named(names), table),
        (from_files(names, table, tmp_path), None),
        (from_files(names, table[[title, "t"]], tmp_path), None),
        (from_files(names, table, tmp_path, index=True), None),
    ]:
        found, said = paired(counts, covariates)
        np.testing.assert_allclose(found, VALUES)
        assert f"with the cells by {title}" in said
    with pytest.raises(ca.InputError, match="no row for 1 of the 60 cells"):
        from_files([*names[:-1], 9999], table, tmp_path)


@pytest.mark.parametrize("names", [None, NUMBERS])
def test_an_index_of_integers_holds_labels(names):
    counts, table = counts_named(names), pd.DataFrame({"t": VALUES}, names)
    np.testing.assert_allclose(paired(counts, table.iloc[SHUFFLE])[0], VALUES)
    np.testing.assert_allclose(paired(counts.iloc[5::2], table)[0], VALUES[5::2])


def test_doubtful_pairs_are_refused():
    table = pd.DataFrame({"t": VALUES})
    for names, covariates, message in [
        (SHUFFLE, table, "by number or in order"),
        (None, table.iloc[SHUFFLE].reset_index(), "by number or in order"),
        (BARCODES, table.assign(CB=[name[:-2] for name in BARCODES]), "no row for 60"),
        (BARCODES, table.assign(barcode=[*BARCODES[1:], BARCODES[1]]), "names repeat"),
        (NUMBERS, table.set_axis(NUMBERS + 1), "no row for 1 of"),
    ]:
        with pytest.raises(ca.InputError, match=message):
            paired(counts_named(names), covariates)
