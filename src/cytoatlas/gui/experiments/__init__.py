"""The dock for panel experiments."""
