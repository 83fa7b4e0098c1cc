"""SIMD for compiled code: operations on eight 32-bit lanes at once, which LLVM fits to the processor.

`+`, `-`, `*` and `&` act lane by lane.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from mining.algorithms.compiled import int32, int64, operation, uint64, void

LANES = 8
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, LANES)
_ZEROS = ir.Constant(_VECTOR, None)


def _at(builder: Any, values: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(values, [index]), _VECTOR.as_pointer())


def _pick(builder: Any, lanes: Any, sources: list[int]) -> Any:
    """Lane i takes lane `sources[i]`, or zero where that is negative."""
    return builder.shuffle_vector(
        lanes, _ZEROS, ir.Constant(_VECTOR, [LANES if i < 0 else i for i in sources])
    )


def _larger(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed(">", one, other), one, other)


def _running(builder: Any, lanes: Any, combine: Callable[[Any, Any], Any]) -> Any:
    # Within each half first, because moves between the halves are slow.
    for sources in ([-1, 0, 1, 2, -1, 4, 5, 6], [-1, -1, 0, 1, -1, -1, 4, 5], [-1, -1, -1, -1, 3, 3, 3, 3]):
        lanes = combine(lanes, _pick(builder, lanes, sources))
    return lanes


@operation(_VECTOR, None, int64)
def load(builder: Any, values: Any, index: Any) -> Any:
    return builder.load(_at(builder, values, index), align=4)


@operation(void, None, int64, _VECTOR)
def store(builder: Any, values: Any, index: Any, lanes: Any) -> None:
    builder.store(lanes, _at(builder, values, index), align=4)


@operation(_VECTOR, int32)
def spread(builder: Any, value: Any) -> Any:
    return _pick(builder, builder.insert_element(_ZEROS, value, _INT(0)), [0] * LANES)


@operation(_VECTOR, _VECTOR, _VECTOR)
def above(builder: Any, one: Any, other: Any) -> Any:
    """All ones in the lanes where the first is the greater, and zero in the others."""
    return builder.sext(builder.icmp_signed(">", one, other), _VECTOR)


@operation(_VECTOR, _VECTOR, _VECTOR)
def equal(builder: Any, one: Any, other: Any) -> Any:
    return builder.sext(builder.icmp_signed("==", one, other), _VECTOR)


@operation(int64, int64)
def bit_length(builder: Any, mask: Any) -> Any:
    return builder.sub(mask.type(64), builder.ctlz(mask, ir.IntType(1)(0)))


@operation(uint64, _VECTOR)
def to_bits(builder: Any, lanes: Any) -> Any:
    """A bit for each lane that is negative."""
    return builder.zext(
        builder.bitcast(builder.icmp_signed("<", lanes, _ZEROS), ir.IntType(LANES)), ir.IntType(64)
    )


@operation(_VECTOR, _VECTOR)
def running_sum(builder: Any, lanes: Any) -> Any:
    return _running(builder, lanes, builder.add)


@operation(_VECTOR, _VECTOR)
def largest_before(builder: Any, lanes: Any) -> Any:
    """In each lane, the largest of the lanes before it. No lane may be negative."""
    before = _pick(builder, lanes, list(range(-1, LANES - 1)))
    return _running(builder, before, lambda one, other: _larger(builder, one, other))


@operation(int32, _VECTOR)
def last(builder: Any, lanes: Any) -> Any:
    return builder.extract_element(lanes, _INT(LANES - 1))


larger = operation(_VECTOR, _VECTOR, _VECTOR)(_larger)


@operation(_VECTOR, _VECTOR, _VECTOR)
def smaller(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed("<", one, other), one, other)
