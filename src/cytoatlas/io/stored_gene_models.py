"""Gene models, to and from an archive that also holds their counts and covariates."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import pandas as pd
from scipy import sparse

from cytoatlas.data.source import Source
from cytoatlas.genemodels.estimates import Estimates
from cytoatlas.genemodels.families import FAMILIES
from cytoatlas.genemodels.formula import parse_formula
from cytoatlas.genemodels.model import Model
from cytoatlas.genemodels.predictor import Predictor
from cytoatlas.genemodels.responses import Responses
from cytoatlas.genemodels.result import GeneModels
from cytoatlas.genemodels.splines import Basis
from cytoatlas.io.archive import Arrays, read_archive, write_archive

_PREDICTOR = ("penalties", "kept", "shift", "scale")
_BASIS = ("knots", "frame", "weights", "trend")
_SPARSE = ("data", "indices", "indptr")


def write(models: GeneModels, path: Path) -> None:
    """Write the estimates with the bases that they belong to."""
    model, responses, table = models.model, models.responses, models.model.covariates
    arrays: dict[str, Any] = models.estimates._asdict()
    description: dict[str, Any] = {
        "hash": models.hash,
        "family": models.family,
        "criterion": model.criterion,
        "genes": responses.genes,
        "log1p": responses.log1p,
        "source": asdict(models.source),
        "cells": table.index.tolist()
        if table.index.dtype.kind in "iu"
        else [*map(str, table.index)],
        "blocks": [block.shape for block in responses.blocks],
        "columns": {},
        "predictors": {},
    }
    for number, block in enumerate(responses.blocks):
        parts = (
            {p: getattr(block, p) for p in _SPARSE} if sparse.issparse(block) else {"all": block}
        )
        arrays |= {f"block_{number}_{part}": values for part, values in parts.items()}
    for number, (name, column) in enumerate(table.items()):
        is_factor = isinstance(column.dtype, pd.CategoricalDtype)
        description["columns"][name] = column.cat.categories.tolist() if is_factor else None
        arrays[f"column_{number}"] = (column.cat.codes if is_factor else column).to_numpy()
    for name, each in model.predictors.items():
        about = {"formula": each.formula.text, "levels": each.levels, "names": each.names}
        description["predictors"][name] = about
        arrays |= {f"{name}_{part}": getattr(each, part) for part in _PREDICTOR}
        for number, basis in enumerate(each.bases):
            arrays |= {f"{name}_{number}_{part}": getattr(basis, part) for part in _BASIS}
    write_archive(path, description, arrays)


def read(path: Path, _expression: object = None) -> GeneModels:
    """Read gene models. They need no other file."""
    with read_archive(path) as (description, arrays):
        table = pd.DataFrame(index=description["cells"])
        for number, (name, levels) in enumerate(description["columns"].items()):
            values = arrays[f"column_{number}"]
            table[name] = values if levels is None else pd.Categorical.from_codes(values, levels)
        predictors = {
            name: _predictor(name, about, arrays)
            for name, about in description["predictors"].items()
        }
        model = Model(FAMILIES[description["family"]], predictors, description["criterion"], table)
        blocks = tuple(_block(n, shape, arrays) for n, shape in enumerate(description["blocks"]))
        responses = Responses(blocks, tuple(description["genes"]), description["log1p"])
        estimates = Estimates(*(arrays[name] for name in Estimates._fields))
        cells = sum(block.shape[1] for block in blocks)
        if (cells, estimates.coefficients.shape) != (
            len(table),
            (len(responses.genes), model.size),
        ):
            raise ValueError("its parts do not belong together")
        source = Source(**description["source"] | {"notes": tuple(description["source"]["notes"])})
        models = GeneModels(model, responses, estimates, source)
        vars(models)["hash"] = description["hash"]
        return models


def _predictor(name: str, about: dict[str, Any], arrays: Arrays) -> Predictor:
    formula = parse_formula(about["formula"])
    formula = formula if name == "mean" else formula.without_offsets()
    bases = tuple(
        Basis(smooth.kind, *(arrays[f"{name}_{number}_{part}"] for part in _BASIS))
        for number, smooth in enumerate(formula.smooths)
    )
    parts = (arrays[f"{name}_{part}"] for part in _PREDICTOR)
    return Predictor(formula, about["levels"], bases, tuple(about["names"]), *parts)


def _block(number: int, shape: list[int], arrays: Arrays) -> Any:
    if f"block_{number}_all" in arrays:
        return arrays[f"block_{number}_all"]
    data, indices, starts = (arrays[f"block_{number}_{part}"] for part in _SPARSE)
    block = sparse.csr_array((data, indices, starts), (shape[0], shape[1]))
    block.check_format()
    return block
