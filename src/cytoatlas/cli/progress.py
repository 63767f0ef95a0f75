"""Progress bars on standard error."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars
from rich.console import Console

from cytoatlas.engine.runner import Progress, Runner


@contextmanager
def runner_with_bar(threads: int | None = None) -> Iterator[Runner]:
    """Give a runner whose stages show as a bar on a terminal, and not at all in a log."""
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

        yield Runner(threads=threads, progress=show)
