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
    """Return a reader for a study or a map written here, and None for all else."""
    if not isinstance(path, str):
        return None
    if path.endswith(".nii.gz"):
        return _read_map if _is_our_map(Path(path)) else None
    place = Path(path)
    folder = place.parent if place.name in ("study.json", "fit.npz") else place
    return _read_study if (folder / "study.json").is_file() else None


def _read_study(path: str) -> Layers:
    from cytoatlas.gui.looks import result_spec
    from cytoatlas.io.study import load

    assessment = load(path).require_assessment()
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


def _hand_over(handover: Handover, shown: "LayerSpec") -> Layers:
    from cytoatlas.gui.looks import labels_spec

    annotation = handover.atlas.annotation
    specs = [shown] if annotation is None else [labels_spec(annotation), shown]
    for spec in specs:
        spec.settings["metadata"] = {HANDOVER: handover}
    return [(spec.data, spec.settings, spec.kind) for spec in specs]
