"""The default method's cost beside the papers' model, and that of MRx3."""

import numpy as np
from timing import print_table, race

import cytoatlas as ca
from cytoatlas.density.posing import Options, pose
from cytoatlas.density.selection import select_mrx3
from cytoatlas.simulation.collinear import simulate_matrices


def main(rounds: int) -> None:
    """Print the table."""
    rows = [[name, *_measure(gaps, rounds)] for name, gaps in (("no gaps", 0), ("8% gaps", 0.08))]
    print_table(["papers' size", "`paper`", "an atlas's first default fit", "later ones"], rows)
    data = simulate_matrices(n_genes=4000, missing=0.08)
    atlas = ca.Atlas.from_matrix(data.expression, data.genes, data.mask)
    problem = pose(atlas, ca.Panel.from_matrix(data.profiles, data.types, data.genes), Options())
    taken = race({"": lambda: select_mrx3(problem, 500, 1, ca.Runner())}, 1)[""][0]
    print(f"MRx3 picks 500 of 4,000 genes in {taken:.1f} s.\n")


def _measure(gaps: float, rounds: int) -> list[str]:
    data = simulate_matrices(missing=gaps)
    panel = ca.Panel.from_matrix(data.profiles, data.types, data.genes)

    def new_atlas() -> ca.Atlas:
        return ca.Atlas.from_matrix(data.expression, data.genes, np.array(data.mask))

    known = new_atlas()
    rivals = {
        "paper": lambda: ca.fit(known, panel, method="paper").fitted,
        "first": lambda: ca.fit(new_atlas(), panel).fitted,
        "later": lambda: ca.fit(known, panel).fitted,
    }
    paper, *others = (time for time, _ in race(rivals, rounds).values())
    return [f"{paper:.2f} s", *(f"{time:.2f} s, {time / paper:.1f} times that" for time in others)]
