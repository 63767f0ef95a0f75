"""Say in a few lines what was fitted, and write a formula from the roles of columns."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from cytoatlas.errors import some
from cytoatlas.genemodels.formula import DEFAULT_K, quoted
from cytoatlas.genemodels.inputs import TOTAL
from cytoatlas.genemodels.model import distinct_rows
from cytoatlas.genemodels.variables import holds_numbers

if TYPE_CHECKING:
    from cytoatlas.genemodels.result import GeneModels

_FEW_VALUES = 100
_POINTS_PER_COLUMN = 3


def describe_models(models: "GeneModels") -> list[str]:
    """Count the genes by how their fit went, and name what may not be as the user meant it."""
    status, table = models.status, models.model.covariates
    lines = [
        f"Fitted {models.converged.sum():,} of {len(status):,} genes in {len(table):,} cells: "
        f"{models.family}, {models.formulas['mean']}."
    ]
    for outcome in sorted(set(status) - {"ok"}):
        genes = status.index[status == outcome]
        lines.append(f"{outcome.capitalize()} ({len(genes):,}): {some(genes)}")
    predictor = models.model.predictors["mean"]
    for name in (term[0].label for term in predictor.formula.terms if len(term) == 1):
        if name in table and name not in predictor.levels and _codes_in(table[name]) > 2:
            lines.append(
                f"{name} is numeric, so it got one slope. For groups, write factor({quoted(name)})."
            )
    return [*lines, *models.source.notes]


def write_formula(
    table: pd.DataFrame,
    factors: Sequence[str],
    smooth: Sequence[str],
    by: str = "",
    *,
    library_size: bool = False,
) -> str:
    """Write an effect for each factor, and a smooth, perhaps one for each level of `by`."""

    def factor(name: str) -> str:
        return f"factor({quoted(name)})" if holds_numbers(table[name]) else quoted(name)

    terms = [factor(name) for name in dict.fromkeys([*factors, by * bool(smooth)]) if name]
    if smooth := list(dict.fromkeys(smooth)):
        most = DEFAULT_K["cr" if len(smooth) == 1 else "gp"]
        room = len(distinct_rows(table[smooth])[1]) // _POINTS_PER_COLUMN
        options = [
            f"k={max(min(most, room), len(smooth) + 2)}",
            *([f"by={factor(by)}"] if by else []),
        ]
        terms.append(f"s({', '.join([*map(quoted, smooth), *options])})")
    return " + ".join(terms + [f"offset(log({TOTAL}))"] * library_size) or "1"


def can_group(column: "pd.Series[float]") -> bool:
    """Tell whether a column could name groups of cells."""
    if holds_numbers(column):
        return _codes_in(column) > 1
    return 1 < column.nunique() <= len(column) // 2


def _codes_in(column: "pd.Series[float]") -> int:
    """Count a numeric column's values, if they are a few whole numbers."""
    values = column.dropna().unique()
    return len(values) * bool(
        len(values) <= min(_FEW_VALUES, len(column) // 2) and not (values % 1).any()
    )
