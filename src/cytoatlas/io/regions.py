"""Read a region table, and a table of the regions that types were taken from."""

import re
from pathlib import Path

from cytoatlas.data.regions import Ontology, Region
from cytoatlas.errors import InputError
from cytoatlas.io.files import PathLike, as_path
from cytoatlas.io.tables import MISSING, read_columns

_REGION_TITLES = {
    "id": ("id", "regionid", "structureid", "labelid", "label", "index"),
    "acronym": ("acronym", "abbreviation", "abbrev", "abbr", "symbol"),
    "name": ("name", "regionname", "structurename", "fullname", "safename", "region"),
    "parent": ("parentid", "parentstructureid", "parentregionid", "parent", "parentacronym"),
    "color": ("colorhextriplet", "color", "colour"),
}
_ORIGIN_TITLES = {
    "type": ("type", "celltype", "cluster"),
    "region": ("region", "origin", "regionoforigin", "acronym"),
}


def read_regions(path: PathLike) -> Ontology:
    """Read columns id, acronym and name, and parent_id and color where they exist."""
    path = as_path(path)
    rows = [
        (line, _region_id(fields["id"], path, line), fields)
        for line, fields in read_columns(path, _REGION_TITLES, ["id"])
        if fields["acronym"] or fields["name"]  # a note under the table has neither
    ]
    if not rows:
        raise InputError(f"{path.name} names no region: it needs a column acronym or name.")
    ids = {fields["acronym"]: region_id for _, region_id, fields in rows}
    regions = []
    for line, region_id, fields in rows:
        parent = fields["parent"]
        parent_id = None
        if parent.casefold() not in MISSING:
            by_acronym = parent in ids and not parent.isdecimal()
            parent_id = ids[parent] if by_acronym else _region_id(parent, path, line)
        color = re.fullmatch(r"#?([0-9a-fA-F]{6})", fields["color"])
        regions.append(
            Region(
                region_id,
                fields["acronym"] or fields["name"],
                fields["name"] or fields["acronym"],
                None if parent_id == region_id else parent_id,
                f"#{color[1].lower()}" if color else None,
            )
        )
    return Ontology((region for region in regions if region.id > 0), path.name)


def read_origins(path: PathLike) -> dict[str, str]:
    """Read columns type and region. Types with no region are left out."""
    rows = read_columns(as_path(path), _ORIGIN_TITLES, ["type", "region"])
    return {fields["type"]: fields["region"] for _, fields in rows if fields["region"]}


def _region_id(text: str, path: Path, line: int) -> int:
    # A column with an empty cell comes out of pandas as "997.0".
    if whole := re.fullmatch(r"([+-]?\d{1,18})(?:[.,]0{1,2})?", text):
        return int(whole[1])
    raise InputError(f"{path.name}, line {line}: {text!r} is not a region id (a whole number).")
