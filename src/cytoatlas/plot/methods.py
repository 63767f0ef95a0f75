"""The methods paragraph of a report, from what was actually run."""

from importlib.metadata import version

from cytoatlas.data.grid import ALLEN_SHAPE, ALLEN_STEP
from cytoatlas.density.calibration import DETECTION_CPM, shared_part
from cytoatlas.density.description import scope
from cytoatlas.density.preparation import FLOOR_PERCENTILE
from cytoatlas.density.result import Fit
from cytoatlas.stability import verdicts
from cytoatlas.stability.assessment import Assessment
from cytoatlas.stability.chance import CHANCE_MARGIN
from cytoatlas.stability.halves import THRESHOLDS
from cytoatlas.stability.trials import TrialResult

MODEL = (
    "Grange et al. Cell-type-specific microarray data and the Allen atlas: quantitative analysis "
    "of brain-wide patterns of correlation and density. arXiv:1303.0013."
)
STABILITY = (
    "Grange et al. Cell-type-specific transcriptomes and the Allen Atlas (II): discussion of the "
    "linear model of brain-wide densities of cell types."
)
ALLEN = (
    "Lein et al. Genome-wide atlas of gene expression in the adult mouse brain. "
    "Nature 445, 168-176 (2007)."
)
_ALLEN_GRID = ALLEN_SHAPE, (ALLEN_STEP,) * 3


def methods(assessment: Assessment) -> tuple[str, list[str]]:
    """Return the paragraph, and the references that it cites as [1], [2] and so on."""
    fit, grid = assessment.fit, assessment.fit.atlas.grid
    references = [MODEL]

    def cite(reference: str) -> str:
        if reference not in references:
            references.append(reference)
        return f"[{references.index(reference) + 1}]"

    where = f"a grid of {grid}"
    if (grid.shape, grid.voxel_size) == _ALLEN_GRID and not fit.atlas.source.simulated:
        where = f"the 200 µm grid of the Allen Mouse Brain Atlas {cite(ALLEN)}"
    sentences = [
        "The data are simulated." * fit.simulated,
        f"The densities of {len(fit.types):,} cell types were estimated with cytoatlas "
        f"{program_version()}, using the linear model of Grange et al. {cite(MODEL)}.",
        f"In each of {int(fit.fitted.sum()):,} voxels of {where}, the expression of "
        f"{len(fit.genes):,} genes was fitted by non-negative least squares as a sum of the types' "
        "profiles.",
        f"Genes were taken {fit.settings.selection}." * bool(fit.settings.selection),
        _preparation(fit),
        f"The fit was restricted to {scope(fit)}." * bool(scope(fit)),
        "The panel was assumed to cover the whole brain." * (not fit.panel.tissue),
        "Voxels with under half of the genes measured were not fitted. Densities are in "
        "arbitrary units.",
    ]
    if chance := assessment.chance:
        sentences.append(
            f"Residuals were compared with those of {chance.n_trials:,} fits with shuffled gene "
            f"names (seed {chance.seed})."
        )
    if refits := _refits(assessment):
        sentences.append(
            f"Stability was tested {cite(STABILITY)} by refitting {'; '.join(refits)}."
        )
    if assessment.verdicts["agreement"].notna().any():
        sentences.append(
            f"Provided that the panel and the type fitted at least {CHANCE_MARGIN:g} s.d. better "
            "than with shuffled names, a map was called reliable if the two halves' maps "
            f"correlated at a mean r ≥ {verdicts.RELIABLE_AGREEMENT:g} and at least "
            f"{verdicts.RELIABLE_KEPT:.0%} of its density had a probability ≥ {THRESHOLDS[0]:g} of "
            "being found by one half given the other, and its signal reached "
            f"{verdicts.RELIABLE_STRENGTH:.0%} of the median voxel's; and otherwise "
            "partly reliable if "
            f"r ≥ {verdicts.PARTLY_AGREEMENT:g}."
        )
    return " ".join(filter(None, sentences)), references


def program_version() -> str:
    """Return the installed release."""
    return version("napari-cytoatlas")


def _preparation(fit: Fit) -> str:
    if not fit.problem.is_weighted:
        scale = "converted to log2(1 + CPM)" if fit.panel.scale == "counts" else "on a log scale"
        less = ", less their smallest entry" * fit.settings.offset
        return f"Profiles were {scale}{less}, and missing measurements were left out."
    part = shared_part(len(fit.whole.types))
    less = f", less {part:.0%} of each gene's mean over types" * fit.settings.offset
    return (
        "Expression was taken to its cube root, interpolated across missing sections, smoothed "
        f"between similar neighbouring voxels, and reduced by each gene's {FLOOR_PERCENTILE}th "
        f"percentile. Profiles were ln(1 + CPM / {DETECTION_CPM}){less}. Each voxel had a free "
        "offset, and each gene a weight of one over its residual in a pilot fit."
    )


def _refits(assessment: Assessment) -> list[str]:
    ways: list[tuple[TrialResult, str]] = []
    if halves := assessment.split_half:
        ways.append((halves, "on both halves of {n:,} random splits of the genes"))
    if subsample := assessment.subsample:
        ways.append(
            (subsample, f"on {{n:,}} random sets of {subsample.parameters['n_genes']:,} genes")
        )
    if noise := assessment.noise:
        ways.append(
            (noise, f"with {{n:,}} random mixings of the profiles at sigma {noise.sigma:.2g}")
        )
    return [f"{way.format(n=test.n_trials)} (seed {test.seed})" for test, way in ways]
