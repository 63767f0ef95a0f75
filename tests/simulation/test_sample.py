import numpy as np

import cytoatlas as ca
from cytoatlas.io.sample import FILES, sample_paths
from cytoatlas.io.sample_writer import write_sample
from cytoatlas.simulation.collinear import simulate_matrices


def test_the_shipped_sample_is_the_generators(sample, tmp_path):
    write_sample(tmp_path)
    *atlas_files, panel, _, cells = (tmp_path / name for name in FILES.values())
    fresh = ca.read_atlas(*atlas_files)
    same = np.isclose(fresh.expression, sample.atlas.expression, equal_nan=True)
    assert same.mean() > 0.9999  # rounding may differ between processors
    assert ca.read_panel(panel).hash == sample.panel.hash
    again = ca.read_cells(cells)
    assert again.hash == sample.cells.hash
    assert again.annotations.equals(sample.cells.annotations)
    assert sum(path.stat().st_size for path in sample_paths().values()) < 10e6


def test_the_fit_finds_the_samples_truth_and_says_simulated(sample):
    fit = ca.fit(sample.atlas, sample.panel, method="paper")
    r = [
        np.corrcoef(a, b)[0, 1]
        for a, b in zip(fit.to_numpy().T, sample.true_density.T, strict=True)
        if b.any()
    ]
    assert np.median(r) > 0.95
    assert np.isnan(sample.atlas.expression).mean() > 0.03
    assert "simulated" in fit.summary()


def test_the_benchmarks_input_is_as_stated():
    data = simulate_matrices(4000, missing=0.08)
    unit = data.profiles / np.linalg.norm(data.profiles, axis=1, keepdims=True)
    assert (unit @ unit.T).min() > 0.96
    assert 0.07 < np.isnan(data.expression).mean() < 0.09
