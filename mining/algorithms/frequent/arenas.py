"""Stacks that grow on demand, for kernels that may not allocate.

A search's workspace is a named tuple of arrays. Its first fields are the arenas, and `wanted` has a
cell for each. A kernel that lacks room notes how much it wants, pauses, and later takes the step again.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from mining.algorithms.compiled import inlined
from mining.algorithms.runner import Buffer, Resume, Tasks, with_room


@inlined
def has_room(arena: np.ndarray, length: int, wanted: np.ndarray, number: int) -> bool:
    if length > len(arena):
        wanted[number] = length
    return length <= len(arena)


def growing(resume_kernel: Callable[..., bool], data: Any, workspace: Any) -> Resume:
    def resume(tasks: Tasks, buffer: Buffer) -> bool:
        nonlocal workspace
        for name, arena, length in zip(workspace._fields, workspace, workspace.wanted.tolist(), strict=False):
            if length > len(arena):
                workspace = workspace._replace(**{name: with_room(arena, length)})
        return resume_kernel(data, workspace, tasks, buffer)

    return resume
