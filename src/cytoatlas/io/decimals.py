"""Parse a line of plain numbers quickly, to the very floats that Python gives."""

import math

import numpy as np

from cytoatlas.arrays import Floats, Ints
from cytoatlas.engine.jit import inlined, kernel

_TENS = np.array([float(10**power) for power in range(23)])  # the exact ones
_FIVES = np.array([5**power for power in range(26)])
_ZERO, _PLUS, _MINUS, _E = b"0+-e"


def parse_line(text: str, separator: str, mark: str, values: Floats) -> bool:
    """Fill `values`, or return False if the text is anything but that many plain numbers.

    `mark` is the decimal mark. If it is "", only whole numbers count as plain.
    """
    line = np.frombuffer(f"{text}{separator}\n".encode(), np.uint8)
    return _parse(line, ord(separator), ord(mark) if mark else -1, values)


@kernel
def _parse(line: Ints, separator: int, mark: int, values: Floats) -> bool:
    at = 0  # never passes the line's last byte, which is part of no number
    for position in range(len(values)):
        sign = -1.0 if line[at] == _MINUS else 1.0
        at += sign < 0
        digits, power, count, is_fraction = 0, 0, 0, False
        while 0 <= line[at] - _ZERO <= 9 or (line[at] == mark and not is_fraction):
            if line[at] == mark:
                is_fraction = True
            elif digits >= 10**17:
                return False
            else:
                digits = 10 * digits + line[at] - _ZERO
                power -= is_fraction
                count += 1
            at += 1
        if line[at] | 32 == _E:
            direction = -1 if line[at + 1] == _MINUS else 1
            at += 2 if direction < 0 or line[at + 1] == _PLUS else 1
            exponent, first = 0, at
            while 0 <= line[at] - _ZERO <= 9 and exponent < 1000:
                exponent = 10 * exponent + line[at] - _ZERO
                at += 1
            power += direction * exponent if at > first else 10_000
        value = _nearest_float(digits, power)
        if not count or line[at] != separator or value < 0:
            return False
        values[position] = sign * value
        at += 1
    return at == len(line) - 1


@inlined
def _nearest_float(digits: int, power: int) -> float:
    """Round digits * 10 ** power correctly, or return -1 where that takes more work."""
    if digits < 2**53 and abs(power) < len(_TENS):
        return float(digits / _TENS[-power] if power < 0 else digits * _TENS[power])
    if not digits or not 0 < -power < len(_FIVES):
        return -1.0
    # Estimate the 53 bits of digits / 5 ** -power, and correct them by the exact remainder.
    # The remainder is small, so it does not matter that its two terms overflow.
    divisor = int(_FIVES[-power])
    fraction, exponent = math.frexp(digits / divisor)
    bits, shift = int(fraction * 2.0**53), 53 - exponent
    if shift < 0 or not 2**52 + 4 < bits < 2**53 - 4:
        return -1.0
    remainder = (digits << shift if shift < 64 else 0) - bits * divisor
    bits += (2 * remainder + divisor) // (2 * divisor)
    return math.ldexp(float(bits), power - shift)
