"""How the miners are compiled, and the few machine operations that Numba's Python lacks.

`kernel`     called from Python, cached on disk, allocates nothing, counts no references
`step`       called only from compiled code; allocates nothing and returns no array
`inlined`    a small `step` that is merged into its callers
`operation`  a few LLVM instructions, called only from compiled code
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.types import boolean, int64, uint64, void

Function = TypeVar("Function", bound=Callable[..., Any])
# What compiled code takes: an array, what `pointer` makes of one, and one cell of an array of `record`s.
Array = np.ndarray
Pointer = Any
Record = Any
# Untyped, because callers do not pass an intrinsic's first argument.
intrinsic: Any = extending.intrinsic
# Untyped, because Numba's stubs lack these low-level options.
_compile: Any = partial(numba.njit, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=False)


def kernel(function: Function) -> Function:
    dispatcher = _compile(function, cache=True)
    # Numba stamps its cache with the kernel's own file alone, and so would keep running the old
    # code of a callee in another file after an upgrade.
    dispatcher._cache._cache_file._source_stamp = _fingerprint(function.__module__)
    return dispatcher


def step(function: Function) -> Function:
    return _compile(function, no_cpython_wrapper=True)


def inlined(function: Function) -> Function:
    return _compile(function, no_cpython_wrapper=True, forceinline=True)


def record(fields: str, kind: type = np.int64) -> np.dtype:
    """The type of an array whose cells have these fields, which compiled code reads as attributes."""
    return np.dtype([(field, kind) for field in fields.split()])


@cache
def _fingerprint(module_name: str) -> str:
    """A hash of the module's source, and of every module of its package that it draws on."""
    package = module_name.partition(".")[0] + "."
    reached, waiting = {module_name, __name__}, [module_name]
    while waiting:
        for value in list(vars(sys.modules[waiting.pop()]).values()):
            home = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
            if isinstance(home, str) and home.startswith(package) and home not in reached:
                reached.add(home)
                waiting.append(home)
    sources = (Path(str(sys.modules[name].__file__)).read_bytes() for name in sorted(reached))
    return hashlib.sha256(b"".join(sources)).hexdigest()


def _address(context: Any, builder: Any, array_type: Any, array: Any) -> Any:
    return context.make_array(array_type)(context, builder, array).data


@intrinsic
def pointer(_typing: Any, array: Any) -> Any:
    """`pointer(array)[i]` is `array[i]` without the test for a negative index, for the hottest loops."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return _address(context, builder, array, arguments[0])

    return (types.CPointer(array.dtype)(array), generate) if array.layout == "C" else None


def operation(result: Any, *parameters: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes `build(builder, *values)`, which emits LLVM, callable from compiled code.

    The arguments are Numba's types. A parameter of None takes any pointer, or an array as its pointer.
    """

    def define(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            values = [
                _address(context, builder, kind, value) if isinstance(kind, types.Array) else value
                for kind, value in zip(signature.args, arguments, strict=True)
            ]
            return build(builder, *values)

        def typed(*given: Any) -> Any:
            kinds = (wanted or actual for wanted, actual in zip(parameters, given, strict=True))
            return result(*kinds), generate

        # Numba counts the parameters, so they must be spelt out.
        by_count = {
            1: lambda _, a: typed(a),
            2: lambda _, a, b: typed(a, b),
            3: lambda _, a, b, c: typed(a, b, c),
            4: lambda _, a, b, c, d: typed(a, b, c, d),
        }
        return intrinsic(by_count[len(parameters)])

    return define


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
