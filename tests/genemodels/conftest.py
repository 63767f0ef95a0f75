import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def cells():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((600, 4)), columns=["t", "x", "y", "z"])
    table["cell_type"] = random.choice(["a", "b", "c"], len(table))
    table["batch"] = random.choice(["one", "two"], len(table))
    table["library"] = random.integers(500, 2000, len(table))
    return table.set_axis([f"cell{number}" for number in range(len(table))])


@pytest.fixture(scope="session")
def counts(cells):
    random = np.random.default_rng(1)
    mean = np.exp(1 + np.sin(5 * cells["t"]) + (cells["cell_type"] == "b")).to_numpy()[:, None]
    drawn = random.poisson(random.gamma(2, mean * [0.1, 0.5, 5]))
    return pd.DataFrame(drawn, cells.index, ["Gad1", "Sst", "Vip"])
