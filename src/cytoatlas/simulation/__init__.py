"""Seeded, simulated data with a known truth."""
