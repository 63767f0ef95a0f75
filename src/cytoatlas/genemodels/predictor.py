"""One linear predictor: from a formula and covariates to the columns of a design."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import product
from math import prod

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, some
from cytoatlas.genemodels.formula import Formula, Smooth
from cytoatlas.genemodels.splines import Basis
from cytoatlas.genemodels.variables import Variable

MAX_COLUMNS = 4000
MAX_ENTRIES = 500_000_000
INTERCEPT = "(Intercept)"
UNPENALISED = -1

Term = tuple[Variable, ...]


@dataclass(frozen=True, eq=False)
class Predictor:
    """All that is needed to build the same columns for other covariates.

    Attributes
    ----------
    levels
        Of each factor, by its label.
    names, penalties
        For each column: its name, and the number of its penalty or `UNPENALISED`.
    kept
        The columns that do not repeat others, as positions among all that the formula gives.
    shift, scale
        Standardise the kept columns for the solver.
    """

    formula: Formula
    levels: dict[str, list[str]]
    bases: tuple[Basis, ...]
    names: tuple[str, ...]
    penalties: Ints
    kept: Ints
    shift: Floats
    scale: Floats

    @classmethod
    def build(
        cls,
        formula: Formula,
        table: pd.DataFrame,
        repeats: Floats,
        knots_of: Callable[[Smooth], Floats | None],
        runner: Runner,
    ) -> tuple["Predictor", Floats]:
        """Return the predictor and its design, for rows that `repeats` cells each share."""
        levels = {v.label: v.levels(table) for v in formula.variables if v.is_factor(table)}
        _check_size(formula, levels, len(table), int(repeats.sum()))
        built = [
            Basis.build(smooth, _points(smooth, table), repeats, knots_of(smooth), runner)
            for smooth in formula.smooths
        ]
        blocks = list(_blocks(formula, levels, table, [columns for _, columns in built]))
        design = np.hstack([block.values for block in blocks])
        owners = [block for block in blocks for _ in block.names]
        names = [name for block in blocks for name in block.names]
        numbers = np.cumsum([block.penalised for block in blocks]) - 1
        penalties = np.repeat(
            np.where([block.penalised for block in blocks], numbers, UNPENALISED),
            [len(block.names) for block in blocks],
        )
        free = np.flatnonzero(penalties == UNPENALISED)
        shift, scale = np.zeros(len(names)), np.ones(len(names))
        if () in formula.terms:
            centred = np.flatnonzero([block.numeric for block in owners])
            shift[centred] = np.average(design[:, centred], axis=0, weights=repeats)
        largest = np.abs(design[:, free] - shift[free]).max(axis=0, initial=0)
        scale[free] = np.where(largest > 1e-12 * np.abs(shift[free]), largest, np.inf)
        design -= shift
        design /= scale

        repeated = []
        for position, others in _repeated_columns(design[:, free]):
            repeated.append(column := free[position])
            owner, rivals = owners[column], [owners[other] for other in free[others]]
            # Without an intercept, unrelated terms may share just the constant.
            if owner.essential or (() in formula.terms and any(map(owner.is_unrelated, rivals))):
                labels = [rival.label for rival in rivals]
                raise InputError(_confounding(owner.label, names[column], labels))
        kept = np.setdiff1d(np.arange(len(names)), repeated)
        bases, kept_names = tuple(basis for basis, _ in built), tuple(names[i] for i in kept)
        parts = penalties[kept], kept, shift[kept], scale[kept]
        return cls(formula, levels, bases, kept_names, *parts), design.take(kept, axis=1)

    def design(self, table: pd.DataFrame, runner: Runner) -> Floats:
        """Return (rows, columns) for any covariates."""
        design = self._all_columns(table, runner).take(self.kept, axis=1)
        design -= self.shift
        design /= self.scale
        return design

    def determines(self, fitted: pd.DataFrame, table: pd.DataFrame, runner: Runner) -> bool:
        """Tell whether the columns that repeat others in the fitted rows also do so in a table."""
        if self._all_columns(table[:1], runner).shape[1] == len(self.kept):
            return True
        both = self._all_columns(pd.concat([fitted, table]), runner)
        both /= np.abs(both).max(axis=0).clip(1e-300)
        free, dropped = (
            both[:, self.kept[self.penalties == UNPENALISED]],
            np.delete(both, self.kept, 1),
        )
        shares = np.linalg.lstsq(free[: len(fitted)], dropped[: len(fitted)])[0]
        return np.allclose(free @ shares, dropped, atol=1e-4)

    def _all_columns(self, table: pd.DataFrame, runner: Runner) -> Floats:
        pairs = zip(self.bases, self.formula.smooths, strict=True)
        smooths = [basis.columns(_points(smooth, table), runner) for basis, smooth in pairs]
        return np.hstack(
            [each.values for each in _blocks(self.formula, self.levels, table, smooths)]
        )

    def offset(self, table: pd.DataFrame) -> Floats:
        """Return the sum of the offsets for each row."""
        return sum((v.numbers(table) for v in self.formula.offsets), np.zeros(len(table)))

    def to_user_units(self) -> Floats:
        """Return the matrix that takes the solver's coefficients to those of the formula."""
        matrix = np.diag(1 / self.scale)
        matrix[0] -= self.shift / self.scale
        return matrix


@dataclass(frozen=True)
class _Block:
    """The columns of a term. Those of an `essential` one may repeat no others at all."""

    label: str
    names: list[str]
    values: Floats
    penalised: bool = False
    essential: bool = False
    numeric: bool = False
    reads: frozenset[str] = frozenset()

    def is_unrelated(self, other: "_Block") -> bool:
        """Tell whether two terms have no covariate in common, and so must not repeat each other."""
        return bool(self.reads and other.reads and not self.reads & other.reads)


def _blocks(
    formula: Formula, levels: dict[str, list[str]], table: pd.DataFrame, smooths: list[Floats]
) -> Iterator[_Block]:
    def coded(variable: Variable, first: int) -> tuple[list[str], Floats]:
        if (known := levels.get(variable.label)) is None:
            return [variable.label], variable.numbers(table)[:, None]
        dummies = variable.codes(table, known)[:, None] == np.arange(first, len(known))
        return [f"{variable.label}[{level}]" for level in known[first:]], dummies.astype(float)

    present = {frozenset(term) for term in formula.terms}
    for term in formula.terms:
        # As in R: a factor loses its first level if the term without it is in the model.
        parts = [coded(v, frozenset(term) - {v} in present) for v in term]
        if len(term) == 1 and term[0].label in levels:
            present.add(frozenset())
        values = np.ones((len(table), 1))
        for _, part in parts:
            values = (values[:, :, None] * part[:, None, :]).reshape(len(table), -1)
        names = [":".join(each) or INTERCEPT for each in product(*(names for names, _ in parts))]
        label = ":".join(variable.label for variable in term) or INTERCEPT
        numeric = bool(term) and not any(variable.label in levels for variable in term)
        reads = frozenset(name for variable in term for name in variable.columns)
        yield _Block(label, names, values, essential=len(term) == 1, numeric=numeric, reads=reads)

    for smooth, columns in zip(formula.smooths, smooths, strict=True):
        suffixes, factors = coded(smooth.by, 0) if smooth.by else ([""], np.ones((1, 1)))
        centred, straight = not smooth.by or smooth.by.label in levels, len(smooth.variables) + 1
        for suffix, factor in zip(suffixes, factors.T, strict=True):
            label = smooth.label + (suffix and f":{suffix}")
            for span in (range(int(centred), straight), range(straight, smooth.k)):
                values = columns[:, span.start : span.stop] * factor[:, None]
                block = _Block(label, [f"{label}.{number}" for number in span], values)
                yield replace(block, penalised=span.start == straight)


def _points(smooth: Smooth, table: pd.DataFrame) -> Floats:
    return np.column_stack([variable.numbers(table) for variable in smooth.variables])


def _repeated_columns(columns: Floats) -> Iterator[tuple[int, Ints]]:
    """Yield each column that earlier ones add up to, with the positions of those."""
    gram = columns.T @ columns
    root = np.zeros_like(gram)  # the inverse Cholesky factor of the columns that are kept
    for column in range(len(gram)):
        along = root[:column, :column] @ gram[:column, column]
        rest, shares = gram[column, column] - along @ along, along @ root[:column, :column]
        if rest <= 1e-10 * gram[column, column]:
            yield column, np.flatnonzero(np.abs(shares) > 1e-6)
        else:
            root[column, : column + 1] = np.append(-shares, 1) / np.sqrt(rest)


def _confounding(term: str, column: str, rivals: list[str]) -> str:
    if not (others := [name for name in dict.fromkeys(rivals) if name not in (term, INTERCEPT)]):
        return f"{term} is the same in every cell, so it has no effect to fit. Remove it."
    return (
        f"{term} is fully confounded with {' and '.join(others)}: {column} follows from "
        "them, so their effects cannot be told apart. Remove one of these terms, or add cells "
        "that link them."
    )


def _check_size(formula: Formula, levels: dict[str, list[str]], rows: int, cells: int) -> None:
    def width(term: Term, dropped: int = 0) -> int:
        return prod(len(levels[v.label]) - dropped for v in term if v.label in levels)

    curves = sum(smooth.k * width((smooth.by,) if smooth.by else ()) for smooth in formula.smooths)
    columns = curves + sum(width(term) for term in formula.terms)
    effects = sum(width(term, 1) for term in formula.terms)
    if columns > MAX_COLUMNS or columns * rows > MAX_ENTRIES or effects >= cells:
        sizes = [f"{name} has {len(found):,} levels" for name, found in levels.items()]
        raise InputError(
            f"{formula.text} gives about {columns:,} coefficients for {cells:,} cells"
            f"{f' ({some(sizes)})' * bool(sizes)}. The limits are fewer than there are cells, "
            f"{MAX_COLUMNS:,} in all, and {MAX_ENTRIES:,} for coefficients x distinct cells."
        )
