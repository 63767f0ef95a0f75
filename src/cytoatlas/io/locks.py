"""Let one program at a time write into a folder."""

import errno
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from cytoatlas.engine.runner import Runner
from cytoatlas.io.files import naming_write_faults

LOCK = ".lock"
_READ_ONLY = (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOSPC)


@contextmanager
def only_writer(folder: Path, runner: Runner) -> Iterator[None]:
    """Wait for the folder's lock. Where nothing can be written, reading needs none."""
    from filelock import FileLock, Timeout

    with ExitStack() as held:
        with naming_write_faults(folder):
            folder.mkdir(parents=True, exist_ok=True)
            while True:
                try:
                    held.enter_context(FileLock(folder / LOCK, timeout=0.2))
                except Timeout:
                    runner.report(f"Waiting for another program to finish with {folder.name}")
                    continue
                except OSError as error:
                    if error.errno not in _READ_ONLY:
                        raise
                break
        yield
