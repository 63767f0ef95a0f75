"""Which layers a workspace calls for, and the caption that goes with them."""

import textwrap
from collections.abc import Callable, Hashable
from functools import partial

from cytoatlas.gui import looks
from cytoatlas.stability.maps import MAPS, TRUST_MAPS
from cytoatlas.workspace.model import DOMINANT, PIN_COLORS, Workspace

_CAPTION_LETTERS = 33  # a longer line would run into the letter at the top

# What a layer should show: a key that changes with its content, and how to describe it.
Wish = tuple[Hashable, Callable[[], looks.LayerSpec]]


def wishes_of(space: Workspace) -> dict[str, Wish]:
    """Return the wanted layers by role."""
    wishes, selected = dict[str, Wish](), space.regions.selected
    if (atlas := space.shown_atlas) is None:
        return wishes
    if atlas.annotation is not None:
        wishes["labels"] = atlas.annotation, partial(looks.labels_spec, atlas.annotation)
    wishes["shell"] = atlas, partial(looks.shell_spec, atlas)
    if selected is not None:
        wishes["region"] = selected, partial(looks.region_spec, selected, atlas)

    inside = selected if space.regions.isolated else None
    for role, (key, describe) in _maps(space).items():
        wishes[role] = (key, inside), partial(looks.confined, describe, inside)
    return wishes


def _maps(space: Workspace) -> dict[str, Wish]:
    tested, name, shown, maps = (
        space.assessment,
        space.selected_type,
        space.map_name,
        dict[str, Wish](),
    )
    if tested is None or name is None:
        return maps
    if shown == DOMINANT:
        maps[DOMINANT] = tested.fit, partial(looks.dominant_spec, tested.fit)
    else:
        key = getattr(tested, MAPS[shown].test or "fit"), name, shown
        threshold = space.threshold if shown == "thresholded" else 0
        maps["map"] = (key, threshold), partial(looks.result_spec, tested, name, shown, threshold)
    if shown == "supported":
        rest = partial(
            looks.result_spec, tested, name, "unsupported", color=looks.UNSUPPORTED_COLOR
        )
        maps["unsupported"] = key, rest
    if space.gene is not None:
        maps["gene"] = space.gene, partial(looks.gene_spec, space.gene, tested.fit.atlas)
    for pin, color in space.pinned.items():
        maps[f"pin {pin}"] = tested.fit, partial(looks.pin_spec, tested, pin, color)
    return maps


def caption_of(space: Workspace) -> str:
    """Say what the canvas shows, with its unit."""
    assert space.ready is not None
    if space.map_name == DOMINANT:
        largest = list(looks.type_colors(space.ready.assessment.fit).items())[: len(PIN_COLORS)]
        lines = ["Each voxel's dominant type"]
        lines += [f"{looks.COLOR_NAMES[color]}: {name}" for name, color in largest]
    else:
        kind, verdict = MAPS[space.map_name], space.ready.types["verdict"][str(space.selected_type)]
        lines = [f"{space.selected_type} ({verdict})" if kind.of_type else "All types"]
        if space.map_name in TRUST_MAPS:
            at = f", at {space.threshold:.2f}" * (space.map_name == "thresholded")
            lines += [kind.title + at] + ["and unsupported, in blue"] * (
                space.map_name == "supported"
            )
        lines.append(kind.unit)
    lines += [f"with {name} in {looks.COLOR_NAMES[color]}" for name, color in space.pinned.items()]
    if space.gene is not None:
        lines.append(
            f"with {space.gene.symbol} expression in {looks.COLOR_NAMES[looks.GENE_COLOR]}"
        )
    if (selected := space.regions.selected) is not None:
        lines.append(
            f"{'only inside' if space.regions.isolated else 'highlighted:'} {selected.title}"
        )
    fit = space.ready.assessment.fit
    lines += filter(None, ["simulated data" * fit.simulated, fit.tissue_note])
    lines += ["fitted to earlier inputs"] * space.is_stale
    return "\n".join(part for line in lines for part in textwrap.wrap(line, _CAPTION_LETTERS))
