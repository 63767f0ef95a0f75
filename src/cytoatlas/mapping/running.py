"""Map cells: binarise the atlas, read the cells, calibrate on shuffles, and place each cell."""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Integral
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.cells import Cells
from cytoatlas.data.genes import GeneMatch, match_sources
from cytoatlas.data.source import fingerprint
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_choice, check_kind, some
from cytoatlas.mapping.binary import BinaryAtlas, binarize
from cytoatlas.mapping.counts import SharedCounts, Survey
from cytoatlas.mapping.levels import (
    MIN_VOXELS,
    RATES,
    UNMAPPED,
    Thresholds,
    check_levels,
    check_rates,
    check_voxels,
    is_finite,
)
from cytoatlas.mapping.null import Null, sample_cells
from cytoatlas.mapping.result import CellMapping, Placements, Settings
from cytoatlas.mapping.scorings import DEFAULT_METHOD, PAPER_THRESHOLD, Method, Scoring
from cytoatlas.mapping.search import Search
from cytoatlas.mapping.space import Space

MIN_GENES = 3


def map_cells(
    atlas: Atlas,
    cells: Cells,
    *,
    method: Method | None = None,
    threshold: float | None = None,
    strictness: float = 1.0,
    cutoffs: Mapping[str, float] | None = None,
    rates: Sequence[float] = RATES,
    min_voxels: int = MIN_VOXELS,
    levels: Mapping[str, tuple[float, int]] | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> CellMapping:
    """Score each cell against each voxel, and say how far its best position can be trusted.

    Each count is judged against its gene's mean over these cells, so map a mixture of types.

    Parameters
    ----------
    method
        By default the best measured one, "likelihood". "paper" is the formula of Achim et al.
        (2015), and "asymmetric" and "symmetric" are the scorings of their R code.
    threshold
        For those three: a gene is on in a cell when its count is above this, by default 10.
    strictness, cutoffs
        How a continuous atlas becomes binary; see `binarize`.
    rates
        The shares of shuffled cells that may reach high, medium and low confidence.
    min_voxels
        A level needs this many voxels at or above its score: about one or two cell volumes.
    levels
        In place of `rates` and `min_voxels`: (score, voxels) for "high", "medium" and "low".

    Examples
    --------
    >>> import cytoatlas as ca
    >>> atlas = ca.Atlas.from_matrix([[1, 0, 0], [0, 1, 1]], "abc", [[[1, 1]]])
    >>> cells = ca.Cells.from_matrix([[40, 0, 0], [0, 20, 60]], ["first", "second"], "abc")
    >>> ca.map_cells(atlas, cells, method="paper").scores("second").round(2)
    array([-1.33,  1.33])
    """
    check_kind("atlas", atlas, Atlas, "read_atlas")
    check_kind("cells", cells, Cells, "read_cells")
    method, runner = DEFAULT_METHOD if method is None else method, runner or Runner()
    check_choice("method", method, get_args(Method))
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"seed must be a whole number from 0, not {seed!r}.")
    settings = Settings(
        method,
        _threshold(method, threshold, cells),
        check_rates(rates),
        None if levels is None else check_levels(levels),
        int(seed),
    )
    min_voxels, match = check_voxels(min_voxels, "min_voxels"), _match(atlas, cells)

    binary = binarize(
        atlas, genes=list(match.pairs), strictness=strictness, cutoffs=cutoffs, runner=runner
    )
    _require_usable(binary, atlas)
    counts = SharedCounts.of(cells, [match.pairs[gene] for gene in binary.genes], runner)
    survey = _survey(counts, settings, runner)
    scoring = Scoring(method, settings.threshold, survey.means, binary.shares, len(cells))
    search = Search.prepare(binary, Space(atlas).folded, scoring)

    n_eligible, given = len(search.rows), (settings.levels or {}).values()
    voxels = np.array([n for _, n in given] or [min(min_voxels, n_eligible)] * UNMAPPED)
    null = Null(search, survey.sample, voxels.clip(max=n_eligible), settings.seed).highest(runner)
    if given:
        thresholds = Thresholds(np.array([s for s, _ in given]), voxels, scoring.tick, n_eligible)
    else:
        thresholds = Thresholds.calibrated(null, settings.rates, voxels, scoring.tick, n_eligible)

    def identity() -> str:
        return fingerprint([search.hash, cells.hash], [counts.columns, thresholds.floors, voxels])

    work = partial(_place, counts, binary, search, thresholds)
    parts = runner.spread("Placing cells", work, counts.chunks, identity)
    placed = Placements(*map(np.concatenate, zip(*parts, strict=True)))
    return CellMapping(atlas, counts, match, binary, scoring, settings, thresholds, null, placed)


def _place(
    counts: SharedCounts, binary: BinaryAtlas, search: Search, thresholds: Thresholds, span: slice
) -> tuple[NDArray[Any], ...]:
    values, scoring = counts.rows(span), search.scoring
    usable, placed = scoring.has_gene_on(values), Placements.nowhere(len(values))
    ceilings = scoring.ceilings(values)
    for ceiling in np.unique(ceilings[usable]):
        rows = usable & (ceilings == ceiling)
        evidence = scoring.evidence(values[rows])
        found = search.place(evidence, thresholds.capped(ceiling))
        for name, column in found._asdict().items():
            getattr(placed, name)[rows] = column
        placed.score[rows] = binary.scores_at(found.voxel, *scoring.weights(evidence))
    return tuple(placed)


def _threshold(method: Method, threshold: float | None, cells: Cells) -> float:
    if method == "likelihood":
        if threshold:
            raise InputError(
                'The default method weighs every count, and has no threshold. Choose "paper", '
                '"asymmetric" or "symmetric" to set one.'
            )
        return 0.0
    if threshold is None and not cells.are_counts:
        raise InputError(
            f"{cells.source.label} holds logarithms and no counts, so the threshold of "
            f"{PAPER_THRESHOLD:g} reads has no meaning. Give one, or use the default method."
        )
    if threshold is not None and not (is_finite(threshold) and threshold >= 0):
        raise InputError(f"threshold must be a count from 0, not {threshold!r}.")
    return PAPER_THRESHOLD if threshold is None else float(threshold)


def _match(atlas: Atlas, cells: Cells) -> GeneMatch:
    match = match_sources(atlas, cells)
    if len(match.pairs) < MIN_GENES:
        raise InputError(
            f"Mapping needs at least {MIN_GENES} shared genes, and there are {len(match.pairs)}. "
            f"{atlas.source.label} has {some(atlas.genes)}; "
            f"{cells.source.label} has {some(cells.genes)}. {' '.join(match.notes)}".strip()
        )
    return match


def _require_usable(binary: BinaryAtlas, atlas: Atlas) -> None:
    if (measured := np.count_nonzero(binary.n_measured)) < MIN_GENES:
        raise InputError(
            f"Mapping needs at least {MIN_GENES} shared genes, and {atlas.source.label} has "
            f"measurements of only {measured}."
        )
    if not binary.eligible.any():
        raise InputError(f"No voxel of {atlas.source.label} has half of the shared genes measured.")
    if not binary.shares.any():
        raise InputError(f"No shared gene is above its cutoff anywhere in {atlas.source.label}.")


def _survey(counts: SharedCounts, settings: Settings, runner: Runner) -> Survey:
    cells, threshold = counts.cells, settings.threshold
    survey = counts.survey(threshold, sample_cells(len(cells), settings.seed), runner)
    if not survey.have_gene_on.any():
        advice = " For UMI counts, use the default method or a threshold of 0." * bool(threshold)
        raise InputError(
            f"No cell in {cells.source.label} has a count above {threshold:g} for any of the "
            f"{len(counts.columns):,} shared genes.{advice}"
        )
    if not survey.sample.shape[0]:  # so few have a gene on that the sample missed them
        return counts.survey(threshold, survey.have_gene_on, runner)
    return survey
