"""The values that a formula names: a column, or plain arithmetic on columns."""

import ast
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from cytoatlas.arrays import Floats, Ints
from cytoatlas.errors import InputError, some

_MATHS: dict[str, Callable[[Any], Any]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "I": np.positive,
}
_AS_FACTOR = ("factor", "as.factor", "C")
FUNCTIONS = (*_MATHS, *_AS_FACTOR)
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
}


@dataclass(frozen=True)
class Variable:
    """One expression, whose syntax tree is walked and never compiled."""

    label: str
    columns: tuple[str, ...]
    forced_factor: bool
    _tree: ast.expr = field(compare=False, repr=False)
    _names: tuple[str, ...] = field(compare=False, repr=False)

    @classmethod
    def of(cls, tree: ast.expr, names: tuple[str, ...]) -> "Variable":
        """Take an expression in which v0, v1 and so on stand for `names`."""
        forced = False
        match tree:
            case ast.Call(ast.Name(name), [ast.Name() as column], []) if (
                name.replace("_", ".") in _AS_FACTOR
            ):
                tree, forced = column, True
        text = ast.unparse(tree)
        label = re.sub(r"\bv(\d+)\b", lambda found: names[int(found[1])], text)
        columns = tuple(names[int(number)] for number in re.findall(r"\bv(\d+)\b", text))
        if not columns:
            raise InputError(f"{label} names no column.")
        variable = cls(label, columns, forced, tree, names)
        variable._compute(tree, lambda _: np.ones(0))  # refuses what it cannot work out
        return variable

    def is_factor(self, table: pd.DataFrame) -> bool:
        """Text, categories and true/false are factors. Numbers are only inside ``factor()``."""
        plain = isinstance(self._tree, ast.Name)
        return self.forced_factor or (plain and not holds_numbers(table[self.columns[0]]))

    def levels(self, table: pd.DataFrame) -> list[str]:
        """List the levels that occur: in the categories' order, or else sorted."""
        found = pd.Categorical(table[self.columns[0]]).remove_unused_categories().categories
        return list(dict.fromkeys(map(level_name, found)))

    def codes(self, table: pd.DataFrame, levels: list[str]) -> Ints:
        """Return each row's position among the levels."""
        codes, found = pd.factorize(table[self.columns[0]])
        names = [level_name(level) for level in found]
        positions: Ints = pd.Index(levels).get_indexer(pd.Index(names))
        if (positions < 0).any():
            raise InputError(
                f"{self.label} had no level {names[positions.argmin()]!r} in the fit, only "
                f"{some(levels)}"
            )
        return positions[codes]

    def numbers(self, table: pd.DataFrame) -> Floats:
        """Work the expression out for each row."""

        def read(name: str) -> Floats:
            try:
                return table[name].to_numpy(np.float64)
            except (TypeError, ValueError):
                example = table[name][pd.to_numeric(table[name], errors="coerce").isna()]
                raise InputError(
                    f"The column {name} has to hold numbers here, but holds {some(example, 2)}"
                ) from None

        with np.errstate(all="ignore"):
            values: Floats = self._compute(self._tree, read)
        if (faulty := ~np.isfinite(values)).any():
            row = int(faulty.argmax())
            cause = ", ".join(f"{name} is {table[name].iloc[row]}" for name in self.columns)
            raise InputError(f"{self.label} is not finite where {cause}. Remove those cells.")
        return values

    def _compute(self, node: ast.expr, read: Callable[[str], Floats]) -> Any:
        match node:
            case ast.Name(name):
                return read(self._names[int(name[1:])])
            case ast.Constant(int(number) | float(number)):
                return np.float64(number)
            case ast.Call(ast.Name(name), [inner], []) if name in _MATHS:
                return _MATHS[name](self._compute(inner, read))
            case ast.UnaryOp(sign, inner) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](self._compute(inner, read))
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                return _OPERATORS[type(sign)](self._compute(left, read), self._compute(right, read))
        raise InputError(f"{self.label} is more than arithmetic on columns.")


def holds_numbers(column: "pd.Series[Any]") -> bool:
    """Tell a numeric column from a factor, whatever type it is stored in."""
    kind = pd.api.types.infer_dtype(column)
    return kind in ("floating", "integer", "mixed-integer-float", "decimal")


def level_name(level: object) -> str:
    """Name a level so that 2 and 2.0 are one."""
    return str(int(level) if isinstance(level, float) and level.is_integer() else level)
