"""Where downloads, checkpoints and scratch files are kept."""

import os
from pathlib import Path

from cytoatlas.io.files import as_path

CACHE_VARIABLE = "CYTOATLAS_CACHE"


def cache_folder() -> Path:
    """Return the folder that ``CYTOATLAS_CACHE`` names, or else the system's usual one."""
    if chosen := os.environ.get(CACHE_VARIABLE):
        return as_path(chosen)
    import pooch

    return Path(pooch.os_cache("cytoatlas"))
