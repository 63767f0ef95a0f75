"""Meinshausen's bound on the error, for voxels with a single type (paper II, 3.1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cytoatlas.arrays import Bools, Floats
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.engine.twins import cosines
from cytoatlas.errors import InputError, check_kind

MOST_TYPES = 500  # its time grows with the fourth power of the types
_ZERO_KAPPA = 1e-13  # of the largest possible, 1 / G


@dataclass(frozen=True, eq=False, repr=False)
class ErrorBound:
    """The result of `error_bound`. The paper finds the bound very loose, and so it is.

    Attributes
    ----------
    covariance
        Sigma, (types, types) (Eq. 7-8).
    kappa
        (types,): the minimal positive eigenvalue with that type alone in the support (Eq. 13).
    constant
        K.
    """

    fit: Fit
    covariance: Floats
    kappa: Floats
    constant: float

    @cached_property
    def slopes(self) -> Floats:
        """(types,): the bound on the L1 error per unit of sigma (Eq. 14). NaN where none holds."""
        real = self.covariance.diagonal() > 0
        smallest = self.covariance[np.ix_(real, real)].min(initial=1)
        scale = self.kappa * np.sqrt(len(self.fit.problem.genes) * max(smallest, 0))
        return 8 * self.constant / np.where(scale > 0, scale, np.nan)

    def single(self, cell_type: str | int) -> Floats:
        """Return the `single_type_density`."""
        return single_type_density(self.fit, cell_type)

    def relative(self, cell_type: str | int, sigma: float) -> Floats:
        """Return, as (ap, dv, lr), the bound over the density where it is alone, else NaN."""
        if not sigma >= 0:
            raise InputError(f"sigma must be 0 or more, not {sigma!r}.")
        single, slope = (
            single_type_density(self.fit, cell_type),
            self.slopes[self.fit.type_index(cell_type)],
        )
        return np.asarray(slope * sigma / np.where(single > 0, single, np.nan))

    def table(self) -> pd.DataFrame:
        """Sum up each type. At ``largest_sigma``, the bound equals its median single density."""
        rows = self.fit.density[np.flatnonzero(_is_alone(self.fit))]
        singles = pd.Series(rows.data).groupby(rows.indices)
        columns = range(len(self.kappa))
        return pd.DataFrame(
            {
                "single_voxels": singles.size().reindex(columns, fill_value=0).to_numpy(),
                "kappa": self.kappa,
                "bound_per_sigma": self.slopes,
                "largest_sigma": singles.median().reindex(columns).to_numpy() / self.slopes,
            },
            index=pd.Index(self.fit.types, name="type"),
        )


def single_type_density(fit: Fit, cell_type: str | int) -> Floats:
    """Return, as (ap, dv, lr), a type's density where it is the only type (Eq. 15)."""
    return fit.volume(cell_type) * fit.atlas.to_volume(_is_alone(fit).astype(np.float32))


def _is_alone(fit: Fit) -> Bools:
    return np.asarray(np.diff(fit.density.indptr) == 1)


def error_bound(
    fit: Fit, *, eta: float = 0.15, constant: float | None = None, runner: Runner | None = None
) -> ErrorBound:
    """Bound the error that Gaussian noise in the expression causes where only one type is.

    With probability 1 - eta, it is at most ``8 K sigma / (kappa sqrt(G min(Sigma)))``.

    Parameters
    ----------
    constant
        K, which the paper does not define. The default, with
        ``K^2 = 2 log(sqrt(2) T / (sqrt(pi) eta))``, has not been checked against its source.
    """
    check_kind("fit", fit, Fit, "fit")
    fit.problem.require_own_types()
    n_types, n_genes = fit.problem.profiles.shape
    if n_types > MOST_TYPES:
        raise InputError(f"The error bound takes up to {MOST_TYPES:,} types, not {n_types:,}.")
    if not 0 < eta < 0.2:
        raise InputError(f"eta must lie between 0 and 0.2, not {eta!r}.")
    if constant is None:
        constant = float(np.sqrt(2 * np.log(np.sqrt(2 / np.pi) * n_types / eta)))
    if not constant > 0:
        raise InputError(f"The constant K must be positive, not {constant!r}.")

    gram, kappa = cosines(fit.problem.profiles), np.zeros(n_types)
    real = np.flatnonzero(gram.diagonal() > 0)  # a profile of zeros is never fitted
    if real.size:
        values, vectors = np.linalg.eigh(gram[np.ix_(real, real)])
        points = vectors * np.sqrt(values.clip(min=0))  # the same cosines in few dimensions

        def with_negative(t: int) -> float:
            return _nearest_to_origin(points * np.where(np.arange(real.size) == t, -1, 1)[:, None])

        negative = (runner or Runner()).map("Error bound", with_negative, range(real.size))
        kappa[real] = np.minimum(list(negative), _nearest_to_origin(points))
    kappa[kappa < _ZERO_KAPPA] = 0
    return ErrorBound(fit, gram / n_genes, kappa / n_genes, constant)


def _nearest_to_origin(points: Floats) -> float:
    """Return the least squared length over the simplex of the rows, by way of NNLS.

    Weights that bring (point, 1) nearest to (0, 1) are the wanted ones, times a factor.
    """
    from cytoatlas.engine.solver import Solver  # so that viewing never loads numba

    lifted = np.column_stack([points, np.ones(len(points))])
    target = np.eye(lifted.shape[1])[-1:]
    weights = Solver(lifted).solve(target, np.arange(lifted.shape[1]))[0][0]
    return float(np.sum((weights @ points / weights.sum()) ** 2))
