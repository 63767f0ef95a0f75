"""The layers and the caption for an experiment, which stand in for the main fit's maps."""

from collections.abc import Callable
from functools import partial

import napari
import numpy as np

from cytoatlas.arrays import Floats
from cytoatlas.density.result import UNITS
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.experiment import Experiment
from cytoatlas.experiments.lacking import Lacking
from cytoatlas.gui import looks
from cytoatlas.gui.guests import Claim, Guest
from cytoatlas.gui.scene import Scene
from cytoatlas.gui.wishes import Wish
from cytoatlas.plot.text import shortened
from cytoatlas.workspace.experiments import ExperimentState
from cytoatlas.workspace.model import Workspace

VALUES, LOSS = "experiment", "experiment loss"
_GAIN_COLOR, _LOSS_COLOR = "#ff9020", "#3fa0f0"


def experiment_wishes(workspace: Workspace) -> dict[str, Wish]:
    """Return the wanted layers by role. A change takes two: a projection shows only one sign."""
    state, wishes = workspace.part(ExperimentState), dict[str, Wish]()
    if state.current is None or state.view == "main":
        return wishes
    result, name = state.current.result, state.cell_type
    atlas, shown = result.fits[0].atlas, workspace.shown_atlas
    if shown is None or not np.array_equal(shown.mask, atlas.mask):
        wishes["shell"] = atlas, partial(looks.shell_spec, atlas)
        if atlas.annotation is not None:
            wishes["labels"] = atlas.annotation, partial(looks.labels_spec, atlas.annotation)
    key = result, state.view, name
    if isinstance(result, Lacking):
        wishes[VALUES] = key, partial(_unexplained_spec, result)
    elif state.view == "after":
        wishes[VALUES] = key, lambda: _spec(result, result.volumes(name)[1], f"{name} after")
    else:
        is_density = state.view == "difference"
        change = partial(result.difference, name) if is_density else result.residual_change
        for role, sign in ((LOSS, -1), (VALUES, 1)):
            what = name if is_density else "Residual"
            wishes[role] = key, partial(_change_spec, result, change, what, sign)
    return wishes


def caption_of(state: ExperimentState) -> str:
    """Say what the canvas shows of an experiment, with its unit."""
    if state.current is None or state.view == "main":
        return ""
    result, signs = state.current.result, "rise in orange, fall in blue"
    lines = {
        "difference": [f"{state.cell_type}: {signs}", UNITS["density"]],
        "after": [f"{state.cell_type}, after", UNITS["density"]],
        "residual": [f"Residual: {signs}"],
        "unexplained": [
            "residual / chance's residual (1 is chance)",
            "in the worst fifth of the voxels",
        ],
    }[state.view]
    lines = [result.title, *lines, *["simulated data"] * result.simulated]
    return "\n".join(shortened(line, 60) for line in lines)


class ExperimentGuest(Guest):
    """Shows the current experiment."""

    def __init__(self, viewer: napari.Viewer, scene: Scene) -> None:
        super().__init__(viewer, scene)
        self._state = scene.workspace.part(ExperimentState)
        self._state.changed.connect(self.on_changed)

    def wishes(self) -> dict[str, Wish]:
        """Ask for the maps of the chosen view."""
        return experiment_wishes(self.scene.workspace)

    def claim(self) -> Claim | None:
        """Cover the fit's maps in every view but "main"."""
        return Claim(caption, covers=True) if (caption := caption_of(self._state)) else None

    def give_way(self) -> None:
        """Turn to the view "main"."""
        self._state.give_way()


def _spec(result: Experiment, volume: Floats, name: str, largest: float = 0) -> looks.LayerSpec:
    atlas = result.fits[0].atlas
    inside = np.where(atlas.mask, volume, 0)
    return looks.map_spec(inside, atlas.grid, name, result.simulated, largest=largest)


def _change_spec(
    result: Comparison, change: Callable[[], Floats], what: str, sign: int
) -> looks.LayerSpec:
    """Describe the rises or the falls, on one scale."""
    volume, name = sign * change(), f"{what} {'rise' if sign > 0 else 'fall'}"
    spec = _spec(result, volume.clip(min=0), name, float(np.nanmax(np.abs(volume))))
    return looks.in_one_hue(spec, _GAIN_COLOR if sign > 0 else _LOSS_COLOR)


def _unexplained_spec(result: Lacking) -> looks.LayerSpec:
    volume = result.volume()
    known = volume[~np.isnan(volume)]
    spec = _spec(result, volume, "Unexplained")
    lowest, highest = np.quantile(known, [0.8, 1]).tolist() if known.size else (0, 1)
    spec.settings["contrast_limits"] = min(lowest, highest - 0.01), highest
    return spec
