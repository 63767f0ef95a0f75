"""Annotations from BrainGlobe, which is an optional extra."""

import re
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

from numpy.typing import NDArray

from cytoatlas.data.grid import Grid
from cytoatlas.data.regions import Ontology
from cytoatlas.errors import InputError
from cytoatlas.io.orientation import Turn
from cytoatlas.io.regions import ontology_of

_AWAY_FROM = str.maketrans("apsirl", "PAISLR")  # BrainGlobe names the side at which an axis starts


@runtime_checkable
class BrainGlobeAtlas(Protocol):
    """What tells BrainGlobe's atlases from other objects."""

    metadata: dict[str, Any]
    structures_list: list[dict[str, Any]]


def names_an_atlas(path: Path) -> bool:
    """Tell whether this is no file, but a name such as ``allen_mouse_25um``."""
    return bool(re.fullmatch(r"[\w-]+_\d+(\.\d+)?um", path.name)) and not path.exists()


def read_brainglobe(atlas: str | BrainGlobeAtlas) -> tuple[NDArray[Any], Grid, Ontology]:
    """Return upright labels, their grid and regions. BrainGlobe downloads what it lacks."""
    name = atlas if isinstance(atlas, str) else str(atlas.metadata["name"])
    try:
        found: Any = atlas
        if isinstance(atlas, str):
            import brainglobe_atlasapi

            found = brainglobe_atlasapi.BrainGlobeAtlas(name, check_latest=False)
        labels = found.annotation
    except ImportError:
        raise InputError(
            f"{name} is not a file. To read the BrainGlobe atlas of that name, install the extra: "
            "pip install 'napari-cytoatlas[brainglobe]'"
        ) from None
    except (OSError, ValueError) as error:
        raise InputError(f"{name} is not a file, and BrainGlobe cannot open it: {error}") from None
    towards = found.orientation.translate(_AWAY_FROM)
    turn = Turn.of_axes(towards, labels.shape, found.resolution, name)
    return turn(labels), turn.grid, ontology_of(found.structures_list, name)
