"""The arguments and options that the miners share."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Any

import click

from config.commands.base import terminal_bar
from config.commands.mine.guard import LESS_MEMORY, Guard
from core.errors import UserError
from mining.algorithms.control import LIMIT_IN_FILE, MOST_THREADS, Control, Shard, available_cores
from mining.algorithms.thresholds import Support, exact, share

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
# The settings of an option that names an item, and may be repeated.
ITEMS: dict[str, Any] = {"type": click.IntRange(0, 2**31 - 1), "multiple": True, "metavar": "ITEM"}


class Parsed(click.ParamType):
    """A value read by a function that refuses with a `UserError`."""

    def __init__(self, name: str, parse: Callable[[str], Any]) -> None:
        self.name, self._parse = name, parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._parse(value) if isinstance(value, str) else value
        except UserError as error:
            self.fail(str(error), param, ctx)


def _positive(text: str) -> int:
    if not (text.isdecimal() and len(text) < 20 and 1 <= int(text) < 2**63):
        raise UserError(f"{text!r} is not a whole number from 1 up that fits in 64 bits.")
    return int(text)


def _shard(text: str) -> Shard:
    number, _, total = text.partition("/")
    if not (number.isdecimal() and total.isdecimal() and len(text) < 14 and 1 <= int(number) <= int(total)):
        raise UserError(f"{text!r} is not a shard. Write 2/3 for the second of three.")
    return Shard(int(number) - 1, int(total))


POSITIVE = Parsed("integer", _positive)
RATIO = Parsed("number", exact)
PROPORTION = Parsed("proportion", share)
SUPPORT = Parsed("support", Support.parse)

min_support = click.option(
    "--min-support",
    type=SUPPORT,
    required=True,
    metavar="N|P%",
    help="The least support: a count, or a percentage.",
)
max_size = click.option(
    "--max-size", type=POSITIVE, metavar="M", help="The largest pattern. No limit by default."
)
threads = click.option(
    "--threads",
    type=click.IntRange(1, MOST_THREADS),
    default=available_cores,
    metavar="N",
    help="Every core by default.",
)


def output(help_text: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    file = click.Path(dir_okay=False, readable=False, writable=True, path_type=Path)
    return click.option("-o", "--output", type=file, required=True, help=help_text)


def refuse_to_overwrite(output: Path, inputs: object) -> None:
    """`inputs` is a path, or lists and dicts that hold some."""
    if output.is_file() and any(map(output.samefile, _paths_in(inputs))):
        raise click.BadParameter("that is an input file. Name another.", param_hint="'-o' / '--output'")


def miner(command: Callable[..., int]) -> Callable[..., None]:
    """Give a command FILE and the options of every miner. Put it directly above the function.

    The function takes `file`, `output` and `control`, and returns how many patterns it wrote.
    """

    @click.argument("file", type=INPUT_FILE)
    @output("Where to write the patterns.")
    @threads
    @click.option(
        "--max-patterns",
        type=POSITIVE,
        default=LIMIT_IN_FILE,
        show_default=True,
        metavar="N",
        help="Stop, and write nothing, on finding more than this.",
    )
    @click.option(
        "--max-memory",
        type=POSITIVE,
        metavar="MB",
        help="Stop, and write nothing, on holding more than this. By default, before the machine runs out.",
    )
    @click.option(
        "--shard",
        type=Parsed("shard", _shard),
        default="1/1",
        metavar="I/N",
        help="Do only part I of a search split in N.",
    )
    @wraps(command)
    def run(file: Path, output: Path, threads: int, max_patterns: int, shard: Shard, **options: Any) -> None:
        guard = Guard(output, options.pop("max_memory"))
        refuse_to_overwrite(output, [file, options])
        with _tidy_termination(), terminal_bar("Mining") as progress:
            control = Control(threads, max_patterns, progress, guard.check, shard)
            try:
                written = command(file=file, output=output, control=control, **options)
            except MemoryError:
                raise UserError(f"The search ran out of memory. {LESS_MEMORY}") from None
        click.echo(f"Wrote {written:,} pattern{'' if written == 1 else 's'} to {output}.", err=True)

    return run


def _paths_in(value: object) -> Iterator[Path]:
    if isinstance(value, Path):
        yield value
    elif isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _paths_in(each)


@contextmanager
def _tidy_termination() -> Iterator[None]:
    """Treat SIGTERM as Ctrl-C, so that the unfinished output, which may be gigabytes, is removed."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)
