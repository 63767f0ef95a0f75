"""The same fits by SPAMS and SciPy, each by its fastest route that we know."""

import numpy as np
import spams
from scipy.optimize import nnls

_NNLS = {"lambda1": 0.0, "lambda2": 0.0, "pos": True, "mode": 2}


def spams_direct(expression: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Fit float64 (voxels, genes) to (types, genes), and return dense densities."""
    unit, lengths = _unit_columns(profiles)
    return spams.lasso(expression.T, D=unit, **_NNLS).T.toarray() / lengths


def spams_after_qr(expression: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Fit likewise, after projecting onto the profiles' span."""
    unit, lengths = _unit_columns(profiles)
    axes, triangle = np.linalg.qr(unit)
    found = spams.lasso((expression @ axes).T, D=np.asfortranarray(triangle), **_NNLS)
    return found.T.toarray() / lengths


def spams_masked(filled: np.ndarray, measured: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Fit with gaps, which `filled` holds as zeros."""
    unit, lengths = _unit_columns(profiles)
    return spams.lassoMask(filled.T, unit, measured.T, **_NNLS).T.toarray() / lengths


def scipy_each(expression: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Fit each voxel on its measured genes."""
    columns, rows = np.ascontiguousarray(profiles.T), expression.astype(np.float64)
    return np.array([nnls(columns[~np.isnan(row)], row[~np.isnan(row)])[0] for row in rows])


def _unit_columns(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.linalg.norm(profiles, axis=1)
    return np.asfortranarray(profiles.T / lengths), lengths
