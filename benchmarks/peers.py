"""The same fits by SPAMS and SciPy, each by its fastest route that we know."""

from typing import NamedTuple

import numpy as np
import spams
from scipy.optimize import nnls
from scipy.sparse import csc_matrix, csr_array

_NNLS = {"lambda1": 0.0, "lambda2": 0.0, "pos": True, "mode": 2}


def spams_direct(expression: np.ndarray, profiles: np.ndarray) -> csr_array:
    """Fit float64 (voxels, genes) to (types, genes)."""
    unit, lengths = _unit_columns(profiles)
    return _densities(spams.lasso(np.asfortranarray(expression.T), D=unit, **_NNLS), lengths)


def spams_after_qr(expression: np.ndarray, profiles: np.ndarray) -> csr_array:
    """Fit likewise, after projecting onto the profiles' span."""
    unit, lengths = _unit_columns(profiles)
    axes, triangle = np.linalg.qr(unit)
    found = spams.lasso((expression @ axes).T, D=np.asfortranarray(triangle), **_NNLS)
    return _densities(found, lengths)


class UnitGram(NamedTuple):
    """What `spams_from_gram` needs once for all voxels."""

    unit: np.ndarray
    lengths: np.ndarray
    gram: np.ndarray

    @classmethod
    def of(cls, profiles: np.ndarray) -> "UnitGram":
        """Prepare (types, genes)."""
        unit, lengths = _unit_columns(profiles)
        return cls(unit, lengths, (unit.T @ unit).T)


def spams_from_gram(expression: np.ndarray, panel: UnitGram) -> csr_array:
    """Fit likewise, with the products left to BLAS. This is the fastest route for many types."""
    found = spams.lasso(expression.T, Q=panel.gram, q=(expression @ panel.unit).T, **_NNLS)
    return _densities(found, panel.lengths)


def spams_masked(filled: np.ndarray, measured: np.ndarray, profiles: np.ndarray) -> csr_array:
    """Fit with gaps, which `filled` holds as zeros."""
    unit, lengths = _unit_columns(profiles)
    return _densities(spams.lassoMask(filled.T, unit, measured.T, **_NNLS), lengths)


def scipy_each(expression: np.ndarray, profiles: np.ndarray) -> np.ndarray:
    """Fit each voxel on its measured genes."""
    columns, rows = np.ascontiguousarray(profiles.T), expression.astype(np.float64)
    return np.array([nnls(columns[~np.isnan(row)], row[~np.isnan(row)])[0] for row in rows])


def _densities(found: csc_matrix, lengths: np.ndarray) -> csr_array:
    parts = found.data / lengths[found.indices], found.indices, found.indptr
    return csr_array(parts, shape=found.shape[::-1])


def _unit_columns(profiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    lengths = np.linalg.norm(profiles, axis=1)
    return np.asfortranarray(profiles.T / lengths), lengths
