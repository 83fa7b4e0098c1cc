"""Runs a resumable search on a pool of threads.

A search is cut into numbered tasks, as a rule one for each first item, the heaviest first. Every
thread has its own state and `Buffer`, and runs a kernel of this shape until it returns true:

    @kernel
    def resume(data, state, tasks, buffer):
        while not must_pause(tasks, buffer):
            if the stack in `state` is empty:
                task = claim(tasks)
                if task == NO_TASK:
                    return True
            ... one step, which calls `emit` or `commit` at most once ...
        return False

Each time it returns, the buffer is drained into the sink. A kernel cannot raise or allocate: it gives up
with `fail`, and asks for more memory with `has_room` (see `growing`).
"""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from threading import Lock
from typing import Any, NamedTuple, TypeVar

import numpy as np

from core.errors import UserError
from mining.algorithms.compiled import Array, atomic_add, atomic_read, inlined
from mining.algorithms.control import LIMIT_IN_MEMORY, MEGABYTES_IN_MEMORY, Control, TooManyPatterns
from mining.algorithms.patterns import Patterns, Sink

NO_TASK = -1
POLL_SECONDS = 0.1
MOST_PARTS = 1024
BUFFER_PATTERNS = 1 << 14
BUFFER_TOKENS = 1 << 17
# About half a gigabyte, as text or in memory. Before a sink takes more, all the patterns are counted.
TOKENS_BEFORE_COUNTING = 160_000_000
NO_LIMIT = 2**63 - 1
# Cells of `Tasks.signals`, a cache line apart: the first is written often, and the others read often.
CLAIMED, STOPPED, FAULT = 0, 16, 17
# Cells of `Buffer.state`.
FILLED, TOKEN_ROOM = 0, 1


class Tasks(NamedTuple):
    numbers: np.ndarray
    signals: np.ndarray


class Buffer(NamedTuple):
    tokens: np.ndarray
    offsets: np.ndarray
    measures: np.ndarray
    state: np.ndarray


Resume = Callable[[Tasks, Buffer], bool]
Part = TypeVar("Part")


@inlined
def claim(tasks: Tasks) -> int:
    """A task that no thread has had yet, or NO_TASK."""
    position = atomic_add(tasks.signals, CLAIMED, 1)
    return tasks.numbers[position] if position < len(tasks.numbers) else NO_TASK


@inlined
def is_stopped(tasks: Tasks) -> bool:
    """Once true, the result is thrown away, so a kernel may return without saving its place."""
    return atomic_read(tasks.signals, STOPPED) != 0


@inlined
def fail(tasks: Tasks, fault: int) -> bool:
    """`return fail(tasks, fault)` ends the search with the message `faults[fault]` of `run`."""
    tasks.signals[FAULT] = fault + 1
    return True


@inlined
def next_token(buffer: Buffer) -> int:
    """Where in `buffer.tokens` the next pattern starts."""
    return buffer.offsets[buffer.state[FILLED]]


@inlined
def is_full(buffer: Buffer) -> bool:
    """While false, there is room for one more pattern of the longest kind."""
    return buffer.state[FILLED] == len(buffer.measures) or next_token(buffer) > buffer.state[TOKEN_ROOM]


@inlined
def must_pause(tasks: Tasks, buffer: Buffer) -> bool:
    return is_full(buffer) or is_stopped(tasks)


@inlined
def commit(buffer: Buffer, length: int, first_measure: int) -> int:
    """Accept the tokens written from `next_token` on. Returns the pattern's row in `buffer.measures`."""
    row = buffer.state[FILLED]
    buffer.offsets[row + 1] = buffer.offsets[row] + length
    buffer.measures[row, 0] = first_measure
    buffer.state[FILLED] = row + 1
    return row


@inlined
def emit(buffer: Buffer, tokens: Array, length: int, first_measure: int) -> int:
    """Copy `tokens[:length]` in, and `commit` them."""
    start = next_token(buffer)
    for position in range(length):
        buffer.tokens[np.uint64(start + position)] = tokens[position]
    return commit(buffer, length, first_measure)


def run(
    new_search: Callable[[], Resume],
    task_count: int,
    sink: Sink,
    control: Control,
    *,
    longest: int,
    measures: int = 1,
    costs: np.ndarray | None = None,
    faults: Sequence[str] = (),
) -> int:
    """Do the tasks of the control's shard, and return how many patterns went to the sink.

    `new_search` is called once on each thread, to make that thread's state. No pattern may have more
    than `longest` tokens. `costs`, a guess at the work in each task, makes progress more even.

    A large search pauses while it is run again without a sink, so that one which would pass the control's
    limit is refused before it fills a disk. A search whose threads share a state must have NO_LIMIT.
    """
    control.check(0.0)
    tasks = Tasks(_share(task_count, *control.shard), np.zeros(2 * STOPPED, np.int64))
    work_before = np.cumsum(
        np.r_[0.0, np.ones(len(tasks.numbers)) if costs is None else costs[tasks.numbers]]
    )
    found, tokens, share_done, counting = 0, 0, 0.0, Lock()
    is_uncounted = control.limit < NO_LIMIT and sink is not _discard

    def search() -> None:
        nonlocal found, tokens
        resume, buffer, finished = new_search(), _new_buffer(longest, measures), False
        while not finished and not tasks.signals[STOPPED]:
            finished = resume(tasks, buffer)
            if fault := tasks.signals[FAULT]:
                raise UserError(faults[fault - 1])
            batch = _drain(buffer)
            with counting:
                found, tokens = found + len(batch), tokens + len(batch.tokens)
                if found > control.limit:
                    raise TooManyPatterns(control.limit)
                megabytes = (4 * tokens + 8 * (1 + measures) * found) >> 20
                if control.limit <= LIMIT_IN_MEMORY and megabytes >= MEGABYTES_IN_MEMORY:
                    raise TooManyPatterns(MEGABYTES_IN_MEMORY, "MB of patterns")
            if len(batch):
                sink(batch)

    with ThreadPoolExecutor(control.threads, "miner") as pool:
        try:
            running = {pool.submit(search) for _ in range(min(control.threads, len(tasks.numbers)))}
            while running:
                ended, running = wait(running, POLL_SECONDS, FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
                if running and is_uncounted and tokens > TOKENS_BEFORE_COUNTING:
                    is_uncounted, paused = False, control.stage(share_done, share_done)
                    with counting:
                        run(
                            new_search,
                            task_count,
                            _discard,
                            paused,
                            longest=longest,
                            measures=measures,
                            faults=faults,
                        )
                tasks_done = np.clip(tasks.signals[CLAIMED] - control.threads, 0, len(tasks.numbers))
                share_done = float(work_before[tasks_done] / (work_before[-1] or 1))
                control.check(share_done if running else None)
        finally:
            tasks.signals[STOPPED] = 1
    control.check(1.0)
    return found


def _discard(batch: Patterns) -> None:
    """The sink of a search that only counts."""


def in_parts(work: Callable[[int, int], Part], count: int, parts: int, control: Control) -> list[Part]:
    """`work(first, last)` for about so many equal spans of `range(count)`, on all threads, in order."""
    control.check()
    parts = min(parts, count, MOST_PARTS)
    if parts <= 1:
        return [work(0, count)]
    edges = [count * part // parts for part in range(parts + 1)]
    results = []
    pool = ThreadPoolExecutor(control.threads, "miner")
    try:
        for result in pool.map(work, edges, edges[1:]):
            control.check()
            results.append(result)
    finally:
        pool.shutdown(cancel_futures=True)
    return results


def with_room(array: np.ndarray, needed: int) -> np.ndarray:
    """The array itself if it is long enough, or else a copy with room to spare."""
    if needed <= len(array):
        return array
    longer = np.empty(2 * needed, array.dtype)
    longer[: len(array)] = array
    return longer


def _share(task_count: int, number: int, total: int) -> np.ndarray:
    """Deals the tasks there and back (0 1 2 2 1 0 ...), so that no shard always gets the heavier one."""
    lap, place = np.divmod(np.arange(task_count), total)
    return np.flatnonzero(np.where(lap % 2, total - 1 - place, place) == number)


def _new_buffer(longest: int, measures: int) -> Buffer:
    state = np.zeros(16, np.int64)
    state[TOKEN_ROOM] = BUFFER_TOKENS
    return Buffer(
        # The slack lets a kernel copy tokens 16 bytes at a time.
        np.empty(BUFFER_TOKENS + longest + 16, np.int32),
        np.zeros(BUFFER_PATTERNS + 1, np.int64),
        np.zeros((BUFFER_PATTERNS, measures), np.int64),
        state,
    )


def _drain(buffer: Buffer) -> Patterns:
    filled, buffer.state[FILLED] = buffer.state[FILLED], 0
    return Patterns(
        buffer.tokens[: buffer.offsets[filled]], buffer.offsets[: filled + 1], buffer.measures[:filled]
    )


@inlined
def has_room(arena: Array, length: int, wanted: Array, number: int) -> bool:
    """Whether the arena is long enough. If not, the kernel must pause, and later take the step again."""
    if length > len(arena):
        wanted[number] = length
    return length <= len(arena)


def growing(resume_kernel: Callable[..., bool], data: Any, workspace: Any) -> Resume:
    """For a workspace that is a named tuple: first its arenas, then `wanted`, with a length for each."""

    def resume(tasks: Tasks, buffer: Buffer) -> bool:
        nonlocal workspace
        for name, arena, length in zip(workspace._fields, workspace, workspace.wanted.tolist(), strict=False):
            if length > len(arena):
                workspace = workspace._replace(**{name: with_room(arena, length)})
        return resume_kernel(data, workspace, tasks, buffer)

    return resume
