"""Frozen values: grid, annotation, atlas and panel, and the matching of their genes."""
