"""How a cell's counts become weights for each gene being on or off in a voxel.

Counts first become `evidence`, which the null shuffles across genes, and that becomes `weights`.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from cytoatlas.arrays import Bools, Floats, Ints

Method = Literal["likelihood", "paper", "asymmetric", "symmetric"]

DEFAULT_METHOD: Method = "likelihood"
PAPER_THRESHOLD = 10.0

_FOLD = 8.0  # a gene's mean count where it is on, against where it is off
_SIZE = 0.5  # of the negative binomial; small, so that deep reads gain no false certainty
_USUAL_SHARE = 0.4  # the cells need not sample the atlas, so its shares count only half
_EVEN_PART, _EVEN_CELLS = 0.1, 2  # how far the genes' means are drawn towards being equal
_CENTRING = 0.5  # of a cell's mean evidence is removed, lest voxels win by brightness alone
_JITTER = 0.1  # the squared share by which a mixture's genes may stray from the mean, beyond chance
_MARGINS = (0, -0.4, -0.8)  # in standard errors: the departure from a mixture that levels need


@dataclass(frozen=True, eq=False)
class Scoring:
    """A method, with what it needs to know of all cells and of the atlas.

    Attributes
    ----------
    threshold
        A gene is on in a cell when its count is above this.
    means
        (genes,): the mean count over `n_cells`.
    shares
        (genes,): the share of measured voxels that express each.
    """

    method: Method
    threshold: float
    means: Floats
    shares: Floats
    n_cells: int

    @property
    def tick(self) -> float:
        """The step in which scores are compared: the finest for which any sum fits 31 bits."""
        n_genes = len(self.means)
        largest = np.sqrt(n_genes) / self._atlas_sd if self.method == "likelihood" else n_genes
        return float(2.0 ** (np.ceil(np.log2(largest)) - 30))

    def has_gene_on(self, counts: Floats) -> Bools:
        """Tell which of (cells, genes) have anything to be placed by."""
        return np.asarray((counts > self.threshold).any(axis=1))

    def ceilings(self, counts: Floats) -> Ints:
        """Return the best level open to each of (cells, genes), by how unlike the mean cell it is.

        The likelihood finds the common genes on in a mixture, which shuffling cannot show.
        """
        if self.method != "likelihood":
            return np.zeros(len(counts), np.intp)
        if (scaled := (counts != np.rint(counts)).any(axis=1)).any():  # the least was one count
            least = np.where(counts > 0, counts, np.inf).min(axis=1)
            counts = counts / np.where(scaled, least, 1)[:, None]
        expected = counts.sum(axis=1, keepdims=True) * (self.means / self.means.sum())
        jitter = _JITTER * expected**2
        weights = 1 / (0.5 + expected + jitter)
        excess = np.vecdot((counts - expected) ** 2 - counts - jitter, weights)
        error = np.sqrt(2) * np.linalg.norm(1 - weights / 2, axis=1)
        return np.asarray((excess[:, None] <= np.outer(error, _MARGINS)).sum(axis=1))

    def evidence(self, counts: Floats) -> Floats:
        """Return (cells, genes): how strongly each gene is on or off in a cell."""
        if self.method == "likelihood":
            return self._likelihood(counts)
        specificity = counts / np.where(self.means > 0, self.means, 1)
        strength = specificity / (1 + specificity)
        return np.where(counts > self.threshold, strength, -strength)

    def weights(self, evidence: Floats) -> tuple[Floats, Floats]:
        """Return what each gene adds to the score of a voxel where it is on, and is off."""
        if self.method == "likelihood":  # centred, so that a gap is neutral
            norms = np.linalg.norm(evidence, axis=1, keepdims=True) * self._atlas_sd
            unit = evidence / np.where(norms > 0, norms, 1)
            return unit * (1 - self.shares), unit * -self.shares
        expressed = evidence.clip(min=0)
        if self.method == "paper":
            return expressed, -expressed
        if self.method == "symmetric":
            evidence = np.where(evidence == 0, -1 / (1 + self.shares), evidence)
        return evidence, -expressed

    @property
    def _atlas_sd(self) -> float:
        return max(float(np.sqrt(np.mean(self.shares * (1 - self.shares)))), 1e-3)

    def _likelihood(self, counts: Floats) -> Floats:
        """Bound the log ratio of a count's likelihood if the gene is on, and if it is off."""
        even = (_EVEN_PART * self.n_cells + _EVEN_CELLS) / (self.n_cells + _EVEN_CELLS)
        usual = (1 - even) * self.means / self.means.sum() + even / len(self.means)
        on_share = (self.shares + _USUAL_SHARE) / 2
        off_mean = counts.sum(axis=1, keepdims=True) * (usual / (1 + (_FOLD - 1) * on_share))
        ratio = np.log((off_mean + _SIZE) / (_FOLD * off_mean + _SIZE))
        evidence: Floats = np.tanh(counts * np.log(_FOLD) + (counts + _SIZE) * ratio)
        evidence -= _CENTRING * evidence.mean(axis=1, keepdims=True)
        return evidence
