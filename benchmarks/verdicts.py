"""How well each verdict's maps agree with the truth, in simulations."""

from typing import get_args

import pandas as pd
from timing import print_table

import cytoatlas as ca
from cytoatlas.density.problem import Method
from cytoatlas.simulation.mixtures import simulate_study

SEEDS = range(1000, 1040)  # the rule was chosen on seeds 0 to 79


def main(_rounds: int) -> None:
    """Print the table."""
    tables = []
    for seed in SEEDS:
        study = simulate_study(seed)
        for method in get_args(Method):
            fit = ca.fit(study.atlas, study.panel, method=method)
            tested = ca.Assessment(fit, ca.shuffle_genes(fit, 40), ca.split_half(fit, 40))
            tables.append(tested.verdicts.assign(r=study.correlations(fit.to_numpy()), by=method))
    groups = pd.concat(tables).groupby(["by", "verdict"])["r"]
    rows = [
        [*key, len(r), *(f"{q:.2f}" for q in r.quantile([0.5, 0.1])), f"{(r >= 0.7).mean():.0%}"]
        for key, r in sorted(groups, key=lambda group: (group[0][0], -group[1].median()))
    ]
    print_table(["method", "verdict", "maps", "median r", "10th percentile", "r ≥ 0.7"], rows)
