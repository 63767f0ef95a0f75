"""Gene models beside R's mgcv on the same cores, and their memory on a large sparse input."""

import os
import shutil
import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from timing import print_table, race, seconds

import cytoatlas as ca

GENES = 100
FACTORS = "cell_type + batch + condition"
CURVE = "s(pseudotime, k=10, bs='cr')"
SURFACE = "s(x, y, bs='gp', k=400)"
# The formula, the number of cells (those of scDesign3's examples), and the families.
CASES = (
    (FACTORS, 6276, ("gaussian", "poisson", "nb")),
    (CURVE, 2087, ("gaussian", "poisson", "nb")),
    (SURFACE, 2696, ("gaussian", "nb")),
)
NO_R = (
    "Rscript is not on PATH, so mgcv is not timed. Install it with `micromamba install -c "
    "conda-forge r-base r-mgcv`, or on Debian `apt-get install r-base-core r-cran-mgcv`."
)


def simulate(formula: str, n_cells: int, n_genes: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Draw negative binomial genes, from scarce to abundant, that follow a formula's columns."""
    random = np.random.default_rng(0)
    cells = pd.DataFrame(random.random((n_cells, 3)), columns=["pseudotime", "x", "y"])
    effect = np.zeros((n_cells, n_genes))
    for name, levels, spread in (("cell_type", 9, 1), ("batch", 2, 0.3), ("condition", 2, 0.1)):
        codes = random.integers(levels, size=n_cells)
        cells[name] = [f"{name} {code}" for code in codes]
        effect += random.normal(0, spread, (levels, n_genes))[codes]
    if formula != FACTORS:
        places = cells[["pseudotime"] if formula == CURVE else ["x", "y"]].to_numpy()
        waves = np.sin(places @ random.normal(0, 10, (places.shape[1], 30)) + np.arange(30))
        effect = waves @ random.normal(0, 0.25, (30, n_genes))
    mean = np.exp(effect + random.uniform(-2, 3, n_genes))
    size = random.uniform(0.5, 5, n_genes)
    return pd.DataFrame(random.poisson(random.gamma(size, mean / size))).add_prefix("g"), cells


def in_r(
    counts: pd.DataFrame, cells: pd.DataFrame, formula: str, family: str
) -> tuple[float, pd.DataFrame]:
    """Return the seconds that mgcv's fits take, without starting R or reading, and the means."""
    with tempfile.TemporaryDirectory() as folder:
        counts.to_csv(Path(folder, "counts.csv"), index=False)
        cells.to_csv(Path(folder, "cells.csv"), index=False)
        script, cores = Path(__file__).with_suffix(".R"), str(ca.Runner().threads)
        printed = subprocess.check_output(
            ["Rscript", script, folder, formula, family, cores],
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"},
        )
        return float(printed), pd.read_csv(Path(folder, "means.csv"))


def compare(formula: str, n_cells: int, family: str, rounds: int) -> list[str]:
    """Time one model. For the surface R fits one gene on each core, and its time is scaled."""
    counts, cells = simulate(formula, n_cells, GENES)
    counts = np.log1p(counts) if family == "gaussian" else counts
    knots = cells[:2000] if formula == SURFACE else None
    fit = partial(ca.fit_gene_models, counts, cells, formula, family, knots=knots)
    if formula == SURFACE:
        results = []
        ours = seconds(lambda: results.append(fit().mean))
        mean, counts = results[0], counts.iloc[:, : ca.Runner().threads]
    else:
        ours, mean = race({"ours": lambda: fit().mean}, rounds)["ours"]
    row = [f"`{formula}`", family, f"{n_cells:,}", f"{ours:.3g} s"]
    if not shutil.which("Rscript"):
        return [*row, "", "", ""]
    theirs, their_mean = in_r(counts, cells, formula, family)
    theirs *= GENES / counts.shape[1]
    differences = (mean[their_mean.columns] - their_mean).abs().max() / their_mean.abs().max()
    return [*row, f"{theirs:.3g} s", f"{theirs / ours:.0f}x", f"{differences.median():.0e}"]


def large(family: str, n_genes: int, n_cells: int = 50_000) -> list[str]:
    """Fit many sparse genes, and trace the memory that the fit allocates."""
    counts, cells = simulate(CURVE, n_cells, GENES)
    thinned = np.random.default_rng(0).binomial(counts, 0.05).astype(np.float32)
    matrix = sparse.hstack([sparse.csr_array(thinned)] * (n_genes // GENES), format="csr")
    tracemalloc.start()
    taken = seconds(lambda: ca.fit_gene_models(matrix, cells, CURVE, family))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    filled = f"{matrix.nnz / n_cells / n_genes:.0%}"
    return [f"{n_cells:,} x {n_genes:,}", filled, family, f"{taken:.3g} s", f"{peak / 1e6:.0f} MB"]


def main(rounds: int) -> None:
    """Print the comparison over 100 genes, and the large fit."""
    if not shutil.which("Rscript"):
        print(NO_R, end="\n\n")
    rows = [
        compare(f, cells, family, rounds) for f, cells, families in CASES for family in families
    ]
    print_table(
        ["model", "family", "cells", "cytoatlas", "mgcv", "faster by", "median difference"], rows
    )
    rows = [large("gaussian", 2000), large("nb", 200)]
    print_table(["cells x genes", "non-zero", "family", "with a cr smooth", "peak memory"], rows)


if __name__ == "__main__":
    main(3)
