"""The evented model behind the widgets. It knows nothing of Qt or napari."""
