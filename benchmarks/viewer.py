"""Time a fresh viewer on the given files. Its window stays hidden, which leaves drawing out."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QThreadPool, QTimer
from timing import seconds

from cytoatlas.gui.dock import MainDock

ROLES = ("expression", "genes", "annotation", "regions", "panel")


def wait(busy: Callable[[], bool]) -> tuple[float, float]:
    """Run the event loop while `busy`. Return how long, and the longest that it did not answer."""
    loop, heartbeat, beats = QEventLoop(), QTimer(), [time.perf_counter()]

    def beat() -> None:
        beats.append(time.perf_counter())
        if not busy():
            loop.quit()

    heartbeat.timeout.connect(beat)
    heartbeat.start(2)
    loop.exec()
    return beats[-1] - beats[0], float(np.diff(beats).max())


def response(dock: MainDock, act: Callable[[Any], None], values: Iterable[Any]) -> float:
    """Return the median time from an action to layers that show it."""
    times = [seconds(lambda value=value: (act(value), dock.scene.update())) for value in values]
    return statistics.median(times)


def cancel_time(dock: MainDock, start: Callable[[], None], delay: float) -> float:
    """Start a job, cancel it after a delay, and return how long its worker went on."""
    start()
    end = time.perf_counter() + delay
    wait(lambda: time.perf_counter() < end)
    dock.jobs.cancel_button.click()
    return wait(lambda: QThreadPool.globalInstance().activeThreadCount() > 0)[0]


def measure(paths: list[str]) -> dict[str, float]:
    """Return seconds by what was timed."""
    viewer, times = napari.Viewer(show=False), {}
    dock = viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Cell-type maps")[1]
    for field, path in zip(ROLES, paths, strict=True):
        dock.data.files[field].value = path
    dock.data.panel.tissue.value = "whole brain"
    for button in (dock.data.fit_button, dock.trust.assess_button):
        button.click()
        whole, hold = wait(lambda: dock.jobs.is_busy or not dock.scene.is_settled)
        times[f"viewer: {button.text()}"], times[f"longest hold during {button.text()}"] = (
            whole,
            hold,
        )
    assert dock.workspace.assessment.noise is not None, dock.jobs.message.text()
    times["moving the threshold"] = response(dock, dock.trust.threshold.setValue, range(50, 70))

    waits = [cancel_time(dock, dock.trust.assess_button.click, delay) for delay in (0.05, 0.5, 2)]
    expression = Path(paths[0])  # another spelling makes Fit read it again
    dock.data.files["expression"].value = expression.parent / ".." / Path(*expression.parts[-2:])
    waits += [cancel_time(dock, dock.data.fit_button.click, delay) for delay in (0.02, 0.1, 0.3)]
    times["Cancel, until the worker is idle"] = max(waits)
    viewer.close()
    return times


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:])))
