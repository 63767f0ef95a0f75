"""Where a value came from, and a fingerprint of what it holds."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Source:
    """The origin of an atlas, an annotation or a panel.

    Attributes
    ----------
    label
        What messages call it: the file's name, if there is one.
    files
        Absolute paths, by the reader's argument names.
    stamps
        Each file's size and time when it was read.
    options
        The reader's other arguments.
    notes
        What the reader changed or assumed, in sentences for the user.
    simulated
        Whether it is made-up data, which every view must say.
    volume_genes
        For an atlas: the gene of each volume in its file, repeats included.
    gene_ids
        The Entrez and Ensembl ids of each gene that has any, as text.
    repeat_agreement
        For an atlas: the correlation between the experiments of each gene that has several.
    """

    label: str
    files: Mapping[str, str] = field(default_factory=dict)
    stamps: Mapping[str, str | None] = field(default_factory=dict)
    options: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    simulated: bool = False
    volume_genes: tuple[str, ...] = ()
    gene_ids: Mapping[str, Sequence[str]] = field(default_factory=dict)
    repeat_agreement: Mapping[str, float] = field(default_factory=dict)


def fingerprint(description: object, arrays: Iterable[NDArray[Any]]) -> str:
    """Return the SHA-256 of a JSON-like description and of arrays' bytes in C order."""
    digest = hashlib.sha256(json.dumps(description, sort_keys=True).encode())
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
