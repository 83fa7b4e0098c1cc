"""What compiled code is made from, what is made of it, and the fingerprint that ties the two."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from types import BuiltinFunctionType, CodeType, EllipsisType, FunctionType, ModuleType
from typing import Any, NamedTuple

import llvmlite
import numpy as np
from llvmlite import binding

# The result of an operation that gives the address of its one array.
POINTER = "pointer"
# Their versions stand for their code.
_LIBRARIES = {"numpy", "numba", "llvmlite", *sys.stdlib_module_names}
_TYPE_MODULES = "numba.core.types.", "llvmlite.ir."
_TOLD_BY_REPR = EllipsisType | int | float | str | bytes | BuiltinFunctionType | np.ufunc | np.dtype | None


@dataclass(frozen=True, eq=False)
class Step:
    """A Python function for Numba to compile, with these options."""

    function: Callable[..., Any]
    options: dict[str, Any]


@dataclass(frozen=True, eq=False)
class Operation:
    """A function that emits LLVM."""

    build: Callable[..., Any]
    result: Any
    parameters: tuple[Any, ...]


class MachineCode(NamedTuple):
    """A kernel, compiled for one set of argument types."""

    objects: tuple[bytes, ...]
    entry: str  # Takes room for the results, then each array and number among the arguments.
    results: str  # As `struct` would unpack them.
    returns_tuple: bool


def fingerprint(*values: object) -> str:
    """Changes with the values' code, with every function and constant that it names, and with the tools.

    It reads what is loaded and not the files, which an upgrade may have replaced under a running process.
    """
    return hashlib.sha256("\n".join([_tools(), *_describe(values, {})]).encode()).hexdigest()


@cache
def _tools() -> str:
    numba = find_spec("numba")
    assert numba and numba.origin
    files = [Path(numba.origin).with_name("_version.py"), *sorted(Path(__file__).parent.glob("*.py"))]
    processor = binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features()
    options = [each for each in os.environ.items() if each[0].startswith("NUMBA_") and "CACHE" not in each[0]]
    versions = sys.version, np.__version__, llvmlite.__version__
    sources = hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()
    return repr([sources, processor, sorted(options), versions])


def _describe(value: Any, seen: dict[Any, int]) -> Iterator[str]:
    if isinstance(value, Step | Operation):
        yield from _describe(vars(value), seen)
    elif isinstance(value, FunctionType | type) and _is_library(value.__module__):
        yield f"{value.__module__}.{value.__qualname__}"
    elif isinstance(value, FunctionType):
        yield from [f"function {seen[value]}"] if value in seen else _describe_function(value, seen)
    elif isinstance(value, type) and issubclass(value, tuple):
        yield f"{value.__qualname__}{getattr(value, '_fields', value)}"
        yield from _describe(getattr(value, "_field_defaults", None), seen)
    elif isinstance(value, CodeType):
        shape = value.co_argcount, value.co_flags, value.co_names, value.co_varnames, value.co_freevars
        yield f"{value.co_code.hex()} {value.co_exceptiontable.hex()} {shape}"
        yield from _describe(value.co_consts, seen)
    elif isinstance(value, tuple | list | dict | frozenset):
        yield f"{len(value)} in"
        yield from _describe(type(value), seen)
        parts = value.items() if isinstance(value, dict) else value
        for part in sorted(parts, key=repr) if isinstance(value, frozenset) else parts:
            yield from _describe(part, seen)
    elif isinstance(value, np.ndarray | np.generic):
        yield f"{type(value)} {value.dtype!r} {value.shape} {value.strides} {value.tobytes().hex()}"
    elif isinstance(value, ModuleType):
        yield f"module {value.__name__}"
    elif hasattr(value, "__wrapped__"):
        yield from _describe(value.__wrapped__, seen)
    elif isinstance(value, _TOLD_BY_REPR) or type(value).__module__.startswith(_TYPE_MODULES):
        yield repr(value)
    else:  # It may hide anything, so its kernel is never found again.
        yield os.urandom(16).hex()


def _describe_function(function: FunctionType, seen: dict[Any, int]) -> Iterator[str]:
    seen[function] = len(seen)
    names = list(dict.fromkeys(_names_in(function.__code__)))
    named = [function.__globals__.get(name) for name in names]
    named += [cell.cell_contents for cell in function.__closure__ or ()]
    modules = set()
    for value in named:  # It grows by what is reached as `module.name`.
        if isinstance(value, ModuleType) and not _is_library(value.__name__) and value not in modules:
            modules.add(value)
            named += [vars(value).get(name) for name in names]
    yield from _describe([function.__code__, function.__defaults__, function.__kwdefaults__, *named], seen)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _is_library(module: str) -> bool:
    return module.partition(".")[0] in _LIBRARIES
