"""Eight 32-bit integers that compiled code works on at once. LLVM fits them to the processor in use.

`+`, `-`, `*` and `&` act lane by lane.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from mining.algorithms.compiled import intrinsic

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


def _operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `build(builder, *values)` callable from compiled code. A parameter of None takes any pointer."""

    def define(build: Callable[..., Any]) -> Any:
        def typed(*given: Any) -> Any:
            signature = result(*(wanted or actual for wanted, actual in zip(parameters, given, strict=True)))
            return signature, lambda _context, builder, _signature, values: build(builder, *values)

        by_count = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a, b),
            3: lambda _, a, b, c: typed(a, b, c),
        }
        return intrinsic(by_count[len(parameters)])

    return define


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


@_operation(_LANES, None, types.int64)
def load(builder: Any, values: Any, index: Any) -> Any:
    return builder.load(_at(builder, values, index), align=4)


@_operation(types.void, None, types.int64, _LANES)
def store(builder: Any, values: Any, index: Any, lanes: Any) -> None:
    builder.store(lanes, _at(builder, values, index), align=4)


@_operation(_LANES, types.int32)
def spread(builder: Any, value: Any) -> Any:
    return _pick(builder, builder.insert_element(_ZEROS, value, _INT(0)), [0] * LANES)


@_operation(_LANES, _LANES, _LANES)
def above(builder: Any, one: Any, other: Any) -> Any:
    """All ones in the lanes where the first is the greater, and zero in the others."""
    return builder.sext(builder.icmp_signed(">", one, other), _VECTOR)


@_operation(_LANES, _LANES, _LANES)
def equal(builder: Any, one: Any, other: Any) -> Any:
    return builder.sext(builder.icmp_signed("==", one, other), _VECTOR)


@_operation(types.int64, types.int64)
def bit_length(builder: Any, mask: Any) -> Any:
    return builder.sub(mask.type(64), builder.ctlz(mask, ir.IntType(1)(0)))


@_operation(types.uint64, _LANES)
def to_bits(builder: Any, lanes: Any) -> Any:
    """A bit for each lane that is negative."""
    return builder.zext(
        builder.bitcast(builder.icmp_signed("<", lanes, _ZEROS), ir.IntType(LANES)), ir.IntType(64)
    )


@_operation(_LANES, _LANES)
def running_sum(builder: Any, lanes: Any) -> Any:
    return _running(builder, lanes, builder.add)


@_operation(_LANES, _LANES)
def largest_before(builder: Any, lanes: Any) -> Any:
    """In each lane, the largest of the lanes before it. No lane may be negative."""
    before = _pick(builder, lanes, list(range(-1, LANES - 1)))
    return _running(builder, before, lambda one, other: _larger(builder, one, other))


@_operation(_LANES, _LANES)
def spread_last(builder: Any, lanes: Any) -> Any:
    return _pick(builder, lanes, [LANES - 1] * LANES)


larger = _operation(_LANES, _LANES, _LANES)(_larger)


@_operation(_LANES, _LANES, _LANES)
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
