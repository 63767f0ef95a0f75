"""Let one of the user's own Labels layers serve as the regions."""

from typing import Any

import napari
import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QComboBox

from cytoatlas.data.annotation import Annotation
from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Ontology, Region
from cytoatlas.data.source import Source
from cytoatlas.density.label_sums import sums_of_fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.gui.jobs import JobBar
from cytoatlas.gui.scene import Scene


def annotation_from_layer(layer: Any, grid: Grid) -> Annotation:
    """Sample a 3D Labels layer at the grid's voxels. A feature called name names the labels."""
    data = np.asarray(_voxels_of(layer))
    if data.ndim != 3:
        raise InputError(f"The layer {layer.name} has {data.ndim} axes, but regions need 3.")
    if data.shape == grid.shape and (layer.scale == 1).all() and not layer.translate.any():
        labels = data.copy()  # an array on the grid that was added with no scale
    else:
        origin = np.array(layer.world_to_data((0, 0, 0)))
        steps = [layer.world_to_data(side) - origin for side in np.diag(grid.voxel_size) / 1000]
        places = np.rint(np.indices(grid.shape).T.transpose(2, 1, 0, 3) @ steps + origin).astype(
            int
        )
        inside = ((places >= 0) & (places < data.shape)).all(axis=3)
        labels = np.zeros(grid.shape, data.dtype)
        labels[inside] = data[tuple(places[inside].T)]
    features = layer.features.set_index("index") if "index" in layer.features else layer.features
    names = features["name"].to_dict() if "name" in features else {}
    ids = np.unique(labels[labels != 0]).tolist()
    regions = Ontology(Region(i, str(i), str(names.get(i, f"Label {i}"))) for i in ids)
    return Annotation(labels, grid, regions, Source(f"The layer {layer.name}"))


class RegionSource(QComboBox):
    """Chooses between the atlas's regions and a Labels layer, and follows that layer's painting."""

    def __init__(self, viewer: napari.Viewer, scene: Scene, jobs: JobBar) -> None:
        super().__init__()
        self._layers, self._scene, self._jobs = viewer.layers, scene, jobs
        self._offered: list[Any] = []
        self._chosen: Any = None
        self._last_read: Any = None
        self.setToolTip("The regions for the tree and the tables: the atlas's, or a Labels layer")
        self._relist, self._reread = QTimer(self), QTimer(self)
        for timer, action in ((self._relist, self._list_layers), (self._reread, self._read_layer)):
            timer.setSingleShot(True)
            timer.timeout.connect(action)
        self.currentIndexChanged.connect(self._on_chosen)
        for event in (self._layers.events.inserted, self._layers.events.removed):
            event.connect(self._on_layers_changed)
        scene.workspace.fit_changed.connect(self._on_fit_changed)
        self._list_layers()

    def _on_layers_changed(self) -> None:
        self._relist.start(0)

    def _on_fit_changed(self) -> None:
        self._last_read = None
        self._on_painted()

    def _on_painted(self) -> None:
        if self._chosen is not None:
            self._reread.start(300)

    def _list_layers(self) -> None:
        ours = self._scene.layer("labels"), self._scene.layer("dominant")
        labels = [layer for layer in self._layers if isinstance(layer, napari.layers.Labels)]
        self._offered = [None, *(layer for layer in labels if layer not in ours)]
        self.blockSignals(True)
        self.clear()
        self.addItems(
            ["The atlas's regions", *(f"Layer: {layer.name}" for layer in self._offered[1:])]
        )
        self.setCurrentIndex(
            self._offered.index(self._chosen) if self._chosen in self._offered else 0
        )
        self.blockSignals(False)
        if self._chosen not in self._offered:
            self._on_chosen()

    def _on_chosen(self) -> None:
        before, self._chosen = self._chosen, self._offered[self.currentIndex()]
        self._last_read = None
        for name in ("paint", "set_data"):  # undo emits only the second, as does each new slice
            if before is not None:
                getattr(before.events, name).disconnect(self._on_painted)
            if self._chosen is not None:
                getattr(self._chosen.events, name).connect(self._on_painted)
        self._read_layer()

    def _read_layer(self) -> None:
        space, layer = self._scene.workspace, self._chosen
        if (fit := space.fit) is None:
            return
        if layer is None:
            space.regions.use(fit.atlas.annotation)
        elif self._jobs.is_busy:
            self._on_painted()
        elif self._last_read is None or not np.array_equal(self._last_read, _voxels_of(layer)):
            self._last_read = np.array(_voxels_of(layer))

            def read(_: Runner) -> Annotation | InputError:
                try:
                    annotation = annotation_from_layer(layer, fit.atlas.grid)
                except InputError as error:
                    return error
                sums_of_fit(fit, annotation)
                return annotation

            self._jobs.start(read, self._take)

    def _take(self, outcome: Annotation | InputError) -> str:
        if self._chosen is not None:
            self._scene.workspace.regions.use(outcome if isinstance(outcome, Annotation) else None)
        if isinstance(outcome, InputError):
            return str(outcome)
        return f"{outcome.source.label} has {outcome.label_ids.size} labels on the grid."


def _voxels_of(layer: Any) -> Any:
    return layer.data[0] if layer.multiscale else layer.data
