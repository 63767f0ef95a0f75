"""What every experiment's result has, so that a study, the report and the viewer can hold it."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from cytoatlas.arrays import Bools, Floats
from cytoatlas.data.annotation import Annotation
from cytoatlas.data.partition import Level, partition
from cytoatlas.density.label_sums import membership
from cytoatlas.density.regions import annotation_for
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_kind

PREFIX = "experiment_"


@dataclass(frozen=True, eq=False, repr=False)
class Experiment(ABC):
    """A what-if on a fit.

    Attributes
    ----------
    action, subject
        One word for what was done, and what it was done to. They name its files.
    title
        The same in words.
    """

    action: str
    subject: str
    title: str

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self.title}>"

    @property
    @abstractmethod
    def fits(self) -> tuple[Fit, ...]:
        """The fit that it starts from, and any that it led to."""

    @property
    @abstractmethod
    def hash(self) -> str:
        """A fingerprint of its inputs and settings."""

    @abstractmethod
    def describe(self) -> list[str]:
        """Return its findings in sentences."""

    @abstractmethod
    def named_tables(self) -> dict[str, pd.DataFrame]:
        """Return its tables, over the major divisions."""

    @property
    def kind(self) -> str:
        """Its name in a study. With only two underscores, none is the start of another's files."""
        words = re.findall("[A-Za-z0-9]+", self.subject)
        return f"{PREFIX}{self.action}_{'-'.join(words)[:40]}-{self.hash[:10]}".replace("_-", "_")

    @property
    def simulated(self) -> bool:
        """Whether an input is made-up data."""
        return any(fit.simulated for fit in self.fits)

    @property
    def has_regions(self) -> bool:
        """Whether the atlas has an annotation."""
        return self.fits[0].atlas.annotation is not None

    def tables(self) -> Mapping[str, pd.DataFrame]:
        """Return what belongs beside it as CSV, by file name."""
        return {f"{self.kind}_{name}.csv": table for name, table in self.named_tables().items()}

    def complete(self, runner: Runner | None = None) -> Self:
        """Compute now, with progress, all that needs the expression."""
        for fit in self.fits:
            fit.complete(runner)
        return self


def check_fit(fit: Fit, argument: str = "fit") -> None:
    """Refuse anything but a fit of all types. A rolled-up one has no profiles to change."""
    check_kind(argument, fit, Fit, "fit")
    if fit.whole is not fit:
        raise InputError(
            f"Experiments need the fit of all types, not one rolled up to {fit.settings.level}. "
            "Pass fit.whole."
        )


class Parts:
    """The regions of a partition that hold any of some voxels.

    Attributes
    ----------
    table
        A row for each: acronym, name, region_id and voxels.
    members
        Sparse (regions, voxels), which sums by region.
    is_ranked
        (regions,): False for the root, which is only what the others leave over.
    """

    def __init__(
        self, fit: Fit, voxels: Bools, annotation: Annotation | None, level: Level
    ) -> None:
        annotation = annotation_for(fit, annotation)
        annotation.grid.require_same(fit.atlas.grid, annotation.source.label, "the fit")
        cut, root = partition(annotation, level), annotation.regions.root
        index = cut.index[fit.atlas.mask]
        members = membership(index, voxels & (index >= 0), len(cut.parts))
        self.occupied = np.flatnonzero(np.diff(members.indptr))
        if not self.occupied.size:
            raise InputError(f"{annotation.source.label} labels none of the fitted voxels.")
        self.members, self.of_label = members[self.occupied], cut.of_label
        parts = [cut.parts[position] for position in self.occupied]
        self.table = pd.DataFrame(
            {
                "acronym": [part.acronym for part in parts],
                "name": [part.name for part in parts],
                "region_id": [part.id for part in parts],
                "voxels": np.diff(self.members.indptr),
            }
        )
        others = [root is None or part.id != root.id for part in parts]
        self.is_ranked: Bools = np.array(others) | (len(parts) == 1)

    def mean(self, values: Floats) -> Floats:
        """Average (voxels,) by region."""
        return np.asarray(self.members @ values / np.diff(self.members.indptr))

    def ranked(self, columns: Mapping[str, object], by: str) -> pd.DataFrame:
        """Add columns to the table, and sort it from the largest value down, with the root last."""
        table = self.table.assign(**columns)  # type: ignore[arg-type]
        return table.iloc[np.lexsort((-table[by], ~self.is_ranked))].set_index("acronym")
