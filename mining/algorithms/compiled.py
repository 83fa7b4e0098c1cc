"""How the miners are compiled, and the few machine operations that Numba's Python lacks.

`kernel`     called from Python, cached on disk, allocates nothing, counts no references
`step`       called only from compiled code; allocates nothing and returns no array
`inlined`    a small `step` that is merged into its callers
`operation`  a few LLVM instructions, called only from compiled code

These only declare. `machine_code` does the work.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir

from mining.algorithms.machine_code.kernels import Kernel
from mining.algorithms.machine_code.source import POINTER, Operation, Step

Function = TypeVar("Function", bound=Callable[..., Any])
# What compiled code takes: an array, what `pointer` makes of one, and one cell of an array of `record`s.
Array = np.ndarray
Pointer = Any
Record = Any
# Numba's types by name, so that declaring an operation does not load it.
boolean, int32, int64, uint64, void = "boolean", "int32", "int64", "uint64", "void"


def kernel(function: Function) -> Function:
    return cast(Function, Kernel(Step(function, {})))


def step(function: Function) -> Function:
    return cast(Function, Step(function, {}))


def inlined(function: Function) -> Function:
    return cast(Function, Step(function, {"forceinline": True}))


def record(fields: str, kind: type = np.int64) -> np.dtype:
    """The type of an array whose cells have these fields, which compiled code reads as attributes."""
    return np.dtype([(field, kind) for field in fields.split()])


def operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `build(builder, *values)`, which emits LLVM, callable from compiled code.

    The arguments are the names of Numba's types, or LLVM's vectors of integers. A parameter of None takes
    any pointer, or an array as its pointer.
    """
    return lambda build: Operation(build, result, parameters)


@operation(POINTER, None)
def pointer(builder: Any, address: Any) -> Any:
    """`pointer(array)[i]` is `array[i]` without the test for a negative index, for the hottest loops."""
    return address


@operation(int64, None, int64, int64)
def atomic_add(builder: Any, cells: Any, index: Any, amount: Any) -> Any:
    """Add to `cells[index]`, an int64 that threads share, and return its old value."""
    return builder.atomic_rmw("add", builder.gep(cells, [index]), amount, "monotonic")


@operation(int64, None, int64, int64)
def atomic_max(builder: Any, cells: Any, index: Any, amount: Any) -> Any:
    return builder.atomic_rmw("max", builder.gep(cells, [index]), amount, "monotonic")


@operation(int64, None, int64)
def atomic_read(builder: Any, cells: Any, index: Any) -> Any:
    """`cells[index]`, read afresh each time, because another thread may have changed it."""
    return builder.load_atomic(builder.gep(cells, [index]), "monotonic", 8)


@operation(boolean, None, int64)
def try_to_acquire(builder: Any, cells: Any, index: Any) -> Any:
    """Take the lock `cells[index]` if it is free, and say whether it was."""
    swap = builder.cmpxchg(builder.gep(cells, [index]), index.type(0), index.type(1), "acquire", "monotonic")
    return builder.extract_value(swap, 1)


@operation(void, None, int64)
def release(builder: Any, cells: Any, index: Any) -> None:
    builder.store_atomic(index.type(0), builder.gep(cells, [index]), "release", 8)


@operation(void, None, int64)
def prefetch(builder: Any, source: Any, index: Any) -> None:
    """Start to load `source[index]` into the cache. Harmless for any index."""
    address = builder.bitcast(builder.gep(source, [index]), ir.IntType(8).as_pointer())
    read, keep, data = map(ir.IntType(32), (0, 3, 1))
    shape = ir.FunctionType(ir.VoidType(), [address.type, read.type, keep.type, data.type])
    builder.call(
        builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape), [address, read, keep, data]
    )


@operation(boolean, int64, int64, int64, int64)
def product_at_least(builder: Any, *factors: Any) -> Any:
    """Whether a × b ≥ c × d, worked in 128 bits so that comparing two ratios cannot overflow."""
    a, b, c, d = (builder.sext(factor, ir.IntType(128)) for factor in factors)
    return builder.icmp_signed(">=", builder.mul(a, b), builder.mul(c, d))


@operation(void, None, int64, None, int64)
def copy_16_bytes(builder: Any, target: Any, target_at: Any, source: Any, source_at: Any) -> None:
    """One vector move between two pointers, each at an index in its own elements."""
    vector = ir.VectorType(ir.IntType(8), 16).as_pointer()
    moved = builder.load(builder.bitcast(builder.gep(source, [source_at]), vector), align=1)
    builder.store(moved, builder.bitcast(builder.gep(target, [target_at]), vector), align=1)


@operation(int64, uint64)
def count_bits(builder: Any, word: Any) -> Any:
    return builder.ctpop(word)


@operation(int64, uint64)
def lowest_bit(builder: Any, word: Any) -> Any:
    """The position of the lowest set bit, or 64."""
    return builder.cttz(word, ir.IntType(1)(0))
