"""A chunk of voxels with its gaps found, so that many fits can share that work."""

from typing import NamedTuple

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.gaps import Gaps, split_gaps


class Chunk(NamedTuple):
    """Some columns of (voxels, genes), as given and with 0 for NaN. Columns are in rising order."""

    expression: Floats
    columns: Ints
    filled: Floats
    filled_columns: Ints
    gaps: Gaps

    @classmethod
    def complete(cls, expression: Floats, columns: Ints) -> "Chunk":
        """Take expression on trust as having no gaps."""
        return cls(expression, columns, expression, columns, Gaps.none(len(expression)))

    @classmethod
    def scan(cls, expression: Floats, columns: Ints, n_types: int) -> "Chunk":
        """Find the gaps. How they are best listed depends on the number of types."""
        if not np.isnan(expression[0]).any() and not np.isnan(expression.max()):
            return cls.complete(np.ascontiguousarray(expression), columns)
        filled, gaps = split_gaps(expression, columns, n_types)
        return cls(expression, columns, filled, np.arange(len(columns)), gaps)

    def subset(self, positions: Ints) -> "Chunk":
        """Keep the genes at these rising positions."""
        gaps = self.gaps.subset(positions, len(self.columns))
        columns, filled_columns = self.columns[positions], self.filled_columns[positions]
        return Chunk(self.expression, columns, self.filled, filled_columns, gaps)
