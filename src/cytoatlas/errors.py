"""The two exceptions that callers are meant to catch."""

from collections.abc import Iterable
from itertools import islice


class InputError(ValueError):
    """A fault in the user's files or settings. The message names the file and the cause."""


class Cancelled(Exception):  # noqa: N818 - not an error
    """The job was stopped through `Runner.cancel`."""


def some(names: Iterable[object], limit: int = 5) -> str:
    """List the first few names for a message."""
    first = [str(name) for name in islice(names, limit + 1)]
    return ", ".join(first[:limit]) + (", ..." if len(first) > limit else "")


def check_choice(option: str, value: object, choices: Iterable[object]) -> None:
    """Refuse a value that is not among an option's choices."""
    allowed = list(choices)
    if value not in allowed:
        raise InputError(f"{option} must be one of {some(map(repr, allowed), 10)}, not {value!r}.")


def check_kind(argument: str, value: object, kind: type, maker: str) -> None:
    """Refuse a path or a table where a value that was read from one is needed."""
    if not isinstance(value, kind):
        raise InputError(f"{argument} must come from ca.{maker}, not be a {type(value).__name__}.")
