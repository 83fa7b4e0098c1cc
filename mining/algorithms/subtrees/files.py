"""Reads trees from Zaki's format, XML documents and ontologies, and writes subtrees to a file."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory

import numpy as np

from core.errors import UserError
from mining.algorithms.control import LIMIT_IN_MEMORY, Control
from mining.algorithms.documents.formats import format_of, read_outline
from mining.algorithms.documents.limits import MAX_DEPTH
from mining.algorithms.patterns import distinct_items, join_arrays, join_offsets, offsets_of
from mining.algorithms.reading import LARGEST_ITEM, IntegerLines, not_an_item, read_blocks
from mining.algorithms.subtrees.forest import Forest, depths_of
from mining.algorithms.subtrees.matching import Matching
from mining.algorithms.subtrees.miner import mine_subtrees, run_search
from mining.algorithms.subtrees.workspace import DISTANCES
from mining.algorithms.thresholds import Support
from mining.algorithms.writing import Field, TextFormat, text_file

HEADER = 3


def read_forest(
    paths: Sequence[Path],
    file_format: str | None = None,
    split_level: int = 0,
    control: Control | None = None,
) -> Forest:
    """A tree for each line of a file in Zaki's format, and one for each document."""
    formats = [file_format or format_of(path) for path in paths]
    if "zaki" not in formats:
        forest = Forest.of(
            read_outline(path.read_bytes(), str(path), kind)
            for path, kind in zip(paths, formats, strict=True)
        )
    elif set(formats) == {"zaki"}:
        first, *more = (read_zaki(path, control) for path in paths)
        forest = Forest.of(tree for part in (first, *more) for tree in part.outlines()) if more else first
    else:
        raise UserError("Trees in Zaki's format share no labels with documents. Give files of one kind.")
    return forest.split(split_level) if split_level else forest


def forest_of_uploads(files: Sequence[tuple[str, bytes]], file_format: str | None) -> Forest:
    """The same for files in memory, each with its name."""
    with TemporaryDirectory() as folder:
        paths = [
            Path(folder, f"{number}{PurePath(name).suffix[:10]}") for number, (name, _) in enumerate(files)
        ]
        for path, (_, content) in zip(paths, files, strict=True):
            path.write_bytes(content)
        try:
            return read_forest(paths, file_format)
        except UserError as refusal:
            message = str(refusal)
            for path, (name, _) in zip(paths, files, strict=True):
                message = message.replace(str(path), name)
            raise UserError(message) from None


def read_zaki(path: Path, control: Control | None = None) -> Forest:
    """Lines of `id id length tokens`: the labels in pre-order, with -1 for each step back to a parent."""
    blocks = read_blocks(path, _nodes_of, control or Control())
    names, labels = distinct_items(join_arrays((block[0] for block in blocks), np.int32))
    depths = join_arrays((block[1] for block in blocks), np.int32)
    return Forest(labels, depths, join_offsets(block[2] for block in blocks), names.tolist())


def _nodes_of(lines: IntegerLines) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels, the depths, and the offsets of the trees among them."""
    starts, lengths = lines.offsets[:-1], lines.sizes - HEADER
    if (lengths < 0).any():
        raise lines.bad_row(int(np.argmax(lengths < 0)), "a tree is written as: id id length tokens.")
    stated = lines.values[starts + HEADER - 1]
    if (stated != lengths).any():
        row = int(np.argmax(stated != lengths))
        raise lines.bad_row(row, f"the length is given as {stated[row]}, but {lengths[row]} tokens follow.")
    is_token = np.ones(len(lines.values), np.bool_)
    is_token[starts[:, None] + np.arange(HEADER)] = False
    tokens, firsts = lines.values.compress(is_token), offsets_of(lengths)
    is_node = tokens != -1
    depths = depths_of(2 * is_node.view(np.int8) - 1, firsts)
    for faulty, problem in (
        ((tokens < -1) | (tokens > LARGEST_ITEM), ""),
        (depths < 0, "a -1 steps above the root. The root has no -1 of its own."),
        (depths > MAX_DEPTH, f"the tree is more than {MAX_DEPTH:,} levels deep."),
    ):
        if faulty.any():
            first = np.argmax(faulty)
            raise lines.bad_value(np.flatnonzero(is_token)[first], problem or not_an_item(tokens[first]))
    nodes = np.flatnonzero(is_node)
    return tokens[nodes].astype(np.int32), depths[nodes], np.searchsorted(nodes, firsts)


def write_subtrees(
    forest: Forest,
    output: Path,
    min_support: int | str | Support,
    matching: Matching,
    *,
    max_size: int | None = None,
    closed: bool = False,
    test_on: Forest | None = None,
    control: Control,
) -> int:
    """Returns how many were written. They stream to the file, unless `closed` or `test_on` needs them all."""
    words = ["-1", *map(_word, forest.names)]
    fields = [Field(" #SUP: ")] if test_on is None else [Field(" #SUP: "), Field(" #TEST: ")]
    distances = [f":{distance}" for distance in range(DISTANCES)]
    with text_file(output, TextFormat(fields, words, distances)) as sink:
        if not closed and test_on is None:
            return run_search(forest, matching, min_support, max_size, sink, control)
        control = replace(control, limit=min(control.limit, LIMIT_IN_MEMORY))
        found = mine_subtrees(
            forest, min_support, matching, max_size=max_size, closed=closed, control=control
        )
        tested = [] if test_on is None else [found.supports_in(test_on, control)]
        sink(replace(found.patterns, measures=np.column_stack([found.supports, *tested])))
        return len(found)


def _word(name: int | str) -> str:
    return json.dumps(name, ensure_ascii=False) if isinstance(name, str) else str(name)
