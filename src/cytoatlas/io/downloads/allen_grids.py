"""Choose Allen's experiments for a gene list, and download their grids."""

import threading
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from cytoatlas.data.aliases import Aliases
from cytoatlas.errors import InputError, some
from cytoatlas.io.downloads.allen_api import Experiment
from cytoatlas.io.downloads.client import AbsentError, Client, DownloadError
from cytoatlas.io.files import writing

FAILURES_IN_A_ROW = 12  # then the server is down, and the rest is not tried
MOST_FAILED = 0.01  # of the experiments; a few broken ones must not keep the atlas from a user
MOST_ABSENT = 0.1  # counting those that fail in one run after another
_NOT_TRIED = "It was not tried."


class Missing(NamedTuple):
    """An experiment that could not be had, and whether another try may bring it."""

    id: int
    gene: str
    cause: str
    may_return: bool


def choose_experiments(
    listed: Sequence[Experiment], symbols: Sequence[str] | None, aliases: Aliases | None
) -> tuple[list[Experiment], list[str]]:
    """Return the experiments of these genes, under any of their names, and the genes with none."""
    if symbols is None:
        return list(listed), []
    by_name = {str(entry.entrez): entry.gene for entry in listed if entry.entrez}
    by_name |= {entry.gene.casefold(): entry.gene for entry in listed}
    chosen, unknown = set(), []
    for symbol in dict.fromkeys(symbols):
        key = symbol.casefold()
        if key not in by_name and aliases is not None:
            ids = aliases.with_id(symbol) or aliases.with_symbol(key) or aliases.with_synonym(key)
            key = ids[0] if len(ids) == 1 else key
        if key in by_name:
            chosen.add(by_name[key])
        else:
            unknown.append(symbol)
    if not chosen:
        raise InputError(f"Allen has no coronal experiment for any listed gene ({some(symbols)}).")
    return [entry for entry in listed if entry.gene in chosen], unknown


def fetch_grids(wanted: Sequence[Experiment], folder: Path, client: Client) -> list[Missing]:
    """Download the grids that the folder lacks. Return the few that fail; many are an error."""
    streak: list[Missing] = []
    lock = threading.Lock()

    def fetch(experiment: Experiment) -> Missing | None:
        if len(streak) >= FAILURES_IN_A_ROW:
            return Missing(experiment.id, experiment.gene, _NOT_TRIED, True)
        missing = None
        try:
            client.get(experiment.remote, folder, quietly=True)
        except DownloadError as error:
            may_return = not isinstance(error, AbsentError)
            missing = Missing(experiment.id, experiment.gene, str(error), may_return)
        with lock:
            if missing and missing.may_return:
                streak.append(missing)
            elif len(streak) < FAILURES_IN_A_ROW:
                streak.clear()
        return missing

    needed = [entry for entry in wanted if not (folder / entry.remote.name).is_file()]
    stage = "Downloading Allen's grids"
    missing = list(filter(None, client.several(stage, len(needed)).map(stage, fetch, needed)))
    failed = [entry for entry in missing if entry.may_return]
    too_many = len(missing) > max(MOST_ABSENT * len(wanted), 20) or len(missing) == len(wanted)
    if len(_first_failures(failed, folder)) > MOST_FAILED * len(wanted) or too_many:
        names = some(f"{entry.gene} ({entry.id})" for entry in missing)
        raise DownloadError(
            f"{len(missing):,} of {len(wanted):,} experiments could not be had: {names}. "
            f"{(failed or missing)[0].cause} What arrived is kept, so fetch again to resume."
        )
    return missing


def _first_failures(failed: Sequence[Missing], folder: Path) -> list[Missing]:
    """Return those that had not failed in an earlier run, and mark them for the next."""
    first = [entry for entry in failed if not (folder / f"{entry.id}.failed").exists()]
    for entry in first:
        if entry.cause != _NOT_TRIED:
            with writing(folder / f"{entry.id}.failed") as mark:
                mark.write(entry.cause.encode())
    return first
