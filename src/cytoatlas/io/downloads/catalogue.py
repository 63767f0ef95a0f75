"""What can be downloaded, with the size and terms that the command and the widget show first."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from cytoatlas.engine.runner import Runner
from cytoatlas.io.cache import cache_folder
from cytoatlas.io.downloads import allen, allen_api, papers, zeisel
from cytoatlas.io.downloads.client import Remote
from cytoatlas.io.downloads.terms import ALLENS_TERMS, describe, of_allen_atlas


@dataclass(frozen=True)
class Offer:
    """One set of data. `fetch` downloads what is lacking, and returns lines for the user."""

    title: str
    size: str
    terms: str
    is_fetched: Callable[[], bool]
    fetch: Callable[[Runner], list[str]]

    def describe(self) -> str:
        """Say what a download takes and what it binds the user to."""
        return describe(self.title, self.size, self.terms)


def allen_offer(genes: Sequence[str] | None = None) -> Offer:
    """Offer the whole Allen atlas, or some of its genes."""

    def fetch(runner: Runner) -> list[str]:
        fetched = allen.fetch_allen(genes, runner=runner)
        lines = list(fetched.notes)
        if fetched.missing:
            lines.append(f"{allen.record_path(genes)} lists each with its cause.")
        if any(entry.may_return for entry in fetched.missing):
            lines.append("Fetch again later to retry them.")
        if genes is None:
            return ["The Allen atlas is ready, and is used when no expression is named.", *lines]
        path = allen.allen_folder() / fetched.name
        return [f"The listed genes are ready. To use them, name as the expression: {path}", *lines]

    is_fetched = allen.is_fetched if genes is None else lambda: False
    return Offer(*of_allen_atlas(genes), is_fetched, fetch)


def _holds(folder: str, remotes: Sequence[Remote]) -> Callable[[], bool]:
    return lambda: all((cache_folder() / folder / remote.name).is_file() for remote in remotes)


def _fetch_papers(runner: Runner) -> list[str]:
    fit = papers.papers_fit(runner=runner)
    return [f'The papers\' fit is ready ({fit.summary()}), and their panel is named "papers".']


def _fetch_zeisel(runner: Runner) -> list[str]:
    panel = zeisel.zeisel_panel(runner=runner)
    return [f'The panel of {len(panel.types)} brain types is ready, and is named "zeisel".']


def _fetch_anatomy(runner: Runner) -> list[str]:
    allen.allen_anatomy(runner=runner)
    outlines, template = (allen.allen_folder() / remote.name for remote in allen_api.ANATOMY)
    return [f"The outlines for figures are {outlines}, and the template is {template}."]


OFFERS = {
    "allen": allen_offer(),
    "zeisel": Offer(
        "Whole-brain panel (Zeisel 2018)",
        "roughly 100 MB",
        "The Linnarsson lab publishes it at mousebrain.org. Cite Zeisel et al. 2018, Cell 174:999.",
        _holds("zeisel", [zeisel.LOOM]),
        _fetch_zeisel,
    ),
    "papers": Offer(
        "The papers' panel and fit",
        "roughly 10 MB",
        "It comes from the author's toolbox, github.com/pjgrange/toolBoxCoronal. Cite Grange et "
        f"al., arXiv:1303.0013. The annotations are Allen's. {ALLENS_TERMS}",
        _holds("papers", papers.FILES),
        _fetch_papers,
    ),
    "anatomy": Offer(
        "CCF outlines for figures",
        "5 MB",
        f"{ALLENS_TERMS} Cite Wang et al. 2020, Cell 181:936.",
        _holds("allen", allen_api.ANATOMY),
        _fetch_anatomy,
    ),
}
