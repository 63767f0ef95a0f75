import numpy as np
import pandas as pd
import pytest

import cytoatlas as ca
from cytoatlas.plot.gene_models import gene_model

ODD = r"$\oops$"


def test_the_fit_is_drawn_among_its_data():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.random((300, 3)), columns=["t", "x", "y"])
    table[ODD] = random.choice(["a", ODD], 300)
    counts = pd.DataFrame({ODD: random.poisson(np.where(table[ODD] == "a", 30, 3)), "none": 0})

    def drawn(formula, along=None):
        figure = gene_model(ca.fit_gene_models(counts, table, formula, "zip"), ODD, along)
        figure.draw_without_rendering()
        return figure.axes[0]

    np.testing.assert_allclose(drawn(f"`{ODD}` + t").lines[0].get_ydata(), [3, 30], rtol=0.15)
    curves = drawn(f"`{ODD}` + s(t, by=`{ODD}`)").lines
    np.testing.assert_allclose([line.get_ydata().mean() for line in curves], [3, 30], rtol=0.15)
    image = drawn("s(x, y, k=8)").images[0].get_array()
    assert image.mean() == pytest.approx(counts[ODD].mean(), rel=0.1)
    with pytest.raises(ca.InputError, match="none has no fit: too few values"):
        gene_model(ca.fit_gene_models(counts, table, "t"), "none")
