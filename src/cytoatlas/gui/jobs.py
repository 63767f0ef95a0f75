"""Run one job at a time in a threaded worker, with progress, time left and Cancel."""

import logging
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from qtpy.QtCore import QCoreApplication, QTimer, Signal
from qtpy.QtWidgets import QHBoxLayout, QProgressBar, QVBoxLayout, QWidget
from superqt.utils import FunctionWorker

from cytoatlas.engine.runner import Progress, Runner
from cytoatlas.errors import Cancelled, InputError
from cytoatlas.gui.parts import button, plain_label
from cytoatlas.io.checkpoint import Checkpoint
from cytoatlas.workspace.model import Workspace

Result = TypeVar("Result")


class _Job:
    """What the worker and the bar share. The worker touches no widget, so either may go first."""

    def __init__(
        self,
        work: Callable[[Runner], Iterable[Any]],
        take: Callable[[Any], str],
        *,
        is_series: bool = False,
        must_end_first: bool = False,
    ) -> None:
        self.work, self.take = work, take
        self.runner = Runner(progress=self._note)
        self.latest, self.stage_began = Progress("Starting", 0, 1), time.monotonic()
        self.untaken: deque[Any] = deque(maxlen=1)
        self.message = ""
        self.failure: str | None = None
        self.is_series, self.must_end_first, self.cancelled = is_series, must_end_first, False

    def run(self) -> "_Job":
        try:
            with Checkpoint() as self.runner.checkpoint:
                self.untaken.extend(self.work(self.runner))
        except Cancelled:
            self.cancelled = True
        except InputError as error:
            self.failure = str(error)
        except MemoryError:
            self.failure = "There is not enough memory for this."
        except Exception as error:
            logging.getLogger("cytoatlas").exception("A job failed")
            self.failure = f"cytoatlas failed, which is a bug: {error!r}"
        return self

    def deliver(self) -> None:
        """Hand the newest result over. Call it from the main thread."""
        if self.untaken:
            self.message = self.take(self.untaken.pop())

    def cancel(self, *_: object) -> None:
        self.runner.cancel()

    def _note(self, progress: Progress) -> None:
        if progress.stage != self.latest.stage:
            self.stage_began = time.monotonic()
        self.latest = progress


class JobBar(QWidget):
    """Shows the running job, or the last job's message."""

    busy_changed = Signal(bool)

    def __init__(self, workspace: Workspace) -> None:
        super().__init__()
        self._workspace = workspace
        self._job: _Job | None = None
        self.message = plain_label()
        self.progress = QProgressBar()
        self.cancel_button = button("Cancel", "The same job resumes where it stopped", self.cancel)
        self._poll = QTimer(self)
        self._poll.timeout.connect(self._show_progress)

        row = QHBoxLayout()
        row.addWidget(self.progress, 1)
        row.addWidget(self.cancel_button)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.message)
        layout.addLayout(row)
        self._announce()
        self.clear()

    @property
    def is_busy(self) -> bool:
        """Whether a job is running."""
        return self._job is not None

    def start(
        self,
        work: Callable[[Runner], Result],
        take: Callable[[Result], str],
        *,
        writes: bool = False,
    ) -> None:
        """Run `work` in a worker. `take` gets its result here, and returns the message.

        With `writes`, Cancel waits for the worker, so that the message tells what is on disk.
        """
        self._launch(_Job(lambda runner: [work(runner)], take, must_end_first=writes))

    def start_series(
        self, work: Callable[[Runner], Iterable[Result]], take: Callable[[Result], str]
    ) -> None:
        """Run work that yields ever better results. After a Cancel the last one stands."""
        self._launch(_Job(work, take, is_series=True))

    def refuse(self, fault: InputError) -> None:
        """Say why a job was not started."""
        self._say(str(fault), is_fault=True)

    def _launch(self, job: _Job) -> None:
        if self.is_busy:
            return
        self._job, job.runner.client = job, self._workspace.scheduler or None
        self.destroyed.connect(job.cancel)
        if (application := QCoreApplication.instance()) is not None:
            application.aboutToQuit.connect(job.cancel)
        worker = FunctionWorker(job.run)
        worker.returned.connect(self._on_returned)
        self._show_progress()
        self._poll.start(50)
        self._announce()
        worker.start()

    def cancel(self) -> None:
        """Stop the job. The bar is free at once, and a late result is dropped."""
        if (job := self._job) is not None:
            job.cancel()
            if not job.must_end_first:
                job.cancelled = True
                self._on_returned(job)

    def clear(self) -> None:
        """Stop testing a fit that has been replaced, and remove what was said about it."""
        if self._job is not None and self._job.is_series:
            self.cancel()
        if not self.is_busy:
            self._say("")

    def _on_returned(self, job: _Job) -> None:
        if job is not self._job:
            return
        self._job = None
        self._poll.stop()
        self._announce()
        job.deliver()
        if job.cancelled and job.must_end_first:
            job.message = "Any files that were finished remain."
        outcome = f"Cancelled. {job.message}".strip() if job.cancelled else job.message
        self._say(job.failure or outcome, is_fault=job.failure is not None)

    def _announce(self) -> None:
        self.progress.setVisible(self.is_busy)
        self.cancel_button.setVisible(self.is_busy)
        self.busy_changed.emit(self.is_busy)

    def _say(self, text: str, *, is_fault: bool = False) -> None:
        self.message.setText(text)
        self.message.setVisible(bool(text))
        frame = "border: 1px solid #e5534b; border-radius: 3px; padding: 4px;"
        if is_fault != bool(self.message.styleSheet()):
            self.message.setStyleSheet(frame if is_fault else "")

    def _show_progress(self) -> None:
        if self._job is None:
            return
        if self._job.is_series:
            self._job.deliver()
        stage, done, total = self._job.latest
        self.progress.setRange(0, total if total > 1 else 0)
        self.progress.setValue(done)
        elapsed = time.monotonic() - self._job.stage_began
        left = f": about {elapsed * (total / done - 1):.0f} s left" if done and elapsed > 1 else ""
        self._say(stage + (f", {done:,} of {total:,}" if total > 1 else "") + left)
