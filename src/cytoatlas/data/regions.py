"""Named brain regions and their hierarchy."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

from cytoatlas.errors import InputError, some


@dataclass(frozen=True)
class Region:
    """One region. `color` is ``#rrggbb`` where the table gives one."""

    id: int
    acronym: str
    name: str
    parent_id: int | None = None
    color: str | None = None

    @classmethod
    def unknown(cls, region_id: int) -> "Region":
        """Stand in for a label that the region table lacks."""
        return cls(region_id, str(region_id), "Unknown region")


class Ontology(Mapping[int, Region]):
    """Regions by id. One whose parent is not among them is at the top."""

    def __init__(self, regions: Iterable[Region], label: str = "the region table") -> None:
        self.label = label
        self._regions: dict[int, Region] = {}
        for region in regions:
            if self._regions.setdefault(region.id, region) != region:
                raise InputError(f"{label}: id {region.id} is given to two different regions.")
        self._lineages = {region_id: self._trace(region_id) for region_id in self._regions}

    def __getitem__(self, region_id: int) -> Region:
        return self._regions[region_id]

    def __iter__(self) -> Iterator[int]:
        return iter(self._regions)

    def __len__(self) -> int:
        return len(self._regions)

    def lineage(self, region_id: int) -> tuple[int, ...]:
        """Return the ids from the top down to this region."""
        return self._lineages[region_id]

    @cached_property
    def depth(self) -> int:
        """The most ancestors that any region has: 0 where there is no hierarchy."""
        return max(map(len, self._lineages.values()), default=1) - 1

    @cached_property
    def root(self) -> Region | None:
        """The region that all others descend from, if there is a hierarchy with one."""
        known = [i for i, region in self.items() if region != Region.unknown(i)]
        tops = {self.lineage(i)[0] for i in known}
        return self[tops.pop()] if len(tops) == 1 < len(known) else None

    def find(self, key: str | int) -> Region:
        """Look a region up by id, acronym or name. Case matters only where it has to."""
        if not isinstance(key, str):
            if key not in self:
                raise InputError(f"{self.label} has no region with the id {key}.")
            return self[key]
        text, regions = key.strip(), list(self.values())
        found = [region for region in regions if region.acronym == text] or [
            region
            for region in regions
            if text.casefold() in (region.acronym.casefold(), region.name.casefold())
        ]
        if len(found) == 1:
            return found[0]
        if found:
            options = some(f"{region.acronym} (id {region.id})" for region in found)
            raise InputError(f"{self.label}: {key!r} could be {options}.")
        if text.isdecimal():
            return self.find(int(text))
        names = [name for region in regions for name in (region.acronym, region.name)]
        close = get_close_matches(text, names)
        hint = f" Did you mean {some(close)}?" if close else ""
        raise InputError(f"{self.label} has no region {key!r}.{hint}")

    def _trace(self, region_id: int) -> tuple[int, ...]:
        upwards = {region_id: None}
        while (parent_id := self[region_id].parent_id) in self._regions:
            if parent_id in upwards:
                raise InputError(f"{self.label}: region {parent_id} is its own ancestor.")
            region_id = parent_id
            upwards[region_id] = None
        return tuple(reversed(upwards))
