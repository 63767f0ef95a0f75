"""What the command, the dock and the report say about two fits."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from cytoatlas.experiments.alignment import Alignment
from cytoatlas.experiments.panels import listed

STABLE_R = 0.8  # as Grange et al. count the maps that stand
_NAMED = 3


def describe_comparison(
    maps: Alignment, types: pd.DataFrame, sums: pd.DataFrame, regions: pd.DataFrame | None
) -> list[str]:
    """Say where the density went, what stood, and how the residual changed."""
    if not maps.change.nnz:
        gone = types.index[types["status"] == "dropped"]
        absent = f" There was no density of {listed(gone)}." * bool(len(gone))
        return ["No map changed." + absent, *_left_out(maps)]
    if not types["status"].isin(["kept", "merged"]).any():
        return [_counterparts(types), *_residual(maps, regions)]
    return [*_exchange(types), *_sums(sums), *_stability(types), *_residual(maps, regions)]


def _exchange(types: pd.DataFrame) -> Iterator[str]:
    for status, side, verb in (("dropped", "before", "held"), ("added", "after", "took")):
        if len(rows := types[types["status"] == status]):
            rows = rows.sort_values(f"share_{side}", ascending=False)
            share = rows[f"share_{side}"].sum()
            yield f"{listed(rows.index)} {verb} {share:.1%} of all density."
    if len(gains := types["share_of_gain"].head(_NAMED).loc[lambda share: share >= 0.005]):
        named = ", ".join(f"{name} ({share:.0%})" for name, share in gains.items())
        yield f"Of all gains, most went to {named}."
    kept = types[types["status"] == "kept"]
    losses = kept["change"].nsmallest(_NAMED).loc[lambda change: change < -0.002]
    if len(losses):
        lost = -losses / kept["share_before"][losses.index]
        named = ", ".join(f"{name} ({share:.0%} of its own)" for name, share in lost.items())
        yield f"The largest losses: {named}."


def _sums(sums: pd.DataFrame) -> Iterator[str]:
    for name, row in sums.head(_NAMED).iterrows():
        is_short = len(row["sum_of"]) <= 80 and row["sum_of"] != name
        members = row["sum_of"] if is_short else "its group's sum"
        if np.isnan(row["r"]):
            yield f"{name} cannot be set against {members}: one of the maps is empty."
        else:
            alone = "" if np.isnan(r := row["r_alone"]) else f" ({r:.2f} with its own earlier map)"
            total = f"{row['ratio']:.0%} of that sum's total"
            yield f"{name} now has r = {row['r']:.2f} with {members}{alone}, and {total}."


def _stability(types: pd.DataFrame) -> Iterator[str]:
    kept = types[(types["status"] == "kept") & (types["share_before"] > 0)]
    if len(kept):
        changed = kept["r"].fillna(0).sort_values().loc[lambda r: r < STABLE_R]
        text = f"{len(kept) - len(changed):,} of {len(kept):,} maps keep an r of {STABLE_R} or more"
        yield text + (f"; not {listed(changed.index)}" if len(changed) else "") + "."


def _counterparts(types: pd.DataFrame) -> str:
    best = types[types["status"] == "dropped"].dropna(subset="r_counterpart")
    rows = best.nlargest(_NAMED, "r_counterpart").iterrows()
    pairs = [
        f"{name} and {row['counterpart']} (r = {row['r_counterpart']:.2f})" for name, row in rows
    ]
    return "The panels share no type." + f" The closest maps: {'; '.join(pairs)}." * bool(pairs)


def _residual(maps: Alignment, regions: pd.DataFrame | None) -> Iterator[str]:
    before, after = (float(fit.residual[maps.voxels].mean(dtype=float)) for fit in maps.fits)
    text = f"The mean residual went from {before:.3f} to {after:.3f}"
    if regions is not None:
        rise = regions["rise"] * (1 if after >= before else -1)
        row = regions.iloc[0] if after >= before else regions.iloc[int(rise.argmax())]
        text += f", most in {row['name']} ({row['rise']:+.3f})" * (abs(float(row["rise"])) >= 5e-4)
    yield text + "."
    first, second = maps.fits
    if (first.settings.method, first.genes) != (second.settings.method, second.genes):
        yield "The methods or genes differ, so the lower residual need not mark the better fit."
    if not maps.same_unit:
        yield "The fits' units differ, so the second was scaled to the first's total."
    yield from _left_out(maps)


def _left_out(maps: Alignment) -> Iterator[str]:
    first, second = maps.fits
    if (alone := int((first.fitted != second.fitted).sum())) > 0:
        yield f"{alone:,} voxels with a result in only one fit are left out."
