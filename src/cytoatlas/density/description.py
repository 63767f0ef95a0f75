"""What the command and the widgets tell the user about their inputs and their fit."""

from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import match_genes
from cytoatlas.data.panel import Panel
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
        str(match_genes(atlas.genes, panel.genes)),
    ]


def describe_fit(fit: Fit) -> list[str]:
    """Return a sentence on the fit, and one on each group of types that it cannot tell apart."""
    return [f"Fitted {fit.summary()}."] + [
        f"Indistinguishable on these genes, so only their sum is known: {some(group)}."
        for group in fit.indistinguishable
    ]
