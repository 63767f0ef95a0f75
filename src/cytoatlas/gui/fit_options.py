"""The form for a fit's options."""

from collections.abc import Callable
from dataclasses import replace
from typing import get_args

from magicgui.widgets import CheckBox, ComboBox, SpinBox

from cytoatlas.data.annotation import split_keys
from cytoatlas.data.grid import Hemisphere
from cytoatlas.density.posing import Options, Selection
from cytoatlas.density.problem import MIN_GENES, Method
from cytoatlas.density.result import Fit
from cytoatlas.gui.parts import TABLES, file_field, optional, text_field, typed_path
from cytoatlas.io.genes import read_genes


class FitOptions:
    """Holds the fields. The Data tab lays `usual` and `rare` out."""

    def __init__(self) -> None:
        self.method = ComboBox(
            choices=get_args(Method),
            label="Method",
            tooltip="weighted is the most accurate measured; paper is the papers' model",
        )
        self.region = text_field(
            "Fit only", "All of the tissue, or e.g. CTX, TH", "Region acronyms, with commas"
        )
        self.hemisphere = ComboBox(
            choices=get_args(Hemisphere),
            value="both",
            label="Hemisphere",
            tooltip="The side to fit",
        )
        self.gene_list = file_field("Use genes", "All shared, or a list", patterns=TABLES)
        self.same_genes = CheckBox(visible=False, tooltip="Take them in place of a list")
        self.select = ComboBox(
            choices=get_args(Selection),
            label="Select",
            tooltip="repeats drops genes whose experiments disagree; mrx3 also picks the best",
        )
        self.n_genes = optional(
            SpinBox(max=100_000, label="MRx3 genes"), "By default as many as best predict others"
        )
        self.min_genes = SpinBox(
            value=MIN_GENES, min=1, max=100_000, label="Min genes", tooltip="Fewer give noise"
        )
        self.offset = CheckBox(
            value=True, text="Subtract background", tooltip="Subtract the panel's background"
        )
        self.usual = self.method, self.region
        self.rare = (
            *(self.hemisphere, self.gene_list, self.same_genes, self.select, self.n_genes),
            *(self.min_genes, self.offset),
        )
        self._earlier_genes: list[str] = []

    def without_genes(self) -> Options:
        """Return the options that need no file."""
        return Options(
            method=self.method.value,
            offset=self.offset.value,
            region=split_keys(self.region.value),
            hemisphere=self.hemisphere.value,
            min_genes=self.min_genes.value,
            select=self.select.value,
            n_genes=self.n_genes.value or None,
        )

    def reader(self) -> Callable[[], Options]:
        """Take the fields' values now, and leave reading the gene list to a worker."""
        options, path = self.without_genes(), typed_path(self.gene_list)
        same = self._earlier_genes if self.same_genes.value else None
        return lambda: replace(options, genes=read_genes(path) if path else same)

    def show_fit(self, fit: Fit) -> None:
        """Fill the fields from a fit that was made elsewhere, so that they would repeat it."""
        settings, annotation = fit.settings, fit.atlas.annotation
        regions = annotation.find_all(settings.region) if annotation and settings.region else []
        self.region.value = ", ".join(region.acronym for region in regions)
        self.hemisphere.value, self.offset.value = settings.hemisphere, settings.offset
        is_picked = len(fit.genes) < len(fit.match.pairs)
        has_repeats = bool(fit.atlas.source.repeat_agreement)
        self.select.value = "all" if has_repeats and not is_picked else "auto"
        self.method.value, self.n_genes.value = settings.method, 0
        self.min_genes.value = min(MIN_GENES, len(fit.genes))
        self.gene_list.line_edit.value, self._earlier_genes = "", fit.genes
        self.same_genes.text = f"The opened fit's {len(fit.genes):,} genes"
        self.same_genes.value = self.same_genes.visible = is_picked

    def forget_genes(self) -> None:
        """Stop offering the opened fit's genes, which were chosen for other inputs."""
        self.same_genes.value = self.same_genes.visible = False
