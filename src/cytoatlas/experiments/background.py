"""Give a panel from one region rivals for the rest of the brain, taken from another panel."""

from dataclasses import replace

import numpy as np

from cytoatlas.arrays import Floats, read_only
from cytoatlas.data.genes import match_sources
from cytoatlas.data.panel import Panel, Tissue, as_tissue
from cytoatlas.density.problem import MIN_GENES
from cytoatlas.density.result import Fit
from cytoatlas.engine.runner import Runner
from cytoatlas.errors import InputError, check_kind
from cytoatlas.experiments.comparison import Comparison
from cytoatlas.experiments.experiment import check_fit
from cytoatlas.experiments.panels import (
    Types,
    changes_of,
    free_name,
    joined,
    listed,
    named,
    of_rows,
    recorded,
)
from cytoatlas.experiments.refitting import refit


class Background(Comparison):
    """The result of `add_background`."""

    def describe(self) -> list[str]:
        """Return its findings in sentences."""
        lines, lost = super().describe(), self.details["genes_lost"]
        if lost:
            lines.append(
                f"The other panel lacks {lost:,} of the fit's genes, so both fits were made on "
                f"the remaining {len(self.after.genes):,}."
            )
        caution = "Added types also take density at the panel's home, so still give its tissue."
        return lines + [caution] * (not self.after.settings.tissue)


def with_background(panel: Panel, background: Panel, types: Types | None = None) -> Panel:
    """Return a panel on the genes that both have, with some or all of the other's types added.

    Each added type keeps the order of its genes, and takes the first panel's quantiles.
    """
    return _joined_panels(panel, background, types)[1]


def add_background(
    fit: Fit,
    background: Panel,
    types: Types | None = None,
    *,
    tissue: Tissue = None,
    runner: Runner | None = None,
) -> Background:
    """Refit with types from a whole-brain panel, mapped by quantiles, and compare.

    Parameters
    ----------
    types
        Those to add; by default all. Leave out the relatives of the panel's own types.
    tissue
        Where to fit the larger panel, such as "whole brain"; by default in the first one's.
    """
    check_fit(fit)
    own, larger = _joined_panels(fit.panel, background, types)
    larger = larger if tissue is None else replace(larger, tissue=as_tissue(tissue))
    after = refit(fit, larger, runner=runner)
    before = fit if own is fit.panel else refit(fit, own, runner=runner)
    if not (before.fitted & after.fitted).any():
        raise InputError("That tissue has no voxel in common with the fit.")
    title = f"With {listed(changes_of(larger)[-1]['types'])} from {background.source.label}"
    details = {"genes_lost": len(fit.genes) - len(after.genes)}
    return Background("background", background.source.label, title, before, after, {}, details)


def _joined_panels(panel: Panel, background: Panel, types: Types | None) -> tuple[Panel, Panel]:
    """Return the panel on the shared genes, without and with the added types."""
    check_kind("panel", panel, Panel, "read_panel")
    check_kind("background", background, Panel, "read_panel")
    chosen = background.types if types is None else named(background, types)
    if not chosen:
        raise InputError("Choose at least one type to add.")
    label, pairs = background.source.label, match_sources(panel, background).pairs
    if len(pairs) < (needed := min(MIN_GENES, len(panel.genes))):
        raise InputError(
            f"Too few shared genes: {panel.source.label} and {label} share {len(pairs)}, and "
            f"mapping by quantiles needs {needed}."
        )
    if len(pairs) < len(panel.genes):
        profiles = read_only(panel.profiles[:, [gene in pairs for gene in panel.genes]])
        shared = replace(
            panel, profiles=profiles, genes=tuple(g for g in panel.genes if g in pairs)
        )
        panel = recorded(shared, "genes", [], f"on {len(pairs):,} shared genes", source=label)

    added = of_rows(background, [background.types.index(name) for name in chosen])
    names, taken = dict[str, str](), set(panel.types)
    for name in chosen:
        names[name] = free_name(name, taken)
        taken.add(names[name])
    column = {gene: position for position, gene in enumerate(background.genes)}
    values = added.profiles[:, [column[pairs[gene]] for gene in panel.genes]]
    added = replace(
        added,
        profiles=_by_quantiles(values, panel.profiles),
        types=tuple(names.values()),
        origins={names[name]: origin for name, origin in added.origins.items()},
    )
    words, larger = f"with {listed(added.types)} from {label}", joined(panel, added)
    simulated = panel.source.simulated or background.source.simulated
    larger = replace(larger, source=replace(larger.source, simulated=simulated))
    return panel, recorded(larger, "background", added.types, words, source=label)


def _by_quantiles(values: Floats, reference: Floats) -> Floats:
    """Give each row the reference's mean quantiles. Tied values get the mean of theirs."""
    quantiles, mapped = np.sort(reference, axis=1).mean(axis=0), np.empty(values.shape)
    for row, profile in enumerate(values):
        _, rank, ties = np.unique(profile, return_inverse=True, return_counts=True)
        mapped[row] = (np.add.reduceat(quantiles, ties.cumsum() - ties) / ties)[rank]
    return mapped
