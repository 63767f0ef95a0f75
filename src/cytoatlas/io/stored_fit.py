"""A fit, with its annotation and panel, to and from an archive. See docs/studies.md."""

from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
from scipy.sparse import csr_array

from cytoatlas.arrays import read_only
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import GeneMatch
from cytoatlas.data.panel import Panel
from cytoatlas.density.calibration import Calibration
from cytoatlas.density.problem import Problem, Settings
from cytoatlas.density.result import Fit
from cytoatlas.io.archive import read_archive, write_archive
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.stored_expression import StoredExpression, changed_expression
from cytoatlas.io.stored_values import describe_atlas, saved_atlas, saved_source, with_tuples

_ABOUT_PANEL = ("tissue", "origins", "cell_counts", "taxonomy")


def write_fit(fit: Fit, path: Path) -> None:
    """Write a completed fit: all that is needed to view it."""
    panel, calibration = fit.panel, fit.problem.calibration
    description, arrays = describe_atlas(fit.atlas, fit.atlas.hash)
    description |= {
        "written_by": version("napari-cytoatlas"),
        "hash": fit.hash,
        "settings": asdict(fit.settings),
        "genes": fit.genes,
        "derived": list(fit.derived),
        "calibration": {name: getattr(calibration, name) for name in ("floor", "base", "to_cpm")},
        "match": asdict(fit.match),
        "panel": {
            "types": panel.types,
            "genes": panel.genes,
            "scale": panel.scale,
            "hash": panel.hash,
            "about": {name: getattr(panel, name) for name in _ABOUT_PANEL},
            "source": asdict(panel.source),
        },
    }
    arrays |= {
        "profiles": panel.profiles,
        "fitted": fit.fitted,
        "density_values": fit.density.data,
        "density_types": fit.density.indices.astype(np.int32),
        "density_starts": fit.density.indptr,
        "background": calibration.background,
        **fit.derived,
    }
    if calibration.weights is not None:
        arrays["weights"] = calibration.weights
    write_archive(path, description, arrays)


def read_fit(path: Path, expression: PathLike | Atlas | None) -> Fit:
    """Read a fit. `expression` replaces the place that was saved for it."""
    with read_archive(path) as (description, arrays):
        atlas = _with_expression(saved_atlas(description, arrays), expression)
        saved = description["panel"]
        names = tuple(saved["types"]), tuple(saved["genes"])
        profiles, about = read_only(arrays["profiles"]), with_tuples(saved["about"])
        panel = Panel(profiles, *names, saved["scale"], saved_source(saved), **about)
        settings = Settings(**with_tuples(description["settings"]))
        match = GeneMatch(**description["match"])
        weights = arrays.get("weights")
        kept = Calibration(arrays["background"], **description["calibration"], weights=weights)
        problem = Problem(atlas, panel, settings, tuple(description["genes"]), match, kept)
        parts = arrays["density_values"], arrays["density_types"], arrays["density_starts"]
        density = csr_array(parts, shape=(atlas.n_voxels, len(panel.types)))
        density.check_format()
        derived = {name: read_only(arrays[name]) for name in description["derived"]}
        return Fit(problem, density, arrays["fitted"], derived)


def _with_expression(atlas: Atlas, expression: PathLike | Atlas | None) -> Atlas:
    if isinstance(expression, Atlas):
        if expression.hash != atlas.hash:
            raise changed_expression(expression.source.label)
        return replace(atlas, expression=expression.expression)
    if expression is not None:
        files = {**atlas.source.files, "expression": str(as_path(expression))}
        atlas = replace(atlas, source=replace(atlas.source, files=files))
    return replace(atlas, expression=StoredExpression(atlas))
