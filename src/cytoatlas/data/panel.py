"""The transcriptomes of a set of cell types."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cytoatlas.arrays import Floats, as_float_matrix, read_only
from cytoatlas.data.genes import average_repeats
from cytoatlas.data.scale import Scale, decide_scale, log_cpm, lone_outlier, may_be_mean_logs
from cytoatlas.data.source import Source, fingerprint
from cytoatlas.errors import InputError, some

MAX_TYPES = 20_000
TINY_GROUP = 10  # the mean of fewer cells is mostly noise
_NO_GROUP = ("", "nan", "None", "<NA>")

Tissue = str | int | Iterable[str | int] | None


@dataclass(frozen=True, eq=False, repr=False)
class Panel:
    """One expression profile per cell type.

    Attributes
    ----------
    profiles
        (types, genes), on a log scale.
    types
        Unique names: a repeated one becomes "name (2)".
    scale
        What the values were before: "counts", "log2", "ln", "log10", or "log" of no known base.
    tissue
        The regions that the cells were taken from, which a fit keeps to. None was given if
        it is empty, and the panel is then taken to cover the whole brain.
    origins
        The region that each type was taken from, where that is known.
    cell_counts
        How many cells each type's mean was taken over, where that is known.
    taxonomy
        For each coarser level, such as "class": the group of each type.
    """

    profiles: Floats
    types: tuple[str, ...]
    genes: tuple[str, ...]
    scale: Scale
    source: Source
    tissue: tuple[str | int, ...] = ()
    origins: Mapping[str, str] = field(default_factory=dict)
    cell_counts: tuple[int, ...] = ()
    taxonomy: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @classmethod
    def from_matrix(
        cls,
        profiles: ArrayLike,
        types: Iterable[str],
        genes: Iterable[str],
        *,
        tissue: Tissue = None,
        taxonomy: Mapping[str, Iterable[str]] | None = None,
    ) -> "Panel":
        """Take (types, genes) values that are already on a log scale, as they are.

        Parameters
        ----------
        tissue
            The regions that the cells came from: one, a list, or text with commas.
        taxonomy
            For each coarser level, the group of each type: a mapping, or a DataFrame.
        """
        source = Source("the panel")
        values = as_float_matrix(profiles, source.label)
        panel = _checked(values.astype(float), list(map(str, types)), list(map(str, genes)), source)
        return replace(panel, tissue=as_tissue(tissue), taxonomy=as_taxonomy(taxonomy, panel.types))

    @classmethod
    def from_means(
        cls, means: Floats, types: Sequence[str], genes: Sequence[str], scale: Scale, source: Source
    ) -> "Panel":
        """Take (types, genes) means on either scale, and turn counts into log2(1 + CPM).

        Logarithms are not copied, so do not change them afterwards.
        """
        panel = _checked(means, types, genes, source)
        if scale == "auto" and (outlier := lone_outlier(panel.profiles, source.label)):
            name = (panel.types, panel.genes)[outlier[0]][outlier[1]]
            raise InputError(
                f"{source.label} looks like logarithms, but for the large values of {name!r}. "
                'Remove it if it is not expression, or set scale to "counts" or "log".'
            )
        is_judged = scale == "auto"
        scale, reason = decide_scale(panel.profiles, scale, source.label)
        if scale == "counts":
            profiles = read_only(log_cpm(panel.profiles))
            note = f"Read as counts ({reason}) and converted to log2(1 + CPM)."
            if is_judged and may_be_mean_logs(panel.profiles):
                note += (
                    ' If they are logarithms, set scale to "log2", "ln" or "log10". If they are '
                    "means of each cell's logarithm, which give poorer maps on any scale, give "
                    "the cells instead, with groupby."
                )
        else:
            profiles, note = panel.profiles, f"Read as logarithms ({reason}) and used as given."
            if scale == "log":
                note += ' The default method assumes base 2; else set scale to "ln" or "log10".'
        source = replace(source, notes=(note, *panel.source.notes))
        return replace(panel, profiles=profiles, scale=scale, source=source)

    def with_cell_counts(self, counts: Sequence[int]) -> "Panel":
        """Record the cells behind each type, with a note on the types that have few."""
        pairs, notes = zip(self.types, counts, strict=False), self.source.notes
        if tiny := [f"{name} ({count})" for name, count in pairs if count < TINY_GROUP]:
            notes += (f"Groups of under {TINY_GROUP} cells give noisy profiles: {some(tiny)}.",)
        return replace(self, cell_counts=tuple(counts), source=replace(self.source, notes=notes))

    def __repr__(self) -> str:
        return f"<Panel {self.source.label}: {len(self.types):,} types x {len(self.genes):,} genes>"

    @cached_property
    def hash(self) -> str:
        """A fingerprint of the names and the profiles."""
        return fingerprint([self.types, self.genes], [self.profiles])


def type_position(cell_type: str | int | None, types: Sequence[str]) -> int:
    """Find a type by its name or position. A number that could be either is refused."""
    if isinstance(cell_type, int | np.integer):
        position, cell_type = int(cell_type), str(cell_type)
        if 0 <= position < len(types):
            if cell_type in types and types[position] != cell_type:
                raise InputError(
                    f"{position} may mean the type {cell_type!r}, or {types[position]!r} at that "
                    "position. Give the name as text."
                )
            return position
    if cell_type in types:
        return types.index(cell_type)
    close = get_close_matches(str(cell_type), types) or types
    raise InputError(f"There is no type {cell_type!r}. Try {some(close)}")


def as_tissue(tissue: Tissue) -> tuple[str | int, ...]:
    """Return region keys as given. Text is cut at its commas."""
    if tissue is None:
        return ()
    if isinstance(tissue, str):
        tissue = tissue.split(",")
    keys: list[str | int] = []
    for key in tissue if isinstance(tissue, Iterable) else [tissue]:
        if not isinstance(key, str | int | np.integer) or isinstance(key, bool):
            raise InputError(f"tissue must name regions by acronym, name or id, not {key!r}.")
        keys.append(key.strip() if isinstance(key, str) else int(key))
    return tuple(dict.fromkeys(key for key in keys if key != ""))


def as_taxonomy(taxonomy: Any, types: Sequence[str]) -> dict[str, tuple[str, ...]]:
    """Return each level's group of each type. A level is a list in order, or maps type to group."""
    if taxonomy is None:
        return {}
    if not hasattr(taxonomy, "items"):
        raise InputError(f"taxonomy must map levels to groups, not be a {type(taxonomy).__name__}.")
    levels = {}
    for level, groups in taxonomy.items():
        by_name = {str(k): v for k, v in groups.items()} if hasattr(groups, "items") else {}
        known = sum(name in by_name for name in types)
        if known == len(types) or (known and isinstance(groups, Mapping)):
            groups = [by_name.get(name, "") for name in types]
        elif known or isinstance(groups, Mapping | str):
            groups = []
        if not isinstance(groups, Iterable) or len(names := list(map(str, groups))) != len(types):
            raise InputError(f"The level {level!r} needs a group for each of {len(types):,} types.")
        pairs = zip(names, types, strict=True)
        levels[str(level)] = tuple(own if name in _NO_GROUP else name for name, own in pairs)
    return levels


def _checked(values: Floats, types: Sequence[str], genes: Sequence[str], source: Source) -> Panel:
    label = source.label
    if values.shape != (len(types), len(genes)):
        raise InputError(
            f"The profiles are {values.shape[0]:,} x {values.shape[1]:,}, but {len(types):,} "
            f"types and {len(genes):,} genes are named."
        )
    if len(types) > MAX_TYPES:
        raise InputError(f"{label} has {len(types):,} types; the limit is {MAX_TYPES:,}.")
    if np.isinf(values).any():
        row, column = np.argwhere(np.isinf(values))[0]
        raise InputError(f"{label}: the value for {genes[column]} in {types[row]} is infinite.")

    values, genes, notes = average_repeats(np.asarray(values, np.float64), genes)
    missing = np.isnan(values)
    if missing.any():
        incomplete = missing.sum(axis=0) > 0
        if incomplete.mean() > 0.5:
            worst = types[int(missing.sum(axis=1).argmax())]
            raise InputError(
                f"{label}: most genes lack a value for some type, above all for {worst}. "
                "If an empty cell means no expression, fill it with 0."
            )
        left_out = [gene for gene, gap in zip(genes, incomplete, strict=True) if gap]
        notes += (f"Genes that lack a value were left out ({len(left_out)}): {some(left_out)}.",)
        genes = tuple(gene for gene, gap in zip(genes, incomplete, strict=True) if not gap)
        values = values[:, ~incomplete]
    source = replace(source, notes=source.notes + notes)
    return Panel(read_only(values), _unique(types), genes, "log", source)


def _unique(names: Sequence[str]) -> tuple[str, ...]:
    taken, seen, unique = set(names), Counter[str](), []
    for name in names:
        seen[name] += 1
        while seen[name] > 1 and f"{name} ({seen[name]})" in taken:
            seen[name] += 1
        unique.append(f"{name} ({seen[name]})" if seen[name] > 1 else name)
    return tuple(unique)
