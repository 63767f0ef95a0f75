"""The dock for gene models."""
