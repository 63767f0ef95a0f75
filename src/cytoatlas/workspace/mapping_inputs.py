"""The files that the single-cell dock names, and reading only those that changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import partial

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.cells import Cells
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.cell_atlas import table_or
from cytoatlas.io.cells import read_cells
from cytoatlas.io.choices import choose_atlas
from cytoatlas.io.files import as_path, stamp
from cytoatlas.io.sample import read_sample, sample_paths
from cytoatlas.io.sides import GenesIn

_BESIDE_VOLUMES = ("genes", "annotation", "regions", "aliases")


@dataclass(frozen=True)
class CellChoice:
    """Paths as typed, by role, and how to read them."""

    paths: Mapping[str, str]
    layer: str = ""
    genes_in: GenesIn = "auto"
    unit_um: float = 1.0

    def path(self, role: str) -> str | None:
        """Return an absolute path, if there is one."""
        return str(as_path(self.paths[role])) if self.paths.get(role) else None


@dataclass
class CellLoader:
    """Keeps the last atlas that it read. `read_atlas` and `read_cells` belong in a worker."""

    _last: dict[object, Atlas] = field(default_factory=dict)

    def read_atlas(self, choice: CellChoice, shown: Atlas | None, runner: Runner) -> Atlas:
        """Read the chosen atlas. With none chosen, take the one `shown`, or else Allen's."""
        paths = [choice.path(role) for role in ("expression", "coordinates", *_BESIDE_VOLUMES)]
        expression, coordinates, genes, annotation, regions, aliases = paths
        if not any(paths) and _is_sample(choice) and not (shown and shown.source.simulated):
            return self._last.get("sample") or self._keep(
                "sample", read_sample(runner=runner).atlas
            )
        if not any(paths) and shown is not None:
            return shown
        key = (*paths, *(path and stamp(path) for path in paths), choice.unit_um)
        if key in self._last:
            return self._last[key]
        volumes = partial(choose_atlas, expression, genes, annotation, regions, aliases, runner)
        atlas = table_or(volumes, expression, coordinates, choice.unit_um, any(paths[2:]), runner)
        return self._keep(key, atlas)

    def read_cells(self, choice: CellChoice, runner: Runner) -> Cells:
        """Open the chosen cells."""
        if (path := choice.path("cells")) is None:
            raise InputError("Choose a file of cells, or press Sample.")
        return read_cells(path, layer=choice.layer or None, genes_in=choice.genes_in, runner=runner)

    def _keep(self, key: object, atlas: Atlas) -> Atlas:
        self._last = {key: atlas}
        return atlas


def _is_sample(choice: CellChoice) -> bool:
    return choice.path("cells") == str(sample_paths()["cells"])
