"""Readers, writers and saved studies. Only this package knows about files."""
