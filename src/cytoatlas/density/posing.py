"""Check a fit's inputs and options against each other, and choose its genes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from os import PathLike
from typing import Literal, get_args

from cytoatlas.data.annotation import RegionKeys
from cytoatlas.data.atlas import Atlas
from cytoatlas.data.genes import GeneMatch, match_genes, match_sources
from cytoatlas.data.grid import Hemisphere
from cytoatlas.data.pairing import Pairing
from cytoatlas.data.panel import Panel
from cytoatlas.density.problem import MIN_GENES, Method, Problem, Settings
from cytoatlas.errors import InputError, check_choice, check_kind, some

Selection = Literal["auto", "all", "repeats", "mrx3"]

WHOLE_BRAIN = "whole brain"  # as a panel's tissue, in any annotation


@dataclass(frozen=True)
class Options:
    """What a user asks of a fit. `cytoatlas.fit` describes each option."""

    method: Method | None = None
    offset: bool = True
    region: RegionKeys | None = None
    hemisphere: Hemisphere | None = None
    genes: Iterable[str] | None = None
    min_genes: int = MIN_GENES
    select: Selection = "auto"
    n_genes: int | None = None


def pose(atlas: Atlas, panel: Panel, options: Options) -> Problem:
    """Line the inputs up, without reading any expression. MRx3 is left to the caller."""
    check_kind("atlas", atlas, Atlas, "read_atlas")
    check_kind("panel", panel, Panel, "read_panel")
    method, hemisphere = options.method or "weighted", options.hemisphere or "both"
    check_choice("method", method, get_args(Method))
    check_choice("select", options.select, get_args(Selection))
    if options.n_genes is not None and options.select != "mrx3":
        raise InputError('A number of genes to select needs the selection "mrx3".')
    match = match_sources(atlas, panel)
    used, listed = tuple(match.pairs), ""
    if options.genes is not None:
        used, listed = _listed_genes(atlas, panel, match, options.genes)
    if len(used) < max(options.min_genes, 1):
        raise InputError(_too_few_genes(atlas, panel, match, len(used), options))

    if atlas.annotation is not None:
        atlas.annotation.require_side(hemisphere)
    region = _region_ids(atlas, options.region, "A region")
    is_whole = not panel.tissue or WHOLE_BRAIN in (str(key).casefold() for key in panel.tissue)
    tissue = _region_ids(atlas, None if is_whole else panel.tissue, "The panel's tissue")
    settings = Settings(method, bool(options.offset), region, hemisphere, tissue, listed)
    problem = Problem(atlas, panel, settings, used, match)
    if not problem.rows.size:
        within = ", within the panel's tissue" * bool(tissue)
        raise InputError(
            f"{atlas.source.label} has no voxel in that region and hemisphere{within}."
        )
    by_default = options.select == "auto" and problem.is_weighted and not listed
    if by_default or options.select in ("repeats", "mrx3"):
        return _without_poor_repeats(problem, options.min_genes)
    return problem


def narrowed(problem: Problem, genes: Iterable[str], how: str) -> Problem:
    """Keep some of the genes, and note how they were chosen."""
    wanted, before = set(genes), problem.settings.selection
    settings = replace(problem.settings, selection=f"{before}, then {how}" if before else how)
    return replace(problem, settings=settings, genes=tuple(g for g in problem.genes if g in wanted))


def _without_poor_repeats(problem: Problem, min_genes: int) -> Problem:
    """Drop the quarter of the repeated genes whose experiments agree least (paper I, 2)."""
    agreement = problem.atlas.source.repeat_agreement
    repeated = sorted(
        (gene for gene in problem.genes if gene in agreement), key=agreement.__getitem__
    )
    poor = repeated[: min(len(repeated) // 4, len(problem.genes) - min_genes)]
    how = f"without the {len(poor):,} whose repeated experiments agree least"
    return narrowed(problem, set(problem.genes).difference(poor), how) if poor else problem


def _region_ids(atlas: Atlas, keys: RegionKeys | None, what: str) -> tuple[int, ...]:
    if keys is None:
        return ()
    if atlas.annotation is None:
        raise InputError(f"{what} needs an annotation, and {atlas.source.label} has none.")
    return tuple(found.id for found in atlas.annotation.find_all(keys))


def _too_few_genes(
    atlas: Atlas, panel: Panel, match: GeneMatch, count: int, options: Options
) -> str:
    """Say why there are too few genes to fit, as far as the symbols show."""
    listed = options.genes is not None
    text = (
        f"Too few shared genes: {atlas.source.label} and {panel.source.label} share {count}"
        f"{' of the listed genes' if listed else ''}, and a fit needs {max(options.min_genes, 1)}."
    )
    if len(match_genes(atlas.genes, panel.types).pairs) > max(count, len(atlas.genes) // 20):
        return f"{text} The panel's types look like genes: set genes_in to rows or columns."
    if match.notes:
        return " ".join([text, *match.notes])
    if count == 0 and not listed:
        return f"{text} The atlas has {some(atlas.genes, 3)} and the panel {some(panel.genes, 3)}"
    return f"{text} Fewer genes give mostly noise; lower min_genes to fit anyway."


def _listed_genes(
    atlas: Atlas, panel: Panel, match: GeneMatch, genes: Iterable[str]
) -> tuple[tuple[str, ...], str]:
    """Take a list by any names that the atlas or the panel has, and say what was left of it."""
    if isinstance(genes, str | PathLike):
        raise InputError(f"genes must be a list of symbols, not {str(genes)!r}. Try ca.read_genes.")
    unused, found = list(dict.fromkeys(map(str, genes))), []
    for shared, source in ((match.pairs, atlas.source), (match.pairs.values(), panel.source)):
        pairing = Pairing(
            list(shared) if unused else [], unused, source.gene_ids, None, atlas.aliases
        )
        found.append(pairing.in_all_steps().pairs)
        taken = set(found[-1].values())
        unused = [name for name in unused if name not in taken]
    used = tuple(
        gene for gene, other in match.pairs.items() if gene in found[0] or other in found[1]
    )
    skipped = f", less {len(unused):,} that are not shared ({some(unused)})" * bool(unused)
    return used, f"from a list{skipped}"
