"""What is to be fitted: the voxels, the genes, and the profiles on those genes."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Literal, Protocol, get_args, runtime_checkable

import numpy as np

from cytoatlas.arrays import Floats, Ints, take_columns
from cytoatlas.data.annotation import RegionKeys
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import GeneMatch, match_genes
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.panel import Panel
from cytoatlas.engine.runner import Runner, spans
from cytoatlas.errors import InputError, check_choice, check_kind, some

Method = Literal["paper"]

MIN_GENES = 50
CHUNK_VALUES = 1 << 21  # of expression; large enough for BLAS, small enough for the cache
CHUNK_VOXELS = 4096


@runtime_checkable
class Unopened(Protocol):
    """Expression that has slow work to do before its first row can be read."""

    @property
    def is_open(self) -> bool:
        """Whether that work has been done."""

    def open(self, runner: Runner) -> None:
        """Do that work, if it has not been done."""


@dataclass(frozen=True)
class Settings:
    """The choices behind a fit. `region` holds region ids."""

    method: Method
    offset: bool
    region: tuple[int, ...]
    hemisphere: Hemisphere


@dataclass(frozen=True, eq=False)
class Problem:
    """An atlas and a panel, lined up on the genes that are used (in the atlas's order)."""

    atlas: Atlas
    panel: Panel
    settings: Settings
    genes: tuple[str, ...]
    match: GeneMatch

    @cached_property
    def rows(self) -> Ints:
        """The atlas's rows that lie in the chosen region and hemisphere."""
        selected = self.atlas.grid.hemisphere_mask(self.settings.hemisphere)
        if self.settings.region and self.atlas.annotation is not None:
            selected = selected & self.atlas.annotation.region_mask(self.settings.region)
        return np.flatnonzero(selected[self.atlas.mask])

    @cached_property
    def columns(self) -> Ints:
        """The atlas's column for each gene."""
        return _positions(self.genes, self.atlas.genes)

    @cached_property
    def background(self) -> float:
        """What is subtracted from the profiles: their smallest entry (Eq. 68), or 0."""
        return float(self._matched_profiles.min()) if self.settings.offset else 0.0

    @cached_property
    def profiles(self) -> Floats:
        """(types, genes), as they are fitted."""
        return self._matched_profiles - self.background

    @cached_property
    def _matched_profiles(self) -> Floats:
        symbols = (self.match.pairs[gene] for gene in self.genes)
        return self.panel.profiles.take(_positions(symbols, self.panel.genes), axis=1)

    @property
    def is_open(self) -> bool:
        """Whether expression can be read at once."""
        return not isinstance(self.atlas.expression, Unopened) or self.atlas.expression.is_open

    def open(self, runner: Runner) -> None:
        """Make it so."""
        if isinstance(self.atlas.expression, Unopened):
            self.atlas.expression.open(runner)

    def chunks(self, runner: Runner, rows: Ints | None = None) -> list[Ints]:
        """Open the expression, and cut the chosen rows, or others, into chunks of a fixed size."""
        size = int(np.clip(CHUNK_VALUES // len(self.atlas.genes), 64, CHUNK_VOXELS))
        self.open(runner)
        rows = self.rows if rows is None else rows
        return [rows[span] for span in spans(len(rows), size)]

    def block(self, rows: Ints) -> Floats:
        """Read rows with all of the atlas's genes, without a copy where they adjoin."""
        adjoining = rows[-1] - rows[0] + 1 == len(rows)
        return self.atlas.expression[slice(rows[0], rows[-1] + 1) if adjoining else rows]

    def expression(self, rows: Ints) -> Floats:
        """Read rows with the genes that are used."""
        return take_columns(self.block(rows), self.columns)


@dataclass(frozen=True)
class Options:
    """What a user asks of a fit. `cytoatlas.fit` describes each option."""

    method: Method | None = None
    offset: bool = True
    region: RegionKeys | None = None
    hemisphere: Hemisphere | None = None
    genes: Iterable[str] | None = None
    min_genes: int = MIN_GENES


def pose(atlas: Atlas, panel: Panel, options: Options) -> Problem:
    """Check a fit's inputs and options against each other."""
    check_kind("atlas", atlas, Atlas, "read_atlas")
    check_kind("panel", panel, Panel, "read_panel")
    method, hemisphere = options.method or "paper", options.hemisphere or "both"
    check_choice("method", method, get_args(Method))
    match = match_genes(atlas.genes, panel.genes)
    used = tuple(match.pairs) if options.genes is None else _listed_genes(match, options.genes)
    if len(used) < max(options.min_genes, 1):
        raise InputError(_too_few_genes(atlas, panel, len(used), options))

    region_ids: tuple[int, ...] = ()
    if options.region is not None:
        if atlas.annotation is None:
            raise InputError(f"A region needs an annotation, and {atlas.source.label} has none.")
        region_ids = tuple(found.id for found in atlas.annotation.find_all(options.region))
    if atlas.annotation is not None:
        atlas.annotation.require_side(hemisphere)
    settings = Settings(method, bool(options.offset), region_ids, hemisphere)
    problem = Problem(atlas, panel, settings, used, match)
    if not problem.rows.size:
        raise InputError(f"{atlas.source.label} has no voxel in that region and hemisphere.")
    return problem


def _too_few_genes(atlas: Atlas, panel: Panel, count: int, options: Options) -> str:
    """Say why there are too few genes to fit, as far as the symbols show."""
    listed = options.genes is not None
    text = (
        f"Too few shared genes: {atlas.source.label} and {panel.source.label} share {count}"
        f"{' of the listed genes' if listed else ''}, and a fit needs {max(options.min_genes, 1)}."
    )
    if len(match_genes(atlas.genes, panel.types).pairs) > max(count, len(atlas.genes) // 20):
        return f"{text} The panel's types look like genes: set genes_in to rows or columns."
    if count == 0 and not listed:
        return f"{text} The atlas has {some(atlas.genes, 3)} and the panel {some(panel.genes, 3)}"
    return f"{text} Fewer genes give mostly noise; lower min_genes to fit anyway."


def _listed_genes(match: GeneMatch, genes: Iterable[str]) -> tuple[str, ...]:
    if isinstance(genes, str | PathLike):
        raise InputError(f"genes must be a list of symbols, not {str(genes)!r}. Try ca.read_genes.")
    listed = [str(gene) for gene in genes]
    return tuple(match_genes(list(match.pairs), list(dict.fromkeys(listed))).pairs)


def _positions(wanted: Iterable[str], among: Iterable[str]) -> Ints:
    position = {name: i for i, name in enumerate(among)}
    return np.array([position[name] for name in wanted], np.intp)
