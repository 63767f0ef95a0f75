"""The command's entry point."""

import io
import sys

import typer

from cytoatlas.cli import (
    compare,
    convert,
    experiment,
    fetch,
    figure,
    fit,
    gene_models,
    map_cells,
    report,
    stability,
    view,
)
from cytoatlas.errors import InputError

app = typer.Typer(
    help="Where cell types live in the brain, and how far to trust each map.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(view.demo)
app.command()(fetch.fetch)
app.command()(fit.fit)
app.command()(stability.stability)
app.command()(experiment.experiment)
app.command()(compare.compare)
app.command()(map_cells.map_cells)
app.command()(gene_models.gene_models)
app.command()(figure.figure)
app.command()(report.report)
app.command()(view.view)
app.command()(convert.convert)


def main() -> None:
    """Run a subcommand. A fault in the input is one message and exit status 2."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names may not fit the locale
    try:
        app(prog_name="cytoatlas")
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        sys.exit("Error: there is not enough memory for this.")
