"""What is to be fitted: the voxels, the genes, and the profiles on those genes."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol, runtime_checkable

import numpy as np

from cytoatlas.arrays import Floats, Ints, spread_over, take_columns
from cytoatlas.data.atlas import Atlas, Rows
from cytoatlas.data.genes import GeneMatch
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.panel import Panel
from cytoatlas.data.source import fingerprint
from cytoatlas.density.calibration import Calibration, calibrate_paper, calibrate_weighted
from cytoatlas.density.design import Design
from cytoatlas.density.preparation import is_prepared, prepare
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError

Method = Literal["weighted", "paper"]

MIN_GENES = 50
CHUNK_VALUES = 1 << 21  # of expression; large enough for BLAS, small enough for the cache
CHUNK_VOXELS = 4096
PILOT_VOXELS = 2048  # 8,000 gave the same scores


@runtime_checkable
class Unopened(Protocol):
    """Expression that has slow work to do before its first row can be read."""

    @property
    def is_open(self) -> bool:
        """Whether that work has been done."""

    def open(self, runner: Runner) -> Rows:
        """Do that work, if it has not been done, and return the rows."""


@dataclass(frozen=True)
class Settings:
    """The choices behind a fit.

    Attributes
    ----------
    region, tissue
        Region ids. The fit keeps to the voxels that lie in both, where each is given.
    selection
        How the genes were narrowed down, in words; empty if all shared genes are used.
    calibrated_on
        For a changed panel: the hash of the fit whose background and weights it keeps.
    level
        For a fit that has been rolled up: the level of the taxonomy.
    """

    method: Method
    offset: bool
    region: tuple[int, ...]
    hemisphere: Hemisphere
    tissue: tuple[int, ...] = ()
    selection: str = ""
    calibrated_on: str = ""
    level: str = ""


@dataclass(frozen=True, eq=False)
class Problem:
    """An atlas and a panel, lined up on the genes that are used (in the atlas's order).

    Attributes
    ----------
    kept
        A calibration to use as it is. Otherwise the method derives one.
    """

    atlas: Atlas
    panel: Panel
    settings: Settings
    genes: tuple[str, ...]
    match: GeneMatch
    kept: Calibration | None = None
    _calibrated: list[tuple[Calibration, Design]] = field(default_factory=list, init=False)

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the inputs and the settings."""
        settings = asdict(replace(self.settings, selection=""))  # the genes themselves count
        pairs = [(gene, self.match.pairs[gene]) for gene in self.genes]
        inputs = [self.atlas.hash, self.panel.hash, self.panel.scale, settings, pairs]
        inputs += [(level, list(groups)) for level, groups in self.panel.taxonomy.items()]
        if (annotation := self.atlas.annotation) is None:
            return fingerprint(inputs, [self.atlas.grid.affine])
        regions = [asdict(region) for region in annotation.regions.values()]
        return fingerprint([inputs, regions], [self.atlas.grid.affine, annotation.labels])

    @cached_property
    def rows(self) -> Ints:
        """The atlas's rows that lie in the chosen tissue, region and hemisphere."""
        selected = self.atlas.grid.hemisphere_mask(self.settings.hemisphere)
        for regions in (self.settings.region, self.settings.tissue):
            if regions and self.atlas.annotation is not None:
                selected = selected & self.atlas.annotation.region_mask(regions)
        return np.flatnonzero(selected[self.atlas.mask])

    @cached_property
    def columns(self) -> Ints:
        """The atlas's column for each gene."""
        return _positions(self.genes, self.atlas.genes)

    @cached_property
    def panel_columns(self) -> Ints:
        """The panel's column for each gene."""
        return _positions((self.match.pairs[gene] for gene in self.genes), self.panel.genes)

    @property
    def is_weighted(self) -> bool:
        """Whether the method fits prepared expression, with weights."""
        return self.settings.method == "weighted"

    def calibrate(self, runner: Runner) -> tuple[Calibration, Design]:
        """Return the calibration and the design. The first call runs the pilot fit."""
        if not self._calibrated:
            panel, columns, offset = self.panel, self.panel_columns, self.settings.offset
            if self.kept is None and self.is_weighted:
                self.open(runner)
                scale, levels = calibrate_weighted(panel, columns, offset)
                design = Design(levels).weighted_by(self.pilot(), runner)
                if not np.any(design.weights):
                    raise InputError(
                        f"No gene varies between the voxels of {self.atlas.source.label}, and the "
                        'weighted method fits that variation. Try the method "paper".'
                    )
                self._calibrated.append((replace(scale, weights=design.weights), design))
            else:
                scale = self.kept or calibrate_paper(panel, columns, offset)
                self._calibrated.append(
                    (scale, Design(scale.levels(panel, columns), scale.weights))
                )
        return self._calibrated[0]

    @property
    def calibration(self) -> Calibration:
        """The background and the weights."""
        return self.kept or self.calibrate(Runner())[0]

    @property
    def design(self) -> Design:
        """The types' levels and the genes' weights."""
        return self.calibrate(Runner())[1]

    @property
    def profiles(self) -> Floats:
        """(types, genes), as they are fitted."""
        return self.design.profiles

    @cached_property
    def solvable(self) -> Ints:
        """Those of `rows` that can have a result. The solver finds the papers' model's itself."""
        return (
            np.intersect1d(self.rows, self._measured_rows, True) if self.is_weighted else self.rows
        )

    @cached_property
    def pilot_rows(self) -> Ints:
        """Rows from all over the brain, whatever part is to be fitted."""
        rows = self._measured_rows if self.is_weighted else np.arange(self.atlas.n_voxels)
        if not rows.size:
            raise self.unmeasured()
        return rows[spread_over(len(rows), PILOT_VOXELS)]

    def pilot(self) -> Floats:
        """Return the expression of `pilot_rows`."""
        return self.expression(self.pilot_rows)

    def require_own_types(self) -> None:
        """Refuse to refit groups, whose densities are sums and have no profile behind them."""
        if self.settings.level:
            raise InputError(
                f"This fit is rolled up to {self.settings.level}. Work on the fit of all types, "
                "and roll the result up."
            )

    def infinite(self, gene: str) -> InputError:
        """Say that a gene cannot be fitted."""
        return InputError(f"{self.atlas.source.label} holds an infinite value for {gene}.")

    def unmeasured(self) -> InputError:
        """Say that no voxel can be fitted."""
        label, count = self.atlas.source.label, len(self.genes)
        return InputError(f"No voxel of {label} has half of the {count} genes measured.")

    @property
    def is_open(self) -> bool:
        """Whether the atlas's expression has been found."""
        return not isinstance(self.atlas.expression, Unopened) or self.atlas.expression.is_open

    @property
    def is_ready(self) -> bool:
        """Whether the expression that is fitted can be read at once."""
        return self.is_open and (not self.is_weighted or is_prepared(self.atlas))

    def open(self, runner: Runner) -> Rows:
        """Make it so, and return it with all of the atlas's genes."""
        measured = open_expression(self.atlas, runner)
        return prepare(self.atlas, measured, runner).expression if self.is_weighted else measured

    def chunks(self, runner: Runner, rows: Ints | None = None) -> list[Ints]:
        """Open the expression, and cut the solvable rows, or others, into chunks."""
        self.open(runner)
        width = max(len(self.atlas.genes), len(self.panel.types))
        return row_chunks(self.solvable if rows is None else rows, width)

    def block(self, rows: Ints) -> Floats:
        """Read rows as they are fitted, with all of the atlas's genes."""
        return read_rows(self.open(Runner()), rows)

    def expression(self, rows: Ints) -> Floats:
        """Read rows as they are fitted, with the genes that are used."""
        return take_columns(self.block(rows), self.columns)

    def measured(self, rows: Ints) -> Floats:
        """Read rows as the atlas holds them, with the genes that are used."""
        return take_columns(read_rows(self.atlas.expression, rows), self.columns)

    @cached_property
    def _measured_rows(self) -> Ints:
        measured = open_expression(self.atlas, Runner())
        prepared = prepare(self.atlas, measured, Runner())
        if infinite := prepared.infinite.intersection(self.columns.tolist()):
            raise self.infinite(self.atlas.genes[min(infinite)])
        return np.flatnonzero(2 * prepared.measured_counts(self.columns) >= len(self.genes))


def open_expression(atlas: Atlas, runner: Runner) -> Rows:
    """Return an atlas's expression, once it can be read at once."""
    if isinstance(atlas.expression, Unopened):
        return atlas.expression.open(runner)
    return atlas.expression


def row_chunks(rows: Ints, width: int) -> list[Ints]:
    """Cut rows into chunks of equal size, which depends on neither threads nor machines."""
    largest = int(np.clip(CHUNK_VALUES // width, 64, CHUNK_VOXELS))
    return np.array_split(rows, -(-len(rows) // largest)) if len(rows) else []


def read_rows(expression: Rows, rows: Ints) -> Floats:
    """Read rising rows, without a copy where they adjoin."""
    adjoining = rows[-1] - rows[0] + 1 == len(rows)
    return expression[slice(rows[0], rows[-1] + 1) if adjoining else rows]


def _positions(wanted: Iterable[str], among: Iterable[str]) -> Ints:
    position = {name: i for i, name in enumerate(among)}
    return np.array([position[name] for name in wanted], np.intp)
