"""Drop or merge types, or take any two fits, and compare."""

from cytoatlas.density.description import scope
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.experiment import check_fit
from cytoatlas.experiments.lookalikes import closest_types
from cytoatlas.experiments.panels import Types, changes_of, drop_types, listed, merge_types, named
from cytoatlas.experiments.refitting import refit, refit_fewer


def drop(
    fit: Fit, types: Types, *, survivor: str | None = None, runner: Runner | None = None
) -> Comparison:
    """Refit without some types, and compare. Only the voxels that used them are solved again.

    Parameters
    ----------
    survivor
        The type to set against its sum with the dropped ones (Grange et al., Eq. 24). By default
        each dropped type's closest look-alike.

    Examples
    --------
    >>> import cytoatlas as ca
    >>> sample = ca.read_sample()
    >>> ca.drop(ca.fit(sample.atlas, sample.panel), "Medium spiny neurons").regions().index[0]
    'STR'
    """
    check_fit(fit)
    panel = drop_types(fit.panel, types)
    names = changes_of(panel)[-1]["types"]
    if survivor is not None and (survivor := named(fit.panel, survivor)[0]) in names:
        raise InputError(f"{survivor} cannot both be dropped and be the survivor.")
    after, heirs = refit_fewer(fit, panel, runner or Runner()), dict[str, list[str]]()
    closest = closest_types(fit, names) if survivor is None else [survivor] * len(names)
    for name, heir in zip(names, closest, strict=True):
        heirs.setdefault(heir, []).append(name)
    return Comparison("drop", " ".join(names), f"Without {listed(names)}", fit, after, heirs)


def merge(
    fit: Fit, types: Types, name: str | None = None, *, runner: Runner | None = None
) -> Comparison:
    """Refit with some types replaced by their mean, and compare (Grange et al., Eq. 39-50)."""
    check_fit(fit)
    panel = merge_types(fit.panel, types, name)
    title = f"With {listed(changes_of(panel)[-1]['types'])} merged"
    return Comparison("merge", panel.types[-1], title, fit, refit(fit, panel, runner=runner))


def compare(before: Fit, after: Fit) -> Comparison:
    """Compare any two fits of one atlas. Their panels, methods, genes and regions may differ."""
    check_fit(before, "before")
    check_fit(after, "after")
    if before.atlas is not after.atlas and before.atlas.hash != after.atlas.hash:
        raise InputError(
            f"The fits are of different atlases: {before.atlas.source.label} and "
            f"{after.atlas.source.label} differ in their genes, voxels or values."
        )
    if not (before.fitted & after.fitted).any():
        raise InputError("The fits have no voxel in common. Check their regions and hemispheres.")
    first, second = _traits(before), _traits(after)
    differing = [pair for pair in zip(first, second, strict=True) if pair[0] != pair[1]]
    old, new = map(", ".join, zip(*differing or [("the first", "the second")], strict=True))
    return Comparison("compare", new, f"From {old} to {new}", before, after)


def _traits(fit: Fit) -> tuple[str, ...]:
    settings = fit.settings
    return (
        fit.panel.source.label,
        f"the {settings.method} method",
        f"{len(fit.genes):,} genes",
        f"offset {'on' if settings.offset else 'off'}",
        scope(fit) or "the whole brain",
    )
