"""Densities, correlations and region statistics (Grange et al., arXiv:1303.0013)."""
