"""Read a region table or an ontology, and a table of the regions that types were taken from."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from cytoatlas.data.regions import Ontology, Region
from cytoatlas.errors import InputError
from cytoatlas.io.files import PathLike, as_path, reading
from cytoatlas.io.tables import MISSING, read_columns

MAX_JSON_BYTES = 50_000_000

_REGION_TITLES = {
    "id": ("id", "regionid", "structureid", "labelid", "label", "index", "identifier"),
    "acronym": ("acronym", "abbreviation", "abbrev", "abbr", "symbol"),
    "name": ("name", "regionname", "structurename", "fullname", "safename", "region"),
    "parent": (
        *("parentid", "parentstructureid", "parentregionid", "parentidentifier"),
        *("parent", "parentacronym"),
    ),
    "color": ("colorhextriplet", "color", "colour"),
}
_ORIGIN_TITLES = {
    "type": ("type", "celltype", "cluster"),
    "region": ("region", "origin", "regionoforigin", "acronym"),
}


def read_regions(path: PathLike) -> Ontology:
    """Read columns id, acronym and name, and parent_id and color where they exist.

    A ``.json`` file is Allen's structure graph, or a list of structures as AllenSDK and
    BrainGlobe keep them.
    """
    path = as_path(path)
    if ".json" in path.name.lower():
        return _read_json(path)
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
        regions.append(
            Region(
                region_id,
                fields["acronym"] or fields["name"],
                fields["name"] or fields["acronym"],
                None if parent_id == region_id else parent_id,
                _color(fields["color"]),
            )
        )
    return Ontology((region for region in regions if region.id > 0), path.name)


def ontology_of(structures: Iterable[Mapping[str, Any]], label: str) -> Ontology:
    """Take Allen's or BrainGlobe's records, nested or flat."""
    regions: list[Region] = []
    waiting: list[tuple[Mapping[str, Any], Any]] = [(top, None) for top in structures][::-1]
    while waiting:
        record, parent = waiting.pop()
        lineage = record.get("structure_id_path") or []
        lineage = lineage.strip("/").split("/") if isinstance(lineage, str) else lineage
        if len(lineage) > 1:
            parent = lineage[-2]
        elif not lineage:
            parent = record.get("parent_structure_id", parent)
        color = record.get("color_hex_triplet") or bytes(record.get("rgb_triplet") or []).hex()
        names = str(record["acronym"]), str(record["name"])
        regions.append(Region(int(record["id"]), *names, parent and int(parent), _color(color)))
        waiting += [(child, record["id"]) for child in reversed(record.get("children") or [])]
    if not regions:
        raise InputError(f"{label} names no region.")
    return Ontology((region for region in regions if region.id > 0), label)


def _read_json(path: Path) -> Ontology:
    with reading(path) as stream:
        text = stream.read(MAX_JSON_BYTES + 1)
    if len(text) > MAX_JSON_BYTES:
        raise InputError(f"{path.name} is too large: the limit is {MAX_JSON_BYTES:,} bytes.")
    try:
        content = json.loads(text)
        content = content.get("msg", [content]) if isinstance(content, dict) else content
        return ontology_of(content, path.name)
    except InputError:
        raise
    except (
        AttributeError,
        KeyError,
        OverflowError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(
            f"{path.name} is damaged, or is not an ontology: structures with an id, an acronym "
            f"and a name ({type(error).__name__}: {error})."
        ) from None


def _color(text: str) -> str | None:
    digits = re.fullmatch(r"#?([0-9a-fA-F]{6})", text)
    return f"#{digits[1].lower()}" if digits else None


def read_origins(path: PathLike) -> dict[str, str]:
    """Read columns type and region. Types with no region are left out."""
    rows = read_columns(as_path(path), _ORIGIN_TITLES, ["type", "region"])
    return {fields["type"]: fields["region"] for _, fields in rows if fields["region"]}


def _region_id(text: str, path: Path, line: int) -> int:
    # A column with an empty cell comes out of pandas as "997.0".
    if whole := re.fullmatch(r"([+-]?\d{1,18})(?:[.,]0{1,2})?", text):
        return int(whole[1])
    raise InputError(f"{path.name}, line {line}: {text!r} is not a region id (a whole number).")
