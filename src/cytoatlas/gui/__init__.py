"""Thin widgets and layers: the only package that imports Qt or napari."""
