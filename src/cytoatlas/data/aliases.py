"""Other names of genes."""


class Aliases:
    """Other names of genes."""
