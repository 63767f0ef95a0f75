"""Score cells against every voxel, 16 at a time, and keep only what each of them needs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cytoatlas.arrays import Floats, Ints, read_only
from cytoatlas.data.source import fingerprint
from cytoatlas.engine.lanes import aligned_zeros
from cytoatlas.engine.runner import spans
from cytoatlas.mapping import kernels
from cytoatlas.mapping.binary import BinaryAtlas, Bytes
from cytoatlas.mapping.levels import Thresholds, in_ticks
from cytoatlas.mapping.scorings import Scoring
from cytoatlas.mapping.vectors import WIDTH

_BYTES_PER_PASS = 13  # their table fits a core's own cache
_SPREAD_VOXELS = 20
_NEVER = np.iinfo(np.int32).max


class Placed(NamedTuple):
    """By cell: the best voxel, the spread around it, the level, and the voxels that reach it."""

    voxel: Ints
    spread: Floats
    level: Ints
    n_voxels: Ints


@dataclass(frozen=True, eq=False)
class Search:
    """The eligible voxels, laid out for the kernels.

    Attributes
    ----------
    rows
        Their rows in the atlas.
    on
        (passes, voxels, bytes): their bits, so that each pass reads straight through.
    gaps_of
        Each voxel's run of voxels that share their gaps.
    changes, ends
        How each run's gaps differ from the one before, which is little even where they are
        scattered: twice a gene's position, and one more if it is measured again.
    """

    scoring: Scoring
    rows: Ints
    places: Floats
    on: Bytes
    gaps_of: Ints
    changes: Ints
    ends: Ints

    @classmethod
    def prepare(cls, binary: BinaryAtlas, places: Floats, scoring: Scoring) -> "Search":
        """Take the atlas's bits, and the positions by which distances are measured."""
        rows = np.flatnonzero(binary.eligible)
        gaps = binary.gaps[rows]
        starts_run = np.r_[True, (gaps[1:] != gaps[:-1]).any(axis=1)]
        runs = starts_run.cumsum() - 1
        on = _by_pass(binary.on[rows])
        return cls(scoring, rows, places[rows], on, runs, *_changes(gaps[starts_run]))

    @property
    def hash(self) -> str:
        """A fingerprint of all that scores and positions depend on."""
        scoring = self.scoring
        arrays = scoring.means, scoring.shares, self.rows, self.places, self.on, self.changes
        settings = scoring.method, scoring.threshold, scoring.n_cells
        return fingerprint(settings, [*arrays, self.ends, self.gaps_of])

    def highest(self, evidence: Floats, ranks: Ints) -> Ints:
        """Return (cells, ranks): each cell's n-th highest scores in ticks, counted from 1."""
        found = np.empty((len(evidence), len(ranks)), np.int32)
        top, floors = np.empty((WIDTH, ranks.max()), np.int32), np.empty(WIDTH, np.int32)
        for cells, scores in self._blocks(evidence):
            kernels.keep_highest(scores, floors, top)
            found[cells] = top[: cells.stop - cells.start, ranks - 1]
        return found

    def place(self, evidence: Floats, thresholds: Thresholds) -> Placed:
        """Place cells, and give each its level."""
        n_cells, n_rows = len(evidence), len(self.rows)
        voxels, levels, counts = np.zeros((3, n_cells + WIDTH), np.int32)
        spreads, marks = np.zeros(n_cells + WIDTH), np.empty(n_rows, np.uint16)
        places, around = read_only(self.places), min(_SPREAD_VOXELS, -(-n_rows // 100))
        ranks = thresholds.voxels.clip(max=n_rows)
        top = np.empty((WIDTH, max(around, ranks.max())), np.int32)
        floors, members = np.empty(WIDTH, np.int32), np.empty((WIDTH, n_rows + 1), np.int32)
        for cells, scores in self._blocks(evidence):
            block = slice(cells.start, cells.start + WIDTH)
            kernels.keep_highest(scores, floors, top)
            floors[:] = top[:, around - 1]
            floors[cells.stop - cells.start :] = _NEVER
            kernels.locate(scores, floors, places, members, voxels[block], spreads[block])
            levels[block] = thresholds.classify(top[:, ranks - 1])
            kernels.count_reaching(scores, thresholds.floors[levels[block]], marks, counts[block])
        kept = slice(n_cells)
        return Placed(self.rows[voxels[kept]], spreads[kept], levels[kept], counts[kept])

    def _blocks(self, evidence: Floats) -> Iterator[tuple[slice, Ints]]:
        """Yield each block of cells with its scores in ticks, which the next block overwrites."""
        on, off = (in_ticks(side, self.scoring.tick) for side in self.scoring.weights(evidence))
        n_genes, (n_passes, _, n_bytes) = evidence.shape[1], self.on.shape
        table, weights = _rows(256 * n_bytes), _rows(8 * n_passes * n_bytes)
        all_off, starts, scores = _rows(1), _rows(len(self.ends)), _rows(len(self.rows))
        on_bits = read_only(self.on)
        runs, changes, ends = map(read_only, (self.gaps_of, self.changes, self.ends))
        by_change = _rows(2 * n_genes)
        for cells in spans(len(evidence), WIDTH):
            used = slice(cells.stop - cells.start)
            all_off[0, used] = off[cells].sum(axis=1)
            by_change[::2, used], by_change[1::2, used] = -off[cells].T, off[cells].T
            kernels.follow_changes(changes, ends, by_change, all_off, starts)
            weights[:n_genes, used] = (on[cells] - off[cells]).T
            kernels.add_weights(on_bits, weights, starts, runs, table, scores)
            yield cells, scores


def _by_pass(bits: Bytes) -> Bytes:
    n_passes = -(-bits.shape[1] // _BYTES_PER_PASS)
    padded = np.pad(bits, ((0, 0), (0, -bits.shape[1] % n_passes)))
    return np.ascontiguousarray(padded.reshape(len(bits), n_passes, -1).transpose(1, 0, 2))


def _changes(gaps: Bytes) -> tuple[Ints, Ints]:
    flips = gaps ^ np.vstack([np.zeros_like(gaps[:1]), gaps[:-1]])
    changes = []
    for span in spans(len(gaps), 4096):
        runs, genes = np.nonzero(np.unpackbits(flips[span], axis=1, bitorder="little"))
        is_gap = gaps[span][runs, genes // 8] >> genes % 8 & 1
        changes.append((2 * genes + 1 - is_gap).astype(np.uint32))
    return np.concatenate(changes), np.bitwise_count(flips).sum(axis=1, dtype=np.int64).cumsum()


def _rows(count: int) -> Any:
    return aligned_zeros((count, WIDTH), np.int32)
