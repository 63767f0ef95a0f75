"""The manifest's reader and sample. They return layers, which an open workspace adopts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

# napari loads this module to ask whether a file is ours, so the rest is imported on use.
if TYPE_CHECKING:
    from cytoatlas.data.atlas import Atlas
    from cytoatlas.data.panel import Panel
    from cytoatlas.gui.looks import LayerSpec
    from cytoatlas.stability.assessment import Assessment

HANDOVER = "cytoatlas"
Layers = list[tuple[Any, dict[str, Any], str]]
_NO_LAYER = [(None,)]  # napari's way to say that a file has been read


@dataclass(frozen=True, eq=False)
class Handover:
    """What a layer carries in its metadata until a workspace adopts it."""

    atlas: "Atlas"
    panel: "Panel"
    assessment: "Assessment | None"

    def __deepcopy__(self, _: object) -> "Handover":
        return self  # duplicating a layer must not copy an atlas


def sample_layers() -> Layers:
    """Return the simulated brain's regions and one type's true density, ready to fit."""
    import numpy as np

    from cytoatlas.gui.looks import map_spec
    from cytoatlas.io.sample import SHOWN_FIRST, read_sample

    sample = read_sample()
    atlas, name = sample.atlas, SHOWN_FIRST
    truth = atlas.to_volume(sample.true_density[:, sample.panel.types.index(name)])
    shown = map_spec(np.nan_to_num(truth), atlas.grid, f"{name} true density", simulated=True)
    return _hand_over(Handover(atlas, sample.panel, None), shown)


def get_reader(path: str | Sequence[str]) -> Callable[[str], Layers] | None:
    """Return a reader for a study, map or atlas written here, Allen's volumes, or cells.

    It looks inside each file, and returns None for all that other plugins may want.
    """
    if not isinstance(path, str):
        return None
    suffix = Path(path).suffix.lower()
    if suffix in (".h5ad", ".loom"):
        return _offer_panel
    if suffix in (".zip", ".mhd", ".raw", ".nrrd"):
        return _read_allens if _is_allens(Path(path)) else None
    if (Path(path) / "zarr.json").is_file():
        from cytoatlas.io.chunked import holds_atlas

        return _read_chunked if holds_atlas(Path(path)) else None
    if path.endswith(".nii.gz"):
        return _read_map if _is_our_map(Path(path)) else None
    place = Path(path)
    folder = place.parent if place.name in ("study.json", "fit.npz") else place
    return _read_study if (folder / "study.json").is_file() else None


def _read_study(path: str) -> list[Any]:
    import napari

    from cytoatlas.gui.launch import view
    from cytoatlas.gui.looks import result_spec
    from cytoatlas.io.study import load

    if (assessment := (study := load(path)).assessment) is None:
        view(study, viewer=napari.current_viewer())
        return _NO_LAYER
    fit = assessment.fit
    return _hand_over(
        Handover(fit.atlas, fit.panel, assessment),
        result_spec(assessment, fit.leading_type, "density"),
    )


def _is_our_map(path: Path) -> bool:
    from cytoatlas.errors import InputError
    from cytoatlas.io.nifti import OUR_MARK, NiftiFile

    try:
        file = NiftiFile(path)
    except InputError:
        return False
    return file.description.startswith(OUR_MARK) and file.count == 1


def _read_map(path: str) -> Layers:
    import numpy as np

    from cytoatlas.engine.runner import Runner
    from cytoatlas.gui.looks import map_spec
    from cytoatlas.io.nifti import NiftiFile

    file = NiftiFile(Path(path))
    volume = np.nan_to_num(file.read(Runner())[..., 0])
    name = file.path.name.removesuffix(".nii.gz")
    return [map_spec(volume, file.grid, name, file.simulated, signed=bool(volume.min() < 0))]


def _offer_panel(path: str) -> list[Any]:
    import napari

    from cytoatlas.gui.scene import scene_of

    if (viewer := napari.current_viewer()) is not None:
        viewer.window.add_plugin_dock_widget("napari-cytoatlas", "Cell-type maps")
        scene_of(viewer).workspace.offer_panel(path)
    return _NO_LAYER


def _holds_labels(path: Path) -> bool:
    return "annotation" in path.name.lower()


def _is_allens(path: Path) -> bool:
    from cytoatlas.errors import InputError
    from cytoatlas.io.allen_files import NoAdultGridError
    from cytoatlas.io.volumes import open_volumes

    try:
        file = open_volumes(path, labels=_holds_labels(path))
    except InputError as error:
        return isinstance(error, NoAdultGridError)  # ours to refuse, with its cause
    return file.grid.is_allens and file.count == 1


def _read_allens(path: str) -> Layers:
    import numpy as np

    from cytoatlas.engine.runner import Runner
    from cytoatlas.gui.looks import labels_spec, map_spec
    from cytoatlas.io.annotation import read_annotation
    from cytoatlas.io.volumes import open_volumes, stem

    if _holds_labels(Path(path)):
        spec = labels_spec(read_annotation(path))
        spec.settings.update(name=stem(Path(path)), opacity=0.7)
        return [spec]
    file = open_volumes(Path(path))
    measured = np.fmax(file.read_one(Runner()), 0, dtype=np.float32)
    return [map_spec(measured, file.grid, stem(file.path), simulated=False)]


def _read_chunked(path: str) -> Layers:
    from cytoatlas.gui.looks import gene_spec, labels_spec
    from cytoatlas.io.atlas import read_atlas
    from cytoatlas.workspace.model import GeneMap

    atlas = read_atlas(path, in_memory=False)
    first = GeneMap(atlas.genes[0], atlas.to_volume(atlas.expression[:, :1][:, 0]))
    regions = [] if atlas.annotation is None else [labels_spec(atlas.annotation)]
    return [*regions, gene_spec(first, atlas)]


def _hand_over(handover: Handover, shown: "LayerSpec") -> Layers:
    from cytoatlas.gui.looks import labels_spec

    annotation = handover.atlas.annotation
    specs = [shown] if annotation is None else [labels_spec(annotation), shown]
    for spec in specs:
        spec.settings["metadata"] = {HANDOVER: handover}
    return [(spec.data, spec.settings, spec.kind) for spec in specs]
