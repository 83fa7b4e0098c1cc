"""How the miners are compiled, and the few machine operations that Numba's Python lacks.

`kernel`   called from Python, cached on disk, allocates nothing, counts no references
`step`     called only from compiled code; allocates nothing and returns no array
`inlined`  a small `step` that is merged into its callers
"""

import hashlib
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import extending, types

Function = TypeVar("Function", bound=Callable[..., Any])
# What `pointer` returns. It exists only inside compiled code.
Pointer = Any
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


def _atomic(operation: str) -> Any:
    def change(_typing: Any, cells: Any, index: Any, amount: Any) -> Any:
        def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
            cell = builder.gep(_address(context, builder, cells, arguments[0]), [arguments[1]])
            return builder.atomic_rmw(operation, cell, arguments[2], "monotonic")

        return types.int64(cells, types.int64, types.int64), generate

    return intrinsic(change)


# Each changes `cells[index]`, an int64 that threads share, and returns its old value.
atomic_add = _atomic("add")
atomic_max = _atomic("max")


@intrinsic
def atomic_read(_typing: Any, cells: Any, index: Any) -> Any:
    """`cells[index]`, read afresh each time, because another thread may have changed it."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        cell = builder.gep(_address(context, builder, cells, arguments[0]), [arguments[1]])
        return builder.load_atomic(cell, "monotonic", 8)

    return types.int64(cells, types.int64), generate


@intrinsic
def try_to_acquire(_typing: Any, cells: Any, index: Any) -> Any:
    """Take the lock `cells[index]` if it is free, and say whether it was."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        cell = builder.gep(_address(context, builder, cells, arguments[0]), [arguments[1]])
        free, taken = (ir.Constant(ir.IntType(64), value) for value in (0, 1))
        return builder.extract_value(builder.cmpxchg(cell, free, taken, "acquire", "monotonic"), 1)

    return types.boolean(cells, types.int64), generate


@intrinsic
def release(_typing: Any, cells: Any, index: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        cell = builder.gep(_address(context, builder, cells, arguments[0]), [arguments[1]])
        builder.store_atomic(ir.Constant(ir.IntType(64), 0), cell, "release", 8)

    return types.void(cells, types.int64), generate


@intrinsic
def prefetch(_typing: Any, source: Any, index: Any) -> Any:
    """Start to load `source[index]`, of a pointer, into the cache. Harmless for any index."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), ir.IntType(8).as_pointer())
        read, keep, data = (ir.Constant(ir.IntType(32), value) for value in (0, 3, 1))
        shape = ir.FunctionType(ir.VoidType(), [address.type, read.type, keep.type, data.type])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=shape), [address, read, keep, data]
        )

    return types.void(source, types.int64), generate


@intrinsic
def product_at_least(_typing: Any, a: Any, b: Any, c: Any, d: Any) -> Any:
    """Whether a × b ≥ c × d, worked in 128 bits so that comparing two ratios cannot overflow."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        wide = [builder.sext(argument, ir.IntType(128)) for argument in arguments]
        return builder.icmp_signed(">=", builder.mul(wide[0], wide[1]), builder.mul(wide[2], wide[3]))

    return types.boolean(types.int64, types.int64, types.int64, types.int64), generate


@intrinsic
def copy_16_bytes(_typing: Any, target: Any, target_at: Any, source: Any, source_at: Any) -> Any:
    """One vector move between two pointers, each at an index in its own elements."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        vector = ir.VectorType(ir.IntType(8), 16).as_pointer()
        to, origin = (builder.bitcast(builder.gep(arguments[i], [arguments[i + 1]]), vector) for i in (0, 2))
        builder.store(builder.load(origin, align=1), to, align=1)

    return types.void(target, types.int64, source, types.int64), generate


@intrinsic
def count_bits(_typing: Any, word: Any) -> Any:
    return types.int64(types.uint64), lambda _context, builder, _signature, words: builder.ctpop(words[0])


@intrinsic
def lowest_bit(_typing: Any, word: Any) -> Any:
    """The position of the lowest set bit, or 64."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.uint64), generate
