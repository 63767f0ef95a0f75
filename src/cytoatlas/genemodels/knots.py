"""Knots that the user gives, in any of the shapes that come naturally."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cytoatlas.arrays import Floats
from cytoatlas.errors import InputError
from cytoatlas.genemodels.formula import Smooth

Knots = pd.DataFrame | Mapping[Any, Any] | ArrayLike | None


class KnotChoice:
    """Finds each smooth's knots, and notices if none of them wanted those that were given."""

    def __init__(self, knots: Knots, covariates: pd.DataFrame) -> None:
        self._knots, self._covariates, self._used = knots, covariates, knots is None

    def of(self, smooth: Smooth) -> Floats | None:
        """Return (knots, dimensions), or None to have them placed."""
        try:
            knots = None if self._knots is None else self._find(smooth)
        except (TypeError, ValueError, IndexError) as error:
            raise InputError(f"The knots for {smooth.label} cannot be read: {error}") from None
        if knots is None or knots.ndim != 2 or knots.shape[1] != len(smooth.variables):
            return None
        if not np.isfinite(knots).all():
            raise InputError(f"The knots for {smooth.label} must be finite.")
        self._used = True
        return knots

    def check_used(self) -> None:
        """Refuse knots that fit no smooth."""
        if not self._used:
            raise InputError(
                "The knots fit no s() in the formulas. Give a table or a dict with the smooth's "
                "columns, or an array of (knots, dimensions)."
            )

    def _find(self, smooth: Smooth) -> Floats | None:
        given, names = self._knots, tuple(variable.label for variable in smooth.variables)
        if isinstance(given, pd.DataFrame | Mapping) and all(name in given for name in names):
            return np.column_stack([np.asarray(given[name], float) for name in names])
        if isinstance(given, Mapping):
            given = given.get(names, given.get(smooth.label))
        elif isinstance(given, pd.DataFrame) and given.columns.isin(self._covariates.columns).any():
            return None
        if given is None:
            return None
        array = np.asarray(given)
        array = array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array
        if array.ndim == 1 and len(names) > 1 and array.dtype.kind in "iub":  # rows of cells
            return np.column_stack([v.numbers(self._covariates)[array] for v in smooth.variables])
        return (array[:, None] if array.ndim == 1 else array).astype(float)
