"""scDesign3's own fits. Each exception is explained in docs/gene-models.md."""

import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.genemodels.splines import cubic_columns, cubic_penalty

# The largest difference that each exception may have.
EXCEPTIONS = {
    ("lineage_factor_gaussian", "Car1"): 2e-3,
    ("lineage_numeric_gaussian", "Mpo"): 2e-3,
    ("lineage_numeric_gaussian", "Klf1"): 1e-2,
    ("gp3d_binomial", "eve_bin"): 0.2,
    ("gp3d_binomial", "hb_bin"): 2e-2,
    ("cr_nb_bam", "Spp1"): 8e-2,
}


@pytest.fixture(scope="module")
def read(reference):
    return lambda name, **options: pd.read_csv(reference / "gene_models" / name, **options)


def check(read, name, rows):
    first = rows.iloc[0]
    table = read(f"inputs/{first['dataset']}.csv.gz")
    models = ca.fit_gene_models(
        table["y_" + rows["gene"]].set_axis(rows["gene"], axis=1),
        table,
        first["mu_formula"],
        first["family"],
        sigma=first["sigma_formula"],
        criterion=first["method"] if name.endswith(("reml", "bam")) else None,
        log1p=first["response"] == "log1p",
    )
    mean, theirs = models.mean, read(f"fitted/{name}.csv.gz")
    for row in rows.itertuples():
        their_mean, where = theirs[f"{row.gene}.mu"], (name, row.gene)
        difference = (mean[row.gene] - their_mean).abs().max() / their_mean.abs().max()
        assert models.status[row.gene] == ("separated" if row.gene == "hb_bin" else "ok"), where
        if where in EXCEPTIONS:
            assert difference < EXCEPTIONS[where], where
        elif row.use == "match":
            assert difference < (2e-2 if "gp" in name else 1e-3), where
            assert models.edf[row.gene] == pytest.approx(row.edf, rel=0.03), where
            slack = 1e-2 if "gp" in name else 1e-4
            assert models.loglik[row.gene] == pytest.approx(row.loglik, slack, 500 * slack), where
        elif row.use == "approx":
            assert difference < 5e-2 or models.aic[row.gene] < row.aic, where
        else:  # for GNLY, R stopped at the optimum
            assert models.loglik[row.gene] > row.loglik - 1e-3, where


@pytest.mark.parametrize(
    "pattern",
    ["celltype|design|offset", "cr_|lineage", "gp100sub_(nb|poisson$|gaussian_)", "gp3d_binomial"],
)
def test_fits_agree_with_r(read, pattern):
    summary = read("summary.csv", dtype={"sigma_formula": str})
    summary = summary[summary["model"].str.match(pattern) & (summary["use"] != "underfit")]
    assert len(summary)
    for name, rows in summary.groupby("model"):
        check(read, name, rows)


def test_the_cubic_basis_and_its_predictions_are_mgcvs(read):
    knots, design = read("basis/cr_knots.csv")["knot"].to_numpy(), read("basis/cr_design.csv")
    columns = cubic_columns(design.pop("pseudotime").to_numpy(), knots)
    np.testing.assert_allclose(columns, design, atol=1e-8)
    np.testing.assert_allclose(cubic_penalty(knots), read("basis/cr_penalty.csv"), rtol=1e-7)

    table, theirs = read("inputs/pancreas.csv.gz"), read("basis/cr_nb_predict.csv")
    models = ca.fit_gene_models(table[["y_Pyy", "y_Chgb", "y_Neurog3"]], table, "s(pseudotime)")
    np.testing.assert_allclose(models.predict(theirs).mean, theirs.iloc[:, 1:], rtol=2e-3)
