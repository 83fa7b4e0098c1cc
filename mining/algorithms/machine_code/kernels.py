"""Calls compiled code from Python, and keeps it on disk under its fingerprint.

A file's name says all that its code was made from, so no file is ever out of date, and releases can share
a folder: NUMBA_CACHE_DIR, or else one in the user's cache. Any file may be deleted at any time.
"""

import ctypes
import hashlib
import marshal
import os
import struct
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from llvmlite import binding
from platformdirs import user_cache_path

from mining.algorithms.machine_code import COMPILING_WATCHERS
from mining.algorithms.machine_code.source import MachineCode, Step, fingerprint

_C_ORDER, _FORTRAN_ORDER, _WRITEABLE = 1, 2, 0x400  # NumPy's flags.
_C_TYPES = {int: ctypes.c_int64, bool: ctypes.c_int64, float: ctypes.c_double}
_CHECKSUM_BYTES = 32
_loading = threading.Lock()


class Kernel:
    """A function that is compiled for each set of argument types that it meets. It releases the GIL.

    It takes arrays, numbers, None and tuples of these, by position.
    """

    def __init__(self, step: Step) -> None:
        self.step = step
        self.variants: dict[tuple[Any, ...], Callable[[list[Any]], Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        kinds: list[Any] = []
        values: list[Any] = []
        _flatten(arguments, kinds, values)
        if (variant := self.variants.get(key := tuple(kinds))) is None:
            with _loading:
                if key not in self.variants:
                    self.variants[key] = _link(self._machine_code(key, arguments), values)
            variant = self.variants[key]
        return variant(values)

    def _machine_code(self, kinds: tuple[Any, ...], arguments: tuple[Any, ...]) -> MachineCode:
        folder = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("cardiomine") / "compiled")
        file = folder / f"{self.step.function.__name__}-{fingerprint(self.step, kinds)[:40]}"
        if code := _read(file):
            return code
        for watcher in COMPILING_WATCHERS:
            watcher()
        from mining.algorithms.machine_code.compiler import compile_kernel  # It loads Numba.

        _write(file, code := compile_kernel(self.step, arguments))
        return code


def _flatten(arguments: tuple[Any, ...], kinds: list[Any], values: list[Any]) -> None:
    """`kinds` tells apart all that Numba's types do, and `values` is what the entry takes."""
    for value in arguments:
        if isinstance(value, np.ndarray):
            flags = value.flags.num
            order = flags & _C_ORDER or flags & _FORTRAN_ORDER
            kinds += value.dtype, value.ndim, order | flags & _WRITEABLE
            values.append(value)
            continue
        kinds.append(type(value))
        if isinstance(value, tuple):
            kinds.append(len(value))
            _flatten(value, kinds, values)
        elif isinstance(value, np.integer | np.floating | np.bool_):
            values.append(value.item())
        elif type(value) is int and not -(2**63) <= value < 2**63:
            raise OverflowError("A kernel's integers have 64 bits.")
        elif type(value) in _C_TYPES:
            values.append(value)
        elif value is not None:
            raise TypeError(f"A kernel cannot take a {type(value).__name__}.")


def _link(code: MachineCode, example: list[Any]) -> Callable[[list[Any]], Any]:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    # An engine for each, because two processes may have given one name to different steps.
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(jit=True)
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    for each in code.objects:
        engine.add_object_file(binding.ObjectFileRef.from_data(each))
    engine.finalize_object()
    parameters: list[Any] = [_C_TYPES.get(type(value), ctypes.py_object) for value in example]
    entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_void_p, *parameters)(
        engine.get_function_address(code.entry)
    )
    engine.detach()  # The code stays until the process ends, since a thread may be running it even then.
    layout = struct.Struct(code.results)
    new_room = ctypes.c_int64 * (layout.size // 8)

    def call(values: list[Any]) -> Any:
        if entry(room := new_room(), *values):
            raise RuntimeError("A kernel raised an exception.")
        results = layout.unpack(room)
        return results if code.returns_tuple else results[0] if results else None

    return call


def _read(file: Path) -> MachineCode | None:
    """None if the file is missing, damaged, or was written under another name."""
    with suppress(OSError):
        content = file.read_bytes()
        if content[:_CHECKSUM_BYTES] == _checksum(file, body := content[_CHECKSUM_BYTES:]):
            return MachineCode(*marshal.loads(body))
    return None


def _write(file: Path, code: MachineCode) -> None:
    """Where nothing can be written, each process compiles for itself."""
    body = marshal.dumps(tuple(code))
    with suppress(OSError):
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.write_bytes(_checksum(file, body) + body)


def _checksum(file: Path, body: bytes) -> bytes:
    return hashlib.sha256(file.name.encode() + body).digest()
