"""Every map that a view can show, by name: the fit's own, and those of its tests."""

from collections.abc import Callable
from typing import NamedTuple

from cytoatlas.arrays import Floats
from cytoatlas.density.result import OF_WHOLE_FIT, UNITS
from cytoatlas.errors import InputError, check_choice
from cytoatlas.stability.assessment import KINDS, Assessment
from cytoatlas.stability.bound import single_type_density


class MapKind(NamedTuple):
    """What a map is called, its unit, and the test that it needs."""

    title: str
    unit: str
    test: str | None = None
    of_type: bool = True


_DENSITY = UNITS["density"]
TRUST_MAPS = {
    "probability": MapKind("conditional probability", "probability (0 to 1)", "split_half"),
    "thresholded": MapKind("thresholded density", _DENSITY, "split_half"),
    "subsampled": MapKind("mean sub-sampled density", _DENSITY, "subsample"),
    "supported": MapKind("supported part", _DENSITY, "subsample"),
    "unsupported": MapKind("unsupported part", _DENSITY, "subsample"),
    "noisy": MapKind("mean density under noise", _DENSITY, "noise"),
    "gain": MapKind("gain over chance", "shuffled less real residual", "chance", of_type=False),
    "single": MapKind("density where it is alone", _DENSITY),
}
MAPS = {
    name: MapKind(name.replace("_", " "), unit, of_type=name not in OF_WHOLE_FIT)
    for name, unit in UNITS.items()
} | TRUST_MAPS


def is_available(assessment: Assessment, name: str) -> bool:
    """Tell whether the test that a map needs has been run."""
    test = MAPS[name].test
    return test is None or getattr(assessment, test) is not None


def map_volume(assessment: Assessment, cell_type: str, name: str, threshold: float) -> Floats:
    """Return a map as (ap, dv, lr), with NaN where there is no result."""
    check_choice("The map", name, MAPS)
    if not is_available(assessment, name):
        raise InputError(f"{KINDS[str(MAPS[name].test)].title} has not been run on this fit.")
    result = getattr(assessment, MAPS[name].test or "fit")
    makers: dict[str, Callable[[], Floats]] = {
        "probability": lambda: result.probability(cell_type),
        "thresholded": lambda: result.thresholded(cell_type, threshold),
        "subsampled": lambda: result.mean_profile(cell_type),
        "supported": lambda: result.mean_profile(cell_type, "supported"),
        "unsupported": lambda: result.mean_profile(cell_type, "unsupported"),
        "noisy": lambda: result.mean_profile(cell_type),
        "gain": lambda: result.gain(),
        "single": lambda: single_type_density(result, cell_type),
    }
    volume: Floats = makers[name]() if name in makers else result.volume(cell_type, name)
    return volume
