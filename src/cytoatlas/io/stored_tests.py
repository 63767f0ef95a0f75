"""A stability test's result, to and from an archive."""

from pathlib import Path

from cytoatlas.density.result import Fit
from cytoatlas.errors import InputError
from cytoatlas.io.archive import read_archive, write_archive
from cytoatlas.stability.assessment import KINDS
from cytoatlas.stability.packing import pack, unpack
from cytoatlas.stability.trials import TrialResult

_FIELDS = ("seed", "n_trials", "n_requested", "parameters")


def write_test(result: TrialResult, path: Path) -> None:
    """Write the tallies. Each trial's genes and mixing follow from the seed."""
    description = {name: getattr(result, name) for name in _FIELDS}
    description |= {"kind": result.name, "fit": result.fit.hash, "hash": result.hash}
    arrays = pack(result.tallies)
    write_archive(path, description | {"tallies": list(arrays)}, arrays)


def read_test(path: Path, fit: Fit) -> TrialResult | None:
    """Read a result, unless it is left over from another fit."""
    try:
        with read_archive(path) as (description, arrays):
            if description["fit"] != fit.hash:
                return None
            tallies = unpack({name: arrays[name] for name in description["tallies"]})
            fields = {name: description[name] for name in _FIELDS}
            return KINDS[description["kind"]](fit, **fields, tallies=tallies)
    except InputError as error:
        raise InputError(f"{error} Remove it to open the rest, and run that test again.") from None
