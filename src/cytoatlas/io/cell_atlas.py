"""The atlas that cells are to be mapped on: a table with coordinates, or any other atlas."""

from collections.abc import Callable

from cytoatlas.data.atlas import Atlas
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.io.files import PathLike
from cytoatlas.io.table_atlas import is_table, read_atlas_table


def table_or(
    open_volumes: Callable[[], Atlas],
    expression: PathLike | None,
    coordinates: PathLike | None,
    unit_um: float,
    has_volume_files: bool,
    runner: Runner,
) -> Atlas:
    """Read `expression` as a table if it is named like one. Otherwise leave it to the caller."""
    if expression is None or not is_table(expression):
        if coordinates is not None:
            raise InputError(f"{coordinates} needs its atlas: a table of voxels by genes.")
        return open_volumes()
    if has_volume_files:
        raise InputError(
            "An atlas that is a table names its own genes and has no regions. Leave out the "
            "genes, annotation, regions and aliases."
        )
    return read_atlas_table(expression, coordinates, unit_um=unit_um, runner=runner)
