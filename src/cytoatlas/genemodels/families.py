"""The six distributions: their links, and how to draw from them and rank a value in them."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from cytoatlas.arrays import Floats
from cytoatlas.errors import check_choice

FamilyName = Literal["gaussian", "poisson", "binomial", "nb", "zip", "zinb"]
PARAMETERS = ("mean", "sigma", "zero")
_LARGEST_LOG = 700


class Parameters(NamedTuple):
    """Arrays of one shape. A family that lacks sigma or zero has 0 there."""

    mean: Floats
    sigma: Floats
    zero: Floats


@dataclass(frozen=True)
class Family:
    """A distribution: its `base`, perhaps with extra zeros."""

    name: str
    base: str
    inflated: bool = False

    @property
    def parameters(self) -> tuple[str, ...]:
        """Those of `PARAMETERS` that it has."""
        return ("mean", *["sigma"] * (self.base in ("gaussian", "nb")), *["zero"] * self.inflated)

    @property
    def counts(self) -> bool:
        """Whether it describes counts, with a log link."""
        return self.base in ("poisson", "nb")

    def unlink(self, parameter: str, eta: Floats) -> Floats:
        """Take a linear predictor to its parameter's own scale."""
        if parameter == "mean" and self.base == "gaussian":
            return eta
        if parameter == "zero" or self.base == "binomial":
            return special.expit(eta)
        return np.exp(np.minimum(eta, _LARGEST_LOG))

    def slope(self, parameter: str, value: Floats) -> Floats:
        """Return the derivative of `unlink`, where it gives `value`."""
        if parameter == "mean" and self.base == "gaussian":
            return np.ones_like(value)
        return value * (1 - value) if parameter == "zero" or self.base == "binomial" else value

    def draw(self, at: Parameters, random: np.random.Generator) -> Floats:
        """Draw one value for each set of parameters."""
        if self.base == "gaussian":
            return random.normal(at.mean, at.sigma)
        if self.base == "binomial":
            return (random.random(at.mean.shape) < at.mean).astype(float)
        rate = random.gamma(1 / at.sigma, at.sigma * at.mean) if self.base == "nb" else at.mean
        kept = random.random(rate.shape) >= at.zero
        return (random.poisson(np.minimum(rate, 1e15)) * kept).astype(float)

    def quantile_residuals(self, y: Floats, at: Parameters, random: np.random.Generator) -> Floats:
        """Return Dunn and Smyth's randomised residuals, which are normal if the model is right."""
        if self.base == "gaussian":
            return (y - at.mean) / at.sigma
        share = random.random(y.shape)
        above = share * self._above(y, at) + (1 - share) * self._above(y - 1, at)
        return -special.ndtri(above.clip(1e-300, 1 - 1e-16))

    def _above(self, y: Floats, at: Parameters) -> Floats:
        """Return P(Y > y), which keeps its digits where outliers lie."""
        least: Any = np.maximum(y, 0) + 1
        if self.base == "binomial":
            tail = np.where(y < 1, at.mean, 0)
        elif self.base == "poisson":
            tail = special.gammainc(least, at.mean)
        else:
            ratio = at.sigma * at.mean
            tail = special.betainc(least, 1 / at.sigma, ratio / (1 + ratio))
        return np.where(y < 0, 1, (1 - at.zero) * tail)


FAMILIES = {name: Family(name, name) for name in ("gaussian", "poisson", "binomial", "nb")} | {
    "zip": Family("zip", "poisson", inflated=True),
    "zinb": Family("zinb", "nb", inflated=True),
}


def family_named(name: str) -> Family:
    """Find a family, in any case."""
    check_choice("family", name := str(name).lower(), FAMILIES)
    return FAMILIES[name]
