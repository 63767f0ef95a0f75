"""``cytoatlas fetch``."""

import signal
import sys
from pathlib import Path
from typing import Annotated, Literal

import typer


def fetch(
    what: Annotated[
        Literal["allen", "zeisel", "papers", "anatomy"],
        typer.Argument(help="The atlas, a whole-brain panel, the papers' data, or CCF outlines."),
    ] = "allen",
    *,
    genes: Annotated[
        Path | None, typer.Option(help="With allen: only the genes in this list.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="With papers: also save the published fit as this study.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Accept the terms unasked.")] = False,
) -> None:
    """Download public data into the cache, once. A download that was stopped resumes."""
    import cytoatlas as ca
    from cytoatlas.cli.progress import runner_with_bar
    from cytoatlas.io import study
    from cytoatlas.io.downloads.catalogue import OFFERS, allen_offer
    from cytoatlas.io.export import save_with_tables
    from cytoatlas.io.study_folder import check_destination

    if (genes and what != "allen") or (out and what != "papers"):
        raise ca.InputError("--genes goes with allen only, and --out with papers only.")
    if out is not None:
        check_destination(out)
    offer = OFFERS[what] if genes is None else allen_offer(ca.read_genes(genes))
    print(offer.describe(), flush=True)
    # A script that asks for a download has nobody to answer, and is taken at its word.
    if not (yes or offer.is_fetched()) and sys.stdin.isatty():
        typer.confirm("Download it?", default=True, abort=True)

    with runner_with_bar() as runner:
        usual = signal.signal(signal.SIGINT, lambda *_: runner.cancel())
        try:
            lines = offer.fetch(runner)
            if out is not None:
                earlier = save_with_tables(ca.papers_fit(), out, runner=runner)
                lines.append(study.describe_saved(out, earlier))
        except ca.Cancelled:
            print("Stopped. The same command resumes.", file=sys.stderr)
            raise typer.Exit(130) from None
        finally:
            signal.signal(signal.SIGINT, usual)
    print(*lines, sep="\n")
