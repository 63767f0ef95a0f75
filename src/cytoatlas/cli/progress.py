"""A command's runner, with progress bars on standard error."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from rich import progress as bars
from rich.console import Console

from cytoatlas.engine.runner import Progress, Runner
from cytoatlas.io.checkpoint import Checkpoint


@contextmanager
def runner_with_bar(
    threads: int | None = None, scheduler: str | None = None, checkpoint: Path | None = None
) -> Iterator[Runner]:
    """Give a runner that resumes stopped runs, and whose stages show as a bar on a terminal."""
    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    hidden = not console.is_terminal
    with bars.Progress(*columns, console=console, transient=True, disable=hidden) as display:
        task = display.add_task("Starting", total=None)

        def show(progress: Progress) -> None:
            if progress.stage != display.tasks[0].description:
                display.reset(task, description=progress.stage)
            display.update(task, completed=progress.done, total=progress.total)

        with Checkpoint(checkpoint) as kept, _client_of(scheduler) as client:
            yield Runner(threads=threads, progress=show, client=client, checkpoint=kept)


def _client_of(scheduler: str | None) -> AbstractContextManager[Any]:
    if scheduler is None:
        return nullcontext()
    from cytoatlas.engine.cluster import connected  # Dask is an extra

    return connected(scheduler)
