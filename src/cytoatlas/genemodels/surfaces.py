"""A gene's smooth surface as an image: over the cells' own extent, or over an atlas's voxels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from cytoatlas.arrays import Bools, Floats
from cytoatlas.data.atlas import Atlas
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice, check_kind
from cytoatlas.genemodels.model import Rows
from cytoatlas.genemodels.predictor import MAX_ENTRIES

if TYPE_CHECKING:
    from cytoatlas.genemodels.result import GeneModels

UNITS = ("mm", "um", "voxels")
MAX_PIXELS = 4_000_000
_STEPS = {2: 160, 3: 48}
_ATLAS_REACH = 0.1  # of the cells' extent: far enough to bridge missing sections


class Surface(NamedTuple):
    """Values on a grid, with NaN far from the cells. Axis i runs along ``columns[i]``."""

    values: Floats
    columns: tuple[str, ...]
    origin: tuple[float, ...]
    step: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Canvas:
    """A grid with its design, which is the slow part and the same for all genes."""

    models: "GeneModels"
    inside: Bools
    rows: Rows
    columns: tuple[str, ...]
    origin: tuple[float, ...]
    step: tuple[float, ...]
    atlas: Atlas | None = None

    @classmethod
    def over_cells(cls, models: "GeneModels", size: int | None, runner: Runner) -> "Canvas":
        """Cover the cells with square pixels."""
        columns, points = _points(models)
        size, extent = size or _STEPS[len(columns)], np.ptp(points, axis=0)
        if size < 2 or size ** len(columns) > MAX_PIXELS:
            raise InputError(f"size must give from 2 steps to {MAX_PIXELS:,} pixels, not {size}.")
        step = np.full(len(columns), extent.max() / (size - 1))
        everywhere = np.ones(np.rint(extent / step).astype(int) + 1, bool)
        spacing = np.quantile(np.asarray(KDTree(points).query(points, 4)[0])[:, -1], 0.9)
        reach = max(1.25 * float(spacing), step[0])
        return cls._near(models, everywhere, points.min(axis=0), step, reach, None, runner)

    @classmethod
    def over_atlas(cls, models: "GeneModels", atlas: Atlas, unit: str, runner: Runner) -> "Canvas":
        """Cover an atlas's brain, taking the smooth's columns as ap, dv and lr in a unit."""
        check_kind("atlas", atlas, Atlas, "read_atlas")
        check_choice("unit", unit, UNITS)
        if table_coordinates(atlas) is not None:
            raise InputError("An atlas from a table has no grid. Use .surface(gene) or .mean.")
        columns, points = _points(models)
        if len(columns) != 3:
            raise InputError("An atlas needs a smooth of three columns, as in s(ap, dv, lr).")
        sides = np.array(atlas.grid.voxel_size)
        step = sides / {"mm": 1000, "um": 1, "voxels": sides}[unit]
        voxels = points / step
        within = ((voxels > -1) & (voxels < atlas.mask.shape)).all(axis=1).mean()
        if within < 0.5 or np.ptp(voxels, axis=0).max() < 1:
            raise InputError(
                f"As (ap, dv, lr) in {unit}, the cells do not fit the atlas's {atlas.grid}: they "
                f"run from {points.min(axis=0).round(2)} to {points.max(axis=0).round(2)}. Check "
                "the unit and the order of the columns."
            )
        reach = _ATLAS_REACH * float(np.linalg.norm(np.ptp(points, axis=0)))
        return cls._near(models, atlas.mask, np.zeros(3), step, reach, atlas, runner)

    @classmethod
    def _near(
        cls,
        models: "GeneModels",
        mask: Bools,
        origin: Floats,
        step: Floats,
        reach: float,
        atlas: Atlas | None,
        runner: Runner,
    ) -> "Canvas":
        columns, points = _points(models)
        if np.count_nonzero(mask) * models.model.size > MAX_ENTRIES:
            raise InputError(f"The limit for pixels x coefficients is {MAX_ENTRIES:,}.")
        inside, places = mask.copy(), origin + np.argwhere(mask) * step
        inside[mask] = near = KDTree(points).query(places, distance_upper_bound=reach)[0] < reach
        table = typical(models.model.covariates, int(np.count_nonzero(near)))
        table[list(columns)] = places[near]
        rows = models.model.rows_of(table, list(models.formulas), runner)
        return cls(
            models, inside, rows, columns, tuple(origin.tolist()), tuple(step.tolist()), atlas
        )

    def surface(self, gene: str | int) -> Surface:
        """Return a gene's expected value, with the other covariates at their `typical` values."""
        values = np.full(self.inside.shape, np.nan)
        values[self.inside] = self.models.expected(self.rows, self.models.fitted_gene(gene))[:, 0]
        return Surface(values, self.columns, self.origin, self.step)


def table_coordinates(atlas: Atlas) -> Floats | None:
    """Return (voxels, 3) for an atlas that is a table of points, and None for one on a grid."""
    return getattr(atlas, "coordinates", None)


def spatial_columns(models: "GeneModels") -> tuple[str, ...]:
    """Return the columns of the mean's first smooth in two or three, if it has one."""
    for smooth in models.model.predictors["mean"].formula.smooths:
        columns = tuple(variable.columns[0] for variable in smooth.variables)
        if len(set(columns)) == len(columns) > 1:
            return columns
    return ()


def typical(table: pd.DataFrame, rows: int) -> pd.DataFrame:
    """Repeat the commonest level of each factor, and the middle value of each number."""
    middle = len(table) // 2
    usual = {
        name: np.partition(column.to_numpy(), middle)[middle]
        if pd.api.types.is_float_dtype(column)
        else column.mode().iloc[0]
        for name, column in table.items()
    }
    return pd.DataFrame(usual, index=pd.RangeIndex(rows))


def _points(models: "GeneModels") -> tuple[tuple[str, ...], Floats]:
    if not (columns := spatial_columns(models)):
        raise InputError("A surface needs a smooth of two or three columns, as in s(x, y).")
    return columns, np.unique(models.model.covariates[list(columns)].to_numpy(float), axis=0)
