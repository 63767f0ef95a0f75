"""What each gene counts for in a fit, and how well the fit explains it."""

import numpy as np
import pandas as pd

from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner


def gene_table(fit: Fit, *, runner: Runner | None = None) -> pd.DataFrame:
    """Return one row for each gene that was used.

    Returns
    -------
    DataFrame
        ``weight`` is 1 for the usual gene. ``r`` is the correlation of the fitted with the
        observed values over voxels, ``residual`` the relative size of what is left, and
        ``left_over`` its mean, which is positive where the panel has too little of the gene.
    """
    sums, weights = fit.gene_sums(runner or Runner()), fit.problem.design.weights
    with np.errstate(invalid="ignore", divide="ignore"):
        _, left, left_squares, values, squares, products = sums / sums[0]
        variance, left_variance = squares - values**2, left_squares - left**2
        shared = products - values * left
        fitted_variance = variance - 2 * shared + left_variance
        varies = (variance > 1e-12 * squares) & (fitted_variance > 1e-12 * squares)
        columns = {
            "panel_gene": [fit.match.pairs[gene] for gene in fit.genes],
            "weight": 1.0 if weights is None else weights,
            "r": np.where(
                varies, (variance - shared) / np.sqrt(variance * fitted_variance), np.nan
            ),
            "residual": np.where(squares > 0, np.sqrt(left_squares / squares), np.nan),
            "left_over": left,
        }
    return pd.DataFrame(columns, pd.Index(fit.genes, name="gene"))
