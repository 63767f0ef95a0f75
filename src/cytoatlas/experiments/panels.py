"""Changed panels. Each is a new value, whose source records how it was made."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from typing import Any

import numpy as np

from cytoatlas.arrays import Floats, read_only
from cytoatlas.data.panel import MAX_TYPES, Panel, type_position
from cytoatlas.errors import InputError, check_kind

Types = str | int | Iterable[str | int]


def drop_types(panel: Panel, types: Types) -> Panel:
    """Return a panel without these types."""
    check_kind("panel", panel, Panel, "read_panel")
    names = named(panel, types)
    if not names:
        raise InputError("Choose at least one type to drop.")
    if len(names) == len(panel.types):
        raise InputError("Dropping every type would leave nothing to fit. Keep at least one.")
    return recorded(_without(panel, names), "drop", names, f"without {listed(names)}")


def merge_types(panel: Panel, types: Types, name: str | None = None) -> Panel:
    """Return a panel whose last type, the mean of these, replaces them (Grange et al., Eq. 39)."""
    check_kind("panel", panel, Panel, "read_panel")
    names = named(panel, types)
    if len(names) < 2:
        chosen = f"only {names[0]} is" if names else "none is"
        raise InputError(f"Merging needs at least two types, and {chosen} chosen.")
    rest, rows = _without(panel, names), [panel.types.index(member) for member in names]
    usual = " + ".join(names) if len(names) <= 3 else f"{names[0]} + {len(names) - 1:,} others"
    if (name := (name or "").strip() or free_name(usual, panel.types)) in rest.types:
        raise InputError(f"The panel has a type {name!r} already. Choose another name.")

    origin = _common([panel.origins.get(member, "") for member in names])
    merged = replace(
        panel,
        profiles=panel.profiles[rows].mean(axis=0, keepdims=True),
        types=(name,),
        origins={name: origin} if origin else {},
        cell_counts=panel.cell_counts and (sum(panel.cell_counts[row] for row in rows),),
        taxonomy={
            level: (_common([groups[row] for row in rows]) or name,)
            for level, groups in panel.taxonomy.items()
        },
    )
    words = f"with {listed(names)} merged"
    return recorded(joined(rest, merged), "merge", names, words, name=name)


def joined(panel: Panel, added: Panel) -> Panel:
    """Append types on the same genes. On a level that they lack, each is its own group."""
    if (total := len(panel.types) + len(added.types)) > MAX_TYPES:
        raise InputError(f"That would make {total:,} types; the limit is {MAX_TYPES:,}.")
    counts = (*panel.cell_counts, *added.cell_counts)
    return replace(
        panel,
        profiles=read_only(np.vstack([panel.profiles, added.profiles])),
        types=panel.types + added.types,
        origins={**panel.origins, **added.origins},
        cell_counts=counts if len(counts) == total else (),
        taxonomy={
            level: (*groups, *added.taxonomy.get(level, added.types))
            for level, groups in panel.taxonomy.items()
        },
    )


def with_profile(panel: Panel, name: str, profile: Floats) -> Panel:
    """Append a made-up type."""
    return joined(panel, Panel(profile[None], (name,), panel.genes, panel.scale, panel.source))


def of_rows(panel: Panel, rows: Sequence[int]) -> Panel:
    """Keep the types at these positions, with all that is known about them."""
    names = tuple(panel.types[row] for row in rows)
    return replace(
        panel,
        profiles=read_only(panel.profiles.take(np.array(rows, np.intp), axis=0)),
        types=names,
        origins={name: panel.origins[name] for name in names if name in panel.origins},
        cell_counts=panel.cell_counts and tuple(panel.cell_counts[row] for row in rows),
        taxonomy={k: tuple(groups[row] for row in rows) for k, groups in panel.taxonomy.items()},
    )


def recorded(panel: Panel, action: str, types: Sequence[str], words: str, **more: Any) -> Panel:
    """Note a change: in words in the label and the notes, and whole in ``options["changes"]``."""
    source, change = panel.source, {"action": action, "types": list(types), **more}
    return replace(
        panel,
        source=replace(
            source,
            label=f"{source.label}, {words}",
            notes=(*source.notes, f"Changed from {source.label}: {words}."),
            options={**source.options, "changes": [*changes_of(panel), change]},
        ),
    )


def changes_of(panel: Panel) -> list[Mapping[str, Any]]:
    """Return the changes that led from the panel that was read to this one."""
    return list(panel.source.options.get("changes", ()))


def merged_since(before: Panel, after: Panel) -> dict[str, list[str]]:
    """Return the members of each type that was merged on the way from one panel to the other."""
    done, changes, groups = changes_of(before), changes_of(after), dict[str, list[str]]()
    for change in changes[len(done) :] if changes[: len(done)] == done else ():
        if change["action"] == "merge":
            members = [old for name in change["types"] for old in groups.pop(name, [name])]
            groups[change["name"]] = members
    known = set(before.types)
    return {k: old for k, old in groups.items() if k in after.types and known.issuperset(old)}


def named(panel: Panel, types: Types) -> list[str]:
    """Return the names of one type or several, each once and in the panel's order."""
    several = list(types) if isinstance(types, Iterable) and not isinstance(types, str) else [types]
    row_of: dict[object, int] = {name: row for row, name in enumerate(panel.types)}
    rows = {
        row_of[key] if isinstance(key, str) and key in row_of else type_position(key, panel.types)
        for key in several
    }
    return [panel.types[row] for row in sorted(rows)]


def listed(types: Iterable[str]) -> str:
    """Name a few types, and count the rest."""
    names = list(types)
    if len(names) > 3:
        names[2:] = [f"{len(names) - 2:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def free_name(name: str, taken: Iterable[str]) -> str:
    """Return the name, numbered if it is taken."""
    used = set(taken)
    return next(n for n in chain([name], (f"{name} ({i})" for i in count(2))) if n not in used)


def _without(panel: Panel, names: Sequence[str]) -> Panel:
    gone = set(names)
    return of_rows(panel, [row for row, name in enumerate(panel.types) if name not in gone])


def _common(values: Sequence[str]) -> str:
    return values[0] if len(set(values)) == 1 else ""
