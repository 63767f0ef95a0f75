"""What the command and the widgets tell the user about their inputs and their fit."""

import numpy as np

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import match_sources
from cytoatlas.data.panel import Panel
from cytoatlas.data.partition import partition
from cytoatlas.density.result import Fit
from cytoatlas.errors import some


def describe_inputs(atlas: Atlas, panel: Panel) -> list[str]:
    """Return a paragraph each on the atlas, the panel and their match."""
    notes = atlas.source.notes + (atlas.annotation.source.notes if atlas.annotation else ())
    return [
        f"{atlas.source.label}: {len(atlas.genes):,} genes in {atlas.n_voxels:,} voxels, on a "
        f"grid of {atlas.grid}. {' '.join(notes)}".strip(),
        f"{panel.source.label}: {len(panel.types):,} types and {len(panel.genes):,} genes. "
        f"{' '.join(panel.source.notes)}".strip(),
        str(match_sources(atlas, panel)),
    ]


def describe_fit(fit: Fit) -> list[str]:
    """Return a sentence on the fit, and one on each group of types that it cannot tell apart."""
    genes = f" Genes: {fit.settings.selection}." * bool(fit.settings.selection)
    tissue = f" It keeps to the panel's {fit.tissue_note}." * bool(fit.settings.tissue)
    if fit.settings.tissue and (annotation := fit.atlas.annotation) is not None:
        cut = partition(annotation, "major")
        inside = np.unique(cut.index[annotation.region_mask(fit.settings.tissue)])
        if others := [
            cut.parts[i].acronym for i in inside if cut.parts[i].id not in fit.settings.tissue
        ]:
            tissue += f" That includes {some(others, 12)}." * (
                len(inside) > len(fit.settings.tissue)
            )
    if not fit.panel.tissue:
        tissue = " No tissue was given, so a whole-brain panel was assumed."
    method = fit.settings.method + ", with no background subtracted" * (not fit.settings.offset)
    is_part = bool(fit.settings.region) or fit.settings.hemisphere != "both"
    only = f" Fitted only: {scope(fit)}." * is_part
    return [f"Fitted {fit.summary()}. Method: {method}.{genes}{only}{tissue}"] + [
        f"Indistinguishable on these genes, so only their sum is known: {some(group)}."
        for group in fit.indistinguishable
    ]


def scope(fit: Fit) -> str:
    """Name the regions and the side that a fit kept to; empty for the whole brain."""
    settings, annotation = fit.settings, fit.atlas.annotation
    names = [
        ", ".join(annotation.regions[i].name for i in ids)
        for ids in (settings.region, settings.tissue)
        if annotation is not None
    ]
    side = f"the {settings.hemisphere} hemisphere" * (settings.hemisphere != "both")
    return " in ".join(filter(None, (*names, side)))
