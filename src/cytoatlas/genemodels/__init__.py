"""Models of each gene by cell type, pseudotime or position, as in scDesign3."""
