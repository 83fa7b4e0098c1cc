"""Reads decimal digits eight at a time, in one 64-bit word whose low byte comes first.

A loop over single digits would end at a branch that the processor mispredicts for most numbers.
"""

from typing import Any

import numpy as np
from llvmlite import ir

from mining.algorithms.compiled import Pointer, inlined, int64, lowest_bit, operation, uint64

CHUNK_BYTES = 64
_WORD = ir.IntType(64)
_CHUNK = ir.VectorType(ir.IntType(8), CHUNK_BYTES)
_u: Any = np.uint64
_signed: Any = np.int64
_ZEROS = _u(0x3030303030303030)
_HIGH_BITS = _u(0x8080808080808080)


def _at(builder: Any, text: Any, index: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(text, [index]), kind.as_pointer())


@operation(uint64, None, int64)
def _load_word(builder: Any, text: Any, index: Any) -> Any:
    return builder.load(_at(builder, text, index, _WORD), align=1)


@operation(uint64, None, int64, int64, int64)
def bytes_between(builder: Any, text: Any, index: Any, lowest: Any, highest: Any) -> Any:
    """A bit for each of CHUNK_BYTES bytes that is in the range."""

    def spread(value: Any) -> Any:
        nothing = ir.Constant(_CHUNK, None)
        first = builder.insert_element(nothing, builder.trunc(value, _CHUNK.element), _WORD(0))
        return builder.shuffle_vector(
            first, nothing, ir.Constant(ir.VectorType(ir.IntType(32), CHUNK_BYTES), None)
        )

    above = builder.sub(builder.load(_at(builder, text, index, _CHUNK), align=1), spread(lowest))
    return builder.bitcast(builder.icmp_unsigned("<=", above, spread(builder.sub(highest, lowest))), _WORD)


@inlined
def read_digits(text: Pointer, at: int) -> tuple[int, int]:
    """The value of the first one to eight digits, and how many they are. Eight bytes must be readable."""
    digits = _load_word(text, at) ^ _ZEROS
    count = lowest_bit((digits + _u(0x7676767676767676) | digits) & _HIGH_BITS) >> 3
    digits <<= _u(64 - 8 * count)
    pairs = (digits * _u(10) + (digits >> _u(8))) & _u(0x00FF00FF00FF00FF)
    fours = (pairs * _u(100) + (pairs >> _u(16))) & _u(0x0000FFFF0000FFFF)
    return _signed((fours * _u(10_000) + (fours >> _u(32))) & _u(0xFFFFFFFF)), count
