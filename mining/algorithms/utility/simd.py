"""SIMD for compiled code: operations on eight 32-bit lanes at once, which LLVM fits to the processor.

`+`, `-`, `*` and `&` act lane by lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from mining.algorithms.compiled import operation

LANES = 8
_INT = ir.IntType(32)
_VECTOR = ir.VectorType(_INT, LANES)
_ZEROS = ir.Constant(_VECTOR, None)


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("lanes")


_LANES = LanesType()


@register_model(LanesType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: LanesType) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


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


@operation(_LANES, None, types.int64)
def load(builder: Any, values: Any, index: Any) -> Any:
    return builder.load(_at(builder, values, index), align=4)


@operation(types.void, None, types.int64, _LANES)
def store(builder: Any, values: Any, index: Any, lanes: Any) -> None:
    builder.store(lanes, _at(builder, values, index), align=4)


@operation(_LANES, types.int32)
def spread(builder: Any, value: Any) -> Any:
    return _pick(builder, builder.insert_element(_ZEROS, value, _INT(0)), [0] * LANES)


@operation(_LANES, _LANES, _LANES)
def above(builder: Any, one: Any, other: Any) -> Any:
    """All ones in the lanes where the first is the greater, and zero in the others."""
    return builder.sext(builder.icmp_signed(">", one, other), _VECTOR)


@operation(_LANES, _LANES, _LANES)
def equal(builder: Any, one: Any, other: Any) -> Any:
    return builder.sext(builder.icmp_signed("==", one, other), _VECTOR)


@operation(types.int64, types.int64)
def bit_length(builder: Any, mask: Any) -> Any:
    return builder.sub(mask.type(64), builder.ctlz(mask, ir.IntType(1)(0)))


@operation(types.uint64, _LANES)
def to_bits(builder: Any, lanes: Any) -> Any:
    """A bit for each lane that is negative."""
    return builder.zext(
        builder.bitcast(builder.icmp_signed("<", lanes, _ZEROS), ir.IntType(LANES)), ir.IntType(64)
    )


@operation(_LANES, _LANES)
def running_sum(builder: Any, lanes: Any) -> Any:
    return _running(builder, lanes, builder.add)


@operation(_LANES, _LANES)
def largest_before(builder: Any, lanes: Any) -> Any:
    """In each lane, the largest of the lanes before it. No lane may be negative."""
    before = _pick(builder, lanes, list(range(-1, LANES - 1)))
    return _running(builder, before, lambda one, other: _larger(builder, one, other))


@operation(_LANES, _LANES)
def spread_last(builder: Any, lanes: Any) -> Any:
    return _pick(builder, lanes, [LANES - 1] * LANES)


larger = operation(_LANES, _LANES, _LANES)(_larger)


@operation(_LANES, _LANES, _LANES)
def smaller(builder: Any, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed("<", one, other), one, other)


def _define_operator(symbol: Any, instruction: str) -> None:
    type_callable(symbol)(lambda _: lambda one, other: _LANES if one == other == _LANES else None)
    lower_builtin(symbol, LanesType, LanesType)(
        lambda _context, builder, _signature, both: getattr(builder, instruction)(*both)
    )


_define_operator(operator.add, "add")
_define_operator(operator.iadd, "add")
_define_operator(operator.sub, "sub")
_define_operator(operator.mul, "mul")
_define_operator(operator.and_, "and_")
