"""Tell row numbers from names."""

from collections.abc import Collection


def counts_up(texts: Collection[str], firsts: tuple[int, ...] = (0, 1)) -> bool:
    """Tell whether texts are just the numbers from one of `firsts` upwards, in order."""
    return any(all(text == str(n) for n, text in enumerate(texts, first)) for first in firsts)
