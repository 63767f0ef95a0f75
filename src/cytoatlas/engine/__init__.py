"""The one NNLS solver and the one runner of chunked work."""
