"""How soon the viewer answers while it works. Its window is hidden, which leaves drawing out."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QEventLoop, QThreadPool, QTimer
from timing import print_table, seconds

from cytoatlas.gui.dock import MainDock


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


def measure(folder: Path) -> dict[str, float]:
    """Return seconds by what was timed."""
    viewer, times = napari.Viewer(show=False), {}
    dock = viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Cell-type maps")[1]
    data, expression = dock.data, folder / "atlas.zarr"
    data.files["expression"].value, data.panel.file.value = expression, folder / "cells.h5ad"
    data.panel.tissue.value, dock.trust.trials.value = "whole brain", 24
    wait(lambda: dock.jobs.is_busy)
    for button in (data.fit_button, dock.trust.assess_button):
        button.click()
        hold = wait(lambda: dock.jobs.is_busy or not dock.scene.is_settled)[1]
        times[f"longest hold of the event loop during {button.text()}"] = hold
    assert dock.workspace.assessment.noise is not None, dock.jobs.message.text()
    times["moving the threshold"] = response(dock, dock.trust.threshold.setValue, range(50, 70))

    waits = [cancel_time(dock, dock.trust.assess_button.click, delay) for delay in (0.05, 0.5, 2)]
    data.files["expression"].value = expression / ".." / expression.name  # which is read again
    waits += [cancel_time(dock, data.fit_button.click, delay) for delay in (0.02, 0.3, 0.8)]
    times["Cancel, until the worker is idle"] = max(waits)
    viewer.close()
    return times


def main(_rounds: int) -> None:
    """Print the table."""
    with TemporaryDirectory() as folder:
        writer = Path(__file__).with_name("inputs.py")
        subprocess.run([sys.executable, writer, "usual", folder], check=True)
        rows = [[name, f"{1000 * time:.0f} ms"] for name, time in measure(Path(folder)).items()]
    print_table(["the viewer, at the usual size", "time"], rows)
