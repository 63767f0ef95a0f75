"""Each family's log-likelihood with its first two derivatives, and batches of Cholesky factors."""

import math

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.jit import inlined, kernel

GAUSSIAN, BINOMIAL, POISSON, NEGATIVE_BINOMIAL = range(4)
_DIRECT_TERMS = 12
MEMO_SIZE = 512


@inlined
def _rising(count: float, sigma: float) -> tuple[float, float, float]:
    """Sum log(1 + j sigma) over j < count, with two derivatives by log sigma.

    This is the negative binomial's ratio of gamma functions, in a form that stays exact as
    sigma goes to 0. Past the first terms it follows Stirling's series.
    """
    product, first, second = 1.0, 0.0, 0.0
    for j in range(1, int(min(count, _DIRECT_TERMS))):
        factor = 1 + j * sigma
        share = j * sigma / factor
        product, first, second = product * factor, first + share, second + share * (1 - share)
    value, rest = math.log(product), count - _DIRECT_TERMS
    if rest > 0:
        size = 1 / sigma
        a, b = 1 / (size + _DIRECT_TERMS), 1 / (size + count)
        a2, b2, ratio = a * a, b * b, math.log1p(rest * a)
        value += (1 / a - 0.5) * ratio + rest * (math.log1p(count * sigma) - 1)
        value += (b - a) / 12 - (b * b2 - a * a2) / 360
        digamma = ratio + (a - b) / 2 + (a2 - b2) / 12 - (a2 * a2 - b2 * b2) / 120
        trigamma = rest * a * b + (a2 - b2) / 2 + (a * a2 - b * b2) / 6
        trigamma -= (a * a2 * a2 - b * b2 * b2) / 30
        first += rest - size * digamma
        second += size * (digamma - size * trigamma)
    return value, first, second


@kernel
def derivatives(
    family: int,
    inflated: bool,
    expected: bool,
    values: Floats,
    genes: Ints,
    starts: Ints,
    offset: Floats,
    exposure: Floats,
    mean: Floats,
    spread: Floats,
    zero: Floats,
    memo: Floats,
    loss: Floats,
    out: Floats,
) -> None:
    """Sum minus the log-likelihood and its derivatives over the cells of each distinct row.

    Parameters
    ----------
    expected
        Use the negative binomial's Fisher weights for the mean.
    values
        (all genes, cells), sorted by row. Row r has the cells from starts[r] to starts[r + 1].
    mean, spread, zero
        (genes, rows): the three linear predictors. A constant one has a single row.
    loss
        Gets each gene's total, less the terms that hold no parameter.
    out
        (9, genes, rows): gets the derivatives by m, mm, s, ms, ss, z, mz, sz and zz.
    """
    spread_varies, zero_varies = spread.shape[1] > 1, zero.shape[1] > 1
    for g in range(len(genes)):
        total, log_sigma, sigma, size, p, log_rest = 0.0, 0.0, 1.0, 1.0, 0.0, 0.0
        last_ratio, log_ratio, q = 0.0, 0.0, 1.0
        for row in range(len(starts) - 1):
            if row == 0 or spread_varies:
                log_sigma = spread[g, row]
                if family != GAUSSIAN:
                    log_sigma = min(max(log_sigma, -25.0), 25.0)
                sigma = math.exp(log_sigma)
                size = 1 / sigma
            if inflated and (row == 0 or zero_varies):
                odds = math.exp(min(max(zero[g, row], -200.0), 200.0))
                p, log_rest = odds / (1 + odds), -math.log1p(odds)
            rate = math.exp(mean[g, row]) if family >= POISSON else 0.0
            sum_m = sum_mm = sum_s = sum_ms = sum_ss = sum_z = sum_mz = sum_sz = sum_zz = 0.0
            for cell in range(starts[row], starts[row + 1]):
                y, eta = values[genes[g], cell], mean[g, row] + offset[cell]
                mu, s, ms, ss = rate * exposure[cell], 0.0, 0.0, 0.0
                if family == NEGATIVE_BINOMIAL:
                    ratio = sigma * mu
                    if ratio != last_ratio:
                        last_ratio, q = ratio, 1 / (1 + ratio)
                        log_ratio = math.log(1 + ratio) if ratio > 1e-3 else math.log1p(ratio)
                    slot = int(min(y, MEMO_SIZE - 1))
                    if memo[slot, 0] != sigma or slot == MEMO_SIZE - 1:
                        memo[slot, 0] = sigma
                        memo[slot, 1], memo[slot, 2], memo[slot, 3] = _rising(y, sigma)
                    damped, grown = mu * q, 1 + sigma * y
                    value = (y + size) * log_ratio - y * eta - memo[slot, 1]
                    m, mm = (mu - y) * q, damped if expected else damped * grown * q
                    s, ms = grown * damped - size * log_ratio - memo[slot, 2], -m * ratio * q
                    ss = size * log_ratio - memo[slot, 3] + damped * (grown * q - 2)
                elif family == POISSON:
                    value, m, mm = mu - y * eta, mu - y, mu
                elif family == GAUSSIAN:
                    z = (y - eta) * size
                    value, m, mm = log_sigma + z * z / 2, -z * size, size * size
                    s, ms, ss = 1 - z * z, 2 * z * size, 2 * z * z
                else:
                    sign, tail = 1 - 2 * y, math.exp(-abs(eta))
                    value = max(sign * eta, 0.0) + math.log1p(tail)
                    m = sign * (1.0 if sign * eta > 0 else tail) / (1 + tail)
                    mm = tail / ((1 + tail) * (1 + tail))
                if inflated:
                    value -= log_rest
                    counted = 1.0  # the chance that this value came from the count part
                    if y == 0:
                        count_zero = math.exp(-value)
                        counted, value = count_zero / (p + count_zero), -math.log(p + count_zero)
                    doubt = counted * (1 - counted)
                    sum_z, sum_zz = sum_z + p - 1 + counted, sum_zz + p * (1 - p) - doubt
                    sum_mz, sum_sz = sum_mz - doubt * m, sum_sz - doubt * s
                    mm, ms = counted * mm - doubt * m * m, counted * ms - doubt * m * s
                    m, s, ss = counted * m, counted * s, counted * ss - doubt * s * s
                total, sum_m, sum_mm = total + value, sum_m + m, sum_mm + mm
                sum_s, sum_ms, sum_ss = sum_s + s, sum_ms + ms, sum_ss + ss
            out[0, g, row], out[1, g, row] = sum_m, sum_mm
            if family == GAUSSIAN or family == NEGATIVE_BINOMIAL:  # noqa: SIM109
                out[2, g, row], out[3, g, row], out[4, g, row] = sum_s, sum_ms, sum_ss
            if inflated:
                out[5, g, row], out[6, g, row] = sum_z, sum_mz
                out[7, g, row], out[8, g, row] = sum_sz, sum_zz
        loss[g] = total


@kernel
def factorise(matrices: Floats) -> None:
    """Replace lower triangles by Cholesky factors. One that is not positive definite gets NaN."""
    for g in range(len(matrices)):
        a = matrices[g]
        for i in range(len(a)):
            for j in range(i + 1):
                dot = 0.0
                for k in range(j):
                    dot += a[i, k] * a[j, k]
                rest = a[i, j] - dot
                if j < i:
                    a[i, j] = rest / a[j, j]
                else:
                    a[i, i] = math.sqrt(rest) if rest > 1e-14 * abs(a[i, i]) else np.nan


@kernel
def solve(factors: Floats, vectors: Floats) -> None:
    """Replace each vector b by the x of L L' x = b."""
    for g in range(len(factors)):
        a, x = factors[g], vectors[g]
        for i in range(len(a)):
            dot = 0.0
            for k in range(i):
                dot += a[i, k] * x[k]
            x[i] = (x[i] - dot) / a[i, i]
        for i in range(len(a) - 1, -1, -1):
            x[i] = known = x[i] / a[i, i]
            for k in range(i):
                x[k] -= a[i, k] * known


@kernel
def invert(factors: Floats, roots: Floats) -> None:
    """Write the inverse of each factor into `roots`, which holds zeros."""
    for g in range(len(factors)):
        a, root = factors[g], roots[g]
        for i in range(len(a)):
            for j in range(i):
                share = a[i, j] / a[i, i]
                for k in range(j + 1):
                    root[i, k] -= share * root[j, k]
            root[i, i] = 1 / a[i, i]
