"""Turns what `compiled` declares into machine code, stores it, and runs it.

Numba takes most of a second to load, so only a process that has to compile loads it.

`source`    the declarations, and a fingerprint of all that a kernel is made from
`compiler`  Numba, which makes object files of them
`kernels`   stores the object files, links them with llvmlite, and calls them
"""

from collections.abc import Callable

# Each is called just before a kernel is compiled, on any thread, so that a command can explain the wait.
COMPILING_WATCHERS: list[Callable[[], object]] = []
