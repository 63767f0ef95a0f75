"""The size and the terms that are shown before a download."""

from collections.abc import Sequence

from cytoatlas.io.cache import cache_folder

MB_PER_GENE = 0.4
ALLENS_TERMS = (
    "The Allen Institute's terms of use (https://alleninstitute.org/legal/terms-of-use) and "
    "citation policy (https://alleninstitute.org/citation-policy) apply. They allow research and "
    "other non-commercial use."
)


def describe(title: str, size: str, terms: str) -> str:
    """Say what a download takes and what it binds the user to."""
    return f"{title}: {size}, into {cache_folder()}.\n{terms}"


def of_allen_atlas(genes: Sequence[str] | None) -> tuple[str, str, str]:
    """Return the title, size and terms of the whole atlas, or of some of its genes."""
    terms = f"{ALLENS_TERMS} Cite Lein et al. 2007, Nature 445:168. Gene aliases come from NCBI."
    if genes is None:
        return "Allen Mouse Brain Atlas", "about 1.7 GB to download, and 2.7 GB on disk", terms
    title = f"{len(genes):,} genes of the Allen Mouse Brain Atlas"
    return title, f"about {10 + MB_PER_GENE * len(genes):,.0f} MB", terms
