import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import cytoatlas as ca
from cytoatlas.io.covariates import read_covariates

CLEAN = "cell,type,t\nc1,None,0.5\nc2,B cell,1.25\nc3,B cell,NA\n"


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_models_reopen_as_they_were_saved(container, tmp_path):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((200, 3)), columns=["t", "x", "y"])
    table = table.assign(code=np.arange(200) % 3, on=table["x"] > 0.5, size=table["y"] + 1)
    counts = container(random.poisson([3, 0, 9], (200, 3)))
    formula = "factor(code) + s(t, k=4, by=on) + s(x, y, k=6) + offset(log(size))"
    saved = ca.fit_gene_models(counts, table, formula, "zip")
    ca.save(saved, tmp_path / "study")
    opened = ca.load(tmp_path / "study").gene_models
    assert opened.hash == saved.hash
    for view in (
        lambda models: models.table(),
        lambda models: models.zero,
        lambda models: models.residuals(),
        lambda models: models.predict(table[:5]).se,
    ):
        pd.testing.assert_frame_equal(view(opened), view(saved))

    path = tmp_path / "study/gene_models.npz"
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ca.InputError, match="damaged"):
        _ = ca.load(tmp_path / "study").gene_models


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "type,t,barcode\n,(h),\nNone,0.5,c1\nB cell,1.25,c2\nB cell,,c3\n",
        "My cells\n\n# a note\n" + CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("cell,type", "type").replace(",", "\t"),
        CLEAN.replace("cell,type", ",type").replace("\n", ",,\r\n"),
    ],
)
def test_covariates_as_people_save_them(text, tmp_path):
    (tmp_path / "cells.csv").write_text(text)
    table = read_covariates(tmp_path / "cells.csv")
    assert list(table.index) == ["c1", "c2", "c3"]
    assert list(table["type"]) == ["None", "B cell", "B cell"]
    np.testing.assert_array_equal(table["t"], [0.5, 1.25, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t\n" + "".join(f"0.{n}\n" for n in range(20)) + "0.5x\n", "line 22: t holds numbers"),
        ("cell;library\na;1,250\nb;2,300\n", "fraction or thousands"),
        ("t;library\n0,5;1.250\n0,7;2.300\n", "fraction or thousands"),
        ("a,0.5\nb,0.7\n", "needs a header"),
    ],
)
def test_doubtful_covariates_are_refused(text, message, tmp_path):
    (tmp_path / "cells.csv").write_text(text)
    with pytest.raises(ca.InputError, match=message):
        read_covariates(tmp_path / "cells.csv")


@pytest.mark.parametrize(
    "labels",
    [[*map(str, range(15)), "doublet"], ["1.1", "1.10", "1.2", "2"], ["0", "1,0", "1,1", "2"]],
)
def test_labels_that_look_like_numbers_stay_labels(labels, tmp_path):
    table = pd.DataFrame({"cluster": labels * 8, "t": 1.125})
    table.to_csv(tmp_path / "cells.csv", index=False)
    assert read_covariates(tmp_path / "cells.csv").to_dict() == table.to_dict()
    table.assign(Gad1=1, Sst=2).to_csv(tmp_path / "counts.csv", index=False)
    cells = ca.read_cells(tmp_path / "counts.csv", genes_in="columns")
    assert list(cells.annotations["cluster"]) == labels * 8


@pytest.mark.parametrize(
    "covariates",
    [
        {"spatial1": 8000, "library": 900, "pseudotime1": -1},
        {"x": 10, "y": 20, "z": 30},
        {"doublet_score": 0.25, "shift": -3},
    ],
)
def test_covariates_beside_the_counts_are_not_genes(covariates, tmp_path):
    random = np.random.default_rng(0)
    counts = pd.DataFrame(random.poisson(20, (40, 4)), columns=["Gad1", "Sst", "Vip", "Pvalb"])
    table = counts.assign(cell_type=["a", "b"] * 20, **covariates)
    table.to_csv(tmp_path / "counts.csv", index=False)
    for given in (tmp_path / "counts.csv", table):
        cells = ca.read_cells(given)
        models = ca.fit_gene_models(cells, mean="cell_type + offset(log(total_counts))")
        assert models.genes == tuple(counts)
        np.testing.assert_array_equal(models.covariates["total_counts"], counts.sum(axis=1))
        assert cells.annotations.iloc[0].to_dict() == {"cell_type": "a", **covariates}


def test_fly_genes_and_estimated_counts_stay_genes():
    counts = pd.DataFrame(np.arange(200.0).reshape(40, 5), columns=["y", "z", "w", "eve", "hb"])
    counts["hb"] += 0.5
    counts.loc[3, "eve"] += 0.5
    assert ca.read_cells(counts).genes == tuple(counts)
