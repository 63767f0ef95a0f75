"""Choose among X, raw and the layers of a file of cells."""

import re
from typing import NamedTuple

from cytoatlas.data.cell_scale import BINARY, Judgement, judge
from cytoatlas.data.matrices import Matrix
from cytoatlas.data.source import Source
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.io.cell_files import Layout

_USABLE = ("counts", "scaled counts", "logarithms")
# Layers that may hold integers, and yet are not a cell's expression.
_PARTIAL = re.compile(r"unspliced|ambiguous|intron|nascent|mask|binar|trinar|detect|velocity", re.I)
_LIKELY = re.compile(r"count|raw|umi|^X$", re.I)
_SPLICED = ("spliced", "mature")
_IMPUTED = 0.9  # measured cells have more zeros than this leaves


class Candidate(NamedTuple):
    """One of the file's matrices, and what its values are."""

    name: str
    matrix: Matrix
    judgement: Judgement


def choose_matrix(
    layout: Layout, source: Source, runner: Runner, *, for_means: bool
) -> tuple[Candidate, list[str]]:
    """Take counts before logarithms, and among equals the matrix with most genes."""
    layer, scale = source.options["layer"], source.options["scale"]
    if not layout.slots or (layer is not None and layer not in layout.slots):
        wanted = "matrix" if layer is None else f"layer {layer!r}"
        has = some(layout.slots, 20) or "none"
        raise InputError(f"{source.label} has no {wanted}. Its matrices are: {has}.")
    names = [layer] if layer else [name for name in layout.slots if not _PARTIAL.search(name)]
    found = []
    for name in runner.each(f"Opening {source.label}", names or list(layout.slots)):
        matrix = layout.slots[name].matrix()
        found.append(Candidate(name, matrix, judge(matrix, layout.base, scale)))
    usable = [candidate for candidate in found if candidate.judgement.kind in _USABLE]
    if not usable:
        held = "; ".join(f"{c.name} holds {c.judgement.kind} ({c.judgement.reason})" for c in found)
        raise InputError(
            f"{source.label} has no counts: {held}. Z-scores and mixed scales cannot be used. Keep "
            "the counts in a layer or in .raw, or use the file from before scaling."
        )
    best = min(usable, key=lambda candidate: _rank(candidate, usable, for_means))
    kind, reason, base, _ = best.judgement
    undone = "" if base is None else ", which were undone cell by cell"
    notes = [f"Read {best.name} as {kind} ({reason}){undone}."]
    if rivals := [f"{c.name} ({c.judgement.kind})" for c in usable if c is not best]:
        notes.append(f"Set layer to use another: {some(rivals)}.")
    widest = max(usable, key=lambda candidate: candidate.matrix.shape[1])
    if (count := widest.matrix.shape[1]) > best.matrix.shape[1]:
        notes.append(f'For all {count:,} genes, set layer to "{widest.name}".')
    return best, notes


def _rank(candidate: Candidate, usable: list[Candidate], for_means: bool) -> tuple[int, ...]:
    """Without counts, a layer of some other name is more likely imputed than measured."""
    name, matrix, judgement = candidate
    is_counts, is_likely = judgement.kind == "counts", bool(_LIKELY.search(name))
    sure = [c for c in usable if _LIKELY.search(c.name) and not c.judgement.is_assumed]
    is_part = not is_likely and (
        judgement.reason == BINARY
        or (for_means and name in _SPLICED)
        or any(_is_sparser(matrix, other.matrix) for other in sure if other.name == "X")
    )
    is_narrow = for_means and any(c.matrix.shape[1] >= 2 * matrix.shape[1] for c in sure)
    doubts = is_part, is_narrow, not is_counts, not (is_counts or is_likely), name in _SPLICED
    return *doubts, -matrix.shape[1], judgement.is_assumed, not is_likely, bool(judgement.base)


def _is_sparser(layer: Matrix, main: Matrix) -> bool:
    """Tell a layer that lacks much of what X detects, and so cannot be its counts."""
    blocks = (matrix.block(matrix.spans()[0]) for matrix in (layer, main))
    own, usual = (block.count_nonzero() / (block.shape[0] * block.shape[1]) for block in blocks)
    return bool(own < 0.6 * usual and usual < _IMPUTED)
