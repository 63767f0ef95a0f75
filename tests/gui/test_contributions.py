import numpy as np
import zarr
from anndata import AnnData
from formats import allen_members, allen_phantom, save_metaimage, save_nrrd, save_zip
from matplotlib.colors import to_rgba
from npe2 import PluginManager

import cytoatlas as ca
from cytoatlas.gui.contributions import get_reader


def is_offered(path):
    readers = PluginManager.instance().iter_compatible_readers(str(path))
    return "napari-cytoatlas" in [reader.plugin_name for reader in readers]


def test_the_sample_is_adopted_and_fits(app):
    labels, image = app.viewer.open_sample("napari-cytoatlas", "simulated_brain")
    app.settle()
    assert (app.layer("labels"), app.layer("preview")) == (labels, image)
    cerebellum = app.workspace.shown_atlas.annotation.regions.find("CBX")
    np.testing.assert_allclose(
        labels.get_color(cerebellum.id), to_rgba(cerebellum.color), atol=1e-6
    )
    app.click(app.dock.data.fit_button)
    assert list(app.viewer.layers) == [labels, app.layer("shell"), app.layer("map")]
    assert all("simulated" in name for name in app.names)
    assert app.workspace.selected_type in app.layer("map").name


def test_a_study_opens_by_its_folder_and_replaces_what_was_shown(app, phantom, tmp_path):
    saved = phantom.fit(hemisphere="left")
    ca.save(saved, tmp_path / "study")
    app.fit(phantom)
    app.viewer.open(tmp_path / "study", plugin="napari-cytoatlas")
    app.settle()
    assert app.workspace.fit.hash == saved.hash
    assert app.names == ["Regions", "Brain shell", "Everywhere density"]


def test_the_reader_takes_our_maps_and_nobody_elses_files(app, phantom, tmp_path):
    fit = phantom.fit()
    path = ca.write_maps(fit, tmp_path / "maps")[0]
    (layer,) = app.viewer.open(path, plugin="napari-cytoatlas")
    np.testing.assert_array_equal(layer.data, np.nan_to_num(fit.volume("Left front")))
    foreign = phantom.paths["annotation"].rename(tmp_path / "their_density.nii.gz")
    assert [get_reader(str(other)) for other in (foreign, phantom.folder)] == [None, None]


def test_left_is_on_the_left_when_seen_from_behind(app, phantom):
    ca.view(phantom.fit(), "Left front", viewer=app.viewer)
    app.viewer.show()
    app.settle()
    app.viewer.scene.camera.set_view_direction((-1, 0, 0), up_direction=(0, -1, 0))
    app.layer("map").colorbar.visible = False
    picture = app.viewer.screenshot(flash=False).astype(int)
    rows, columns = np.nonzero((picture[..., 0] > 200) & (picture[..., 2] < 120))
    assert columns.mean() < 0.45 * picture.shape[1]
    assert rows.mean() < 0.48 * picture.shape[0]


def test_the_sample_costs_no_fit_and_leaves_with_its_atlas(app, phantom):
    app.viewer.open_sample("napari-cytoatlas", "simulated_brain")
    app.settle()
    app.choose(phantom.paths)
    app.click(app.dock.data.check_button)
    assert app.names == ["Regions", "Brain shell"]
    app.click(app.dock.data.fit_button)
    fit = app.workspace.fit
    app.viewer.open_sample("napari-cytoatlas", "simulated_brain")
    app.settle()
    assert (app.workspace.fit, app.workspace.is_stale) == (fit, True)


def test_fit_repeats_an_opened_study_unless_its_files_changed(app, phantom, tmp_path):
    saved = phantom.fit(
        region="CB", hemisphere="left", offset=False, genes=phantom.genes[30:], min_genes=9
    )
    ca.save(saved, tmp_path / "study")
    app.viewer.open(tmp_path / "study", plugin="napari-cytoatlas")
    app.settle()
    app.viewer.layers.clear()
    app.click(app.dock.data.fit_button)
    assert (app.workspace.fit.hash, len(app.names)) == (saved.hash, 3)
    phantom.table.assign(New=1.0).to_csv(phantom.paths["panel"])
    app.viewer.open(tmp_path / "study", plugin="napari-cytoatlas")
    app.settle()
    app.click(app.dock.data.fit_button)
    assert app.workspace.fit.types[-1] == "New"


def test_allens_volumes_an_atlas_and_cells_can_be_dropped(
    app, phantom, tmp_path, make_napari_viewer
):
    labels, energy = allen_phantom()
    ours = {"Th_coronal_1.zip": (energy, "energy"), "gridAnnotation.zip": (labels, "annotation")}
    for name, (volume, member) in ours.items():
        path = save_zip(tmp_path / name, allen_members(volume, member))
        assert is_offered(path)
        (layer,) = app.viewer.open(path, plugin="napari-cytoatlas")
        np.testing.assert_array_equal(layer.data, np.maximum(volume, 0))
    atlas = ca.write_atlas(phantom.atlas(), tmp_path / "a.zarr")
    regions, gene = app.viewer.open(atlas, plugin="napari-cytoatlas")
    np.testing.assert_array_equal(regions.data, phantom.labels)
    np.testing.assert_array_equal(gene.data, phantom.volumes[..., 0] * phantom.mask)

    zarr.open_group(tmp_path / "image.zarr", mode="w")
    foreign = [
        save_zip(tmp_path / "photos.zip", {"a.png": "x"}),
        save_nrrd(tmp_path / "scan.nrrd", phantom.labels),
        save_metaimage(tmp_path / "scan.mhd", phantom.labels),
        tmp_path / "scan.raw",
    ]
    assert not any(is_offered(path) for path in foreign)
    assert not any(get_reader(str(path)) for path in [*foreign, tmp_path / "image.zarr"])

    cells = tmp_path / "cells.h5ad"
    AnnData(np.ones((2, 2)), {"cluster": ["a", "b"]}).write_h5ad(cells)
    app.viewer = make_napari_viewer()  # one without the dock
    assert app.viewer.open(cells, plugin="napari-cytoatlas") == []
    (app.dock,) = app.viewer.window.dock_widgets.values()
    app.settle()
    assert app.dock.data.files["panel"].value == cells
