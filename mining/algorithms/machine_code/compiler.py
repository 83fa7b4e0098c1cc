"""Compiles a kernel with Numba, into object files that run without it."""

import ctypes
import operator
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

import numba
from llvmlite import ir
from numba import extending
from numba.core import cgutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.typing.templates import AbstractTemplate

from mining.algorithms.machine_code.source import POINTER, MachineCode, Operation, Step

# Untyped, because Numba's stubs lack these low-level parts.
types: Any = numba.types
njit: Any = numba.njit

_OPTIONS = {"error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
_BYTE, _WORD, _DOUBLE = ir.IntType(8), ir.IntType(64), ir.DoubleType()
# The start of PyArrayObject, in NumPy's C interface: header, data, number of dimensions, shape and strides.
_NUMPY_ARRAY = ir.LiteralStructType(
    [
        ir.ArrayType(_BYTE, object.__basicsize__),
        _BYTE.as_pointer(),
        ir.IntType(32),
        cgutils.intp_t.as_pointer(),
        cgutils.intp_t.as_pointer(),
    ]
)


def compile_kernel(kernel: Step, arguments: tuple[Any, ...]) -> MachineCode:
    kinds = tuple(map(numba.typeof, arguments))
    with global_compiler_lock:
        _dispatcher(kernel).compile(kinds)
        compiled = _dispatcher(kernel).overloads[kinds]
        _require_self_contained(kernel, compiled.library)
        context = compiled.target_context
        library = context.codegen().create_library(f"enter{compiled.fndesc.mangled_name}")
        library.enable_object_caching()
        with context.push_code_library(library):
            return _with_entry(compiled, library)


def _require_self_contained(kernel: Step, library: Any) -> None:
    called = re.findall(r'^declare [^@]*@"?([\w.]+)', library.get_llvm_str(), re.MULTILINE)
    missing = [
        name for name in called if not name.startswith("llvm.") and not hasattr(ctypes.pythonapi, name)
    ]
    if missing or library.has_dynamic_globals:
        needs = ", ".join(missing) or "an address in this process, such as that of a large constant array"
        raise TypeError(f"The kernel {kernel.function.__name__} cannot be stored, because it needs {needs}.")


def _with_entry(compiled: Any, library: Any) -> MachineCode:
    """Fills the library with a C function that calls the kernel, and returns zero unless that raised."""
    context, signature = compiled.target_context, compiled.signature
    module = library.create_ir_module(name := library.name)
    parameters = [_BYTE.as_pointer(), *_c_parameters(signature.args)]
    entry = ir.Function(module, ir.FunctionType(_WORD, parameters), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    room = next(given := iter(entry.args))
    status, returned = context.call_conv.call_function(
        builder,
        context.declare_function(module, compiled.fndesc),
        signature.return_type,
        signature.args,
        [_argument(context, builder, kind, given) for kind in signature.args],
    )
    if returns_tuple := isinstance(signature.return_type, types.BaseTuple):
        results = list(zip(signature.return_type, cgutils.unpack_tuple(builder, returned), strict=True))
    else:
        results = [] if signature.return_type == types.none else [(signature.return_type, returned)]
    letters = ""
    for kind, value in results:
        wide, letter = _widened(kind)
        value = context.cast(builder, value, kind, wide)
        cell = builder.gep(room, [_WORD(8 * len(letters))])
        context.pack_value(
            builder, wide, value, builder.bitcast(cell, context.get_data_type(wide).as_pointer())
        )
        letters += letter
    builder.ret(builder.zext(status.is_error, _WORD))
    library.add_ir_module(module)
    library.finalize()
    objects = tuple(each.serialize_using_object_code()[2][0] for each in (compiled.library, library))
    return MachineCode(objects, name, letters.replace("?", "?7x"), returns_tuple)


def _widened(kind: Any) -> tuple[Any, str]:
    """The type in which a number is returned, and its letter for `struct`."""
    if isinstance(kind, types.Boolean):
        return types.boolean, "?"
    if isinstance(kind, types.Integer):
        return (types.int64, "q") if kind.signed else (types.uint64, "Q")
    if isinstance(kind, types.Float):
        return types.float64, "d"
    raise TypeError(f"A kernel returns nothing, a number or a tuple of numbers, not {kind}.")


def _c_parameters(kinds: Any) -> Iterator[Any]:
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from _c_parameters(kind)
        elif isinstance(kind, types.Array):
            yield _NUMPY_ARRAY.as_pointer()
        elif kind != types.none:
            yield _DOUBLE if isinstance(kind, types.Float) else _WORD


def _argument(context: Any, builder: Any, kind: Any, given: Iterator[Any]) -> Any:
    """Numba's value of this type, from the next of the C function's arguments."""
    if isinstance(kind, types.BaseTuple):
        return context.make_tuple(builder, kind, [_argument(context, builder, each, given) for each in kind])
    if kind == types.none:
        return context.get_dummy_value()
    if not isinstance(kind, types.Array):
        wide = types.float64 if isinstance(kind, types.Float) else types.int64
        return context.cast(builder, next(given), wide, kind)
    fields, array = builder.load(next(given)), context.make_array(kind)(context, builder)
    shape, strides = (
        [
            builder.load(builder.gep(builder.extract_value(fields, field), [_WORD(axis)]))
            for axis in range(kind.ndim)
        ]
        for field in (3, 4)
    )
    data = builder.bitcast(builder.extract_value(fields, 1), array.data.type)
    size = context.get_abi_sizeof(context.get_data_type(kind.dtype))
    context.populate_array(array, data=data, shape=shape, strides=strides, itemsize=size, meminfo=None)
    return array._getvalue()


@cache
def _dispatcher(step: Step) -> Any:
    return njit(step.function, **_OPTIONS | step.options)


@extending.typeof_impl.register(Step)
def _type_of_step(step: Step, _context: Any) -> Any:
    return numba.typeof(_dispatcher(step))


@extending.typeof_impl.register(Operation)
def _type_of_operation(operation: Operation, _context: Any) -> Any:
    return _as_function(operation)


@cache
def _as_function(operation: Operation) -> Any:
    class Template(AbstractTemplate):
        key = operation

        def generic(self, given: Any, keywords: Any) -> Any:
            if keywords or len(given) != len(operation.parameters):
                return None
            kinds = [
                _type(wanted) or actual for wanted, actual in zip(operation.parameters, given, strict=True)
            ]
            if operation.result is POINTER:
                return types.CPointer(kinds[0].dtype)(*kinds) if kinds[0].layout == "C" else None
            return _type(operation.result)(*kinds)

    @extending.lower_builtin(operation, types.VarArg(types.Any))
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        values = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return operation.build(builder, *values)

    return types.Function(Template)


def _type(declared: Any) -> Any:
    if isinstance(declared, ir.VectorType):
        return _Vector(declared)
    return getattr(types, declared) if isinstance(declared, str) else declared


class _Vector(types.Type):
    """Integers side by side, on which `+`, `-`, `*`, `&`, `|` and `^` act lane by lane."""

    def __init__(self, vector: ir.VectorType) -> None:
        self.vector = vector
        super().__init__(f"vector_{vector.count}_{vector.element}")


@extending.register_model(_Vector)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, kind.vector)


def _define_operator(symbol: Any, instruction: str) -> None:
    extending.type_callable(symbol)(
        lambda _: lambda one, other: one if isinstance(one, _Vector) and one == other else None
    )
    extending.lower_builtin(symbol, _Vector, _Vector)(
        lambda _context, builder, _signature, both: getattr(builder, instruction)(*both)
    )


for _name in ("add", "sub", "mul", "and_", "or_", "xor"):
    _define_operator(getattr(operator, _name), _name)
    _define_operator(getattr(operator, f"i{_name.rstrip('_')}"), _name)
