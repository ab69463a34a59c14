"""Kubernetes quantities, read exactly."""

import re
from fractions import Fraction
from functools import lru_cache

from hami_extender.model.errors import Malformed, quoted

INT32_MAX = 2**31 - 1  # Device plugins keep every figure in 32 bits.

_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}
_GRAMMAR = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+))(?:[eE]([+-]?\d+)|([KMGTPE]i|[numkMGTPE]?))", re.ASCII)
_LONGEST = 256
_LARGEST_EXPONENT = 2 * _LONGEST  # Still beyond every limit, whatever the digits; 1e999999999 would hang.


@lru_cache(maxsize=1024)
def parse_quantity(text: str) -> int | Fraction:
    match = _GRAMMAR.fullmatch(text) if len(text) <= _LONGEST else None
    if match is None:
        raise Malformed(f"{quoted(text)} is not a quantity")
    digits, exponent, suffix = match.groups()
    value: int | Fraction = Fraction(digits) if "." in digits else int(digits)
    if suffix in _POWERS_OF_TWO:
        value *= 1 << _POWERS_OF_TWO[suffix]
    else:
        power = _POWERS_OF_TEN[suffix] if exponent is None else int(exponent)
        scale = 10 ** min(abs(power), _LARGEST_EXPONENT)
        value = value * scale if power >= 0 else Fraction(value, scale)
    return value.numerator if value.denominator == 1 else value
