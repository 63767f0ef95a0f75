import numpy as np
import pytest

import cytoatlas as ca
from cytoatlas.plot.mapping import cell_scores, mapped_cells, pooled_cells


def test_figures_show_a_lopsided_type_on_its_own_side(phantom):
    kinds = np.arange(20) % 2
    counts = np.random.default_rng(0).poisson(phantom.profiles[kinds] ** 2)
    cells = ca.Cells.from_matrix(counts, [f"$c_{n}" for n in range(20)], phantom.genes)
    cells.annotations["type"] = np.array(["Left front", "Right back"])[kinds]
    levels = dict.fromkeys(["high", "medium", "low"], (0, 1))
    mapping = ca.map_cells(phantom.atlas(), cells, levels=levels)

    everyone = mapped_cells(mapping)
    from_above = everyone.panels[2].collections[-1].get_offsets()
    assert (from_above[::2] < [0.7, 0.5]).all()
    assert (from_above[1::2] > [1.1, 0.9]).all()
    assert {"Left front", "Right back"} <= {text.get_text() for text in everyone.texts}

    one, group = cell_scores(mapping, 0), pooled_cells(mapping, "type", "Left front", phantom.fit())
    assert one.title == "$c_0: high confidence"
    for panel in (one.panels[2], group.panels[2], group.panels[5]):
        picture = panel.images[0].get_array()
        ap, lr = np.unravel_index(picture.argmax(), picture.shape)
        assert (ap < 3, lr < 4) == (True, True)
    for figure in (one, group, mapped_cells(mapping, "score")):
        figure.draw_without_rendering()
    with pytest.raises(ca.InputError, match="No cell's type is 'Glia'"):
        pooled_cells(mapping, "type", "Glia")
