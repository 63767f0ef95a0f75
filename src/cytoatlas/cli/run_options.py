"""The options that say where long work runs, for every command that has any."""

from pathlib import Path
from typing import Annotated

from cytoatlas.cli.atlas_options import option

Threads = Annotated[int | None, option("By default one per core.", "Running")]
Scheduler = Annotated[str | None, option("A Dask scheduler's address or file.", "Running")]
CheckpointFolder = Annotated[
    Path | None, option("Where a stopped run resumes from; by default the cache.", "Running")
]
