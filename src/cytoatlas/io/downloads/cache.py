"""Where downloads are kept."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cytoatlas.engine.runner import Runner
from cytoatlas.io.files import as_path, naming_write_faults

CACHE_VARIABLE = "CYTOATLAS_CACHE"


def cache_folder() -> Path:
    """Return the folder that ``CYTOATLAS_CACHE`` names, or else the system's usual one."""
    if chosen := os.environ.get(CACHE_VARIABLE):
        return as_path(chosen)
    import pooch

    return Path(pooch.os_cache("cytoatlas"))


@contextmanager
def only_writer(folder: Path, runner: Runner) -> Iterator[None]:
    """Wait until no other program is downloading into this folder."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        with naming_write_faults(folder):
            folder.mkdir(parents=True, exist_ok=True)
            while True:
                try:
                    held.enter_context(FileLock(folder / ".lock", timeout=0.2))
                    break
                except Timeout:
                    runner.report("Waiting for another download to finish")
        yield
