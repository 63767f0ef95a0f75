"""Experiments, to and from archives. Each holds its own fits, so it outlives the study's."""

from dataclasses import fields, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from cytoatlas.data.atlas import Atlas
from cytoatlas.density.result import Fit
from cytoatlas.experiments.background import Background
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.experiment import PREFIX, Experiment
from cytoatlas.experiments.lacking import Lacking
from cytoatlas.experiments.missing import MissingType
from cytoatlas.experiments.offset import OffsetComparison
from cytoatlas.io.archive import read_archive, write_archive
from cytoatlas.io.files import PathLike
from cytoatlas.io.stored_fit import read_fit, write_fit

_CLASSES: dict[str, type[Experiment]] = {
    "background": Background,
    "offset": OffsetComparison,
    "missing": MissingType,
    "lacking": Lacking,
}


def write(experiment: Experiment, path: Path) -> None:
    """Write a completed experiment's fields. A fit becomes the bytes of its own archive."""
    plain, arrays, fits = dict[str, Any](), dict[str, Any](), []
    with TemporaryDirectory(dir=path.parent) as folder:
        for name in (field.name for field in fields(experiment)):
            value = getattr(experiment, name)
            if isinstance(value, Fit):
                write_fit(value, Path(folder, name))
                value = np.fromfile(Path(folder, name), np.uint8)
                fits.append(name)
            (arrays if isinstance(value, np.ndarray) else plain)[name] = value
    write_archive(
        path, {"hash": experiment.hash, "plain": plain, "arrays": [*arrays], "fits": fits}, arrays
    )


def read(path: Path, expression: PathLike | Atlas | None, atlas: Atlas | None = None) -> Experiment:
    """Read an experiment. Its fits share `atlas` if that is theirs, and so its expression."""
    with TemporaryDirectory() as folder, read_archive(path) as (description, arrays):
        values = description["plain"] | {name: arrays[name] for name in description["arrays"]}
        for name in description["fits"]:
            values[name].tofile(own := Path(folder, path.name))
            values[name] = _on_atlas(own, expression, atlas)
            atlas = values[name].atlas
        return _CLASSES.get(values["action"], Comparison)(**values)


def read_experiments(
    folder: Path, expression: PathLike | Atlas | None, atlas: Atlas | None
) -> dict[str, Experiment]:
    """Read a study's experiments by their kinds, from the oldest."""
    paths = sorted(folder.glob(f"{PREFIX}*.npz"), key=lambda path: (path.stat().st_mtime_ns, path))
    return {path.stem: read(path, expression, atlas) for path in paths}


def _on_atlas(path: Path, expression: PathLike | Atlas | None, atlas: Atlas | None) -> Fit:
    # An experiment may date from a fit of another atlas than the one that is given.
    fit = read_fit(path, None if isinstance(expression, Atlas) else expression)
    for other in (atlas, expression):
        if isinstance(other, Atlas) and other.hash == fit.atlas.hash:
            shared = replace(fit.problem, atlas=other)
            if shared.hash != fit.hash:  # its annotation differs
                shared = replace(shared, atlas=replace(fit.atlas, expression=other.expression))
            return replace(fit, problem=shared)
    return fit
