"""Reads a CSV file as rows for latent classes, and describes their fit as a JSON document."""

import math
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mining.algorithms.classes.fitting import Fit
from mining.algorithms.classes.model import BLANK, Rows
from mining.algorithms.tables import Column, Table, read_table

MOST_COLUMNS, MOST_LEVELS, MOST_CELLS = 200, 50, 2_000
_BLANKS = {"", "na", "n/a", "nan", "null", "?"}
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d{1,2})?")
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


@dataclass(frozen=True)
class ClassFile:
    rows: Rows
    levels: dict[str, list[str]]  # By heading.
    numbers: list[str]

    def document(self, fit: Fit, tried: list[Fit]) -> dict[str, Any]:
        chances = iter(fit.model.chances[..., 0].round(6).tolist())
        means = fit.model.means[..., 0] * self.rows.scales[:, None] + self.rows.centres[:, None]
        deviations = np.sqrt(fit.model.variances[..., 0]) * self.rows.scales[:, None]
        return {
            "classes": fit.classes,
            "log_likelihood": fit.log_likelihood,
            "bic": fit.bic,
            "shares": fit.shares.tolist(),
            "rows": len(self.rows),
            "categories": {
                name: {level: next(chances) for level in each} for name, each in self.levels.items()
            },
            "numbers": {
                name: {"mean": mean.tolist(), "sd": deviation.tolist()}
                for name, mean, deviation in zip(self.numbers, means, deviations, strict=True)
            },
            "tried": [
                {"classes": f.classes, "log_likelihood": f.log_likelihood, "bic": f.bic} for f in tried
            ],
        }


def read_class_file(path: Path, numbers: Collection[str] = (), ignored: Collection[str] = ()) -> ClassFile:
    """Every column is a category, but for the `numbers` and the `ignored`. Letter case does not count."""
    numbers, ignored = list(map(_plain, numbers)), list(map(_plain, ignored))
    table = read_table(path, [*numbers, *ignored], _plain)
    names = [name for name in table.columns if name not in ignored]
    if not 2 <= len(names) <= MOST_COLUMNS:
        raise table.bad_header(f"classes take from 2 to {MOST_COLUMNS} columns, and this has {len(names)}.")
    numbers = [name for name in names if name in numbers]
    categories = {name: _category(table, name) for name in names if name not in numbers}
    levels = {name: column.values for name, column in categories.items()}
    if sum(map(len, levels.values())) > MOST_CELLS:
        raise table.bad_header(f"the columns have over {MOST_CELLS:,} categories in all. Leave some out.")
    codes = np.array([column.codes for column in categories.values()], np.int16)
    values = np.array([_numbers(table, name) for name in numbers])
    codes, values = (each.reshape(len(each), table.row_count).T for each in (codes, values))
    has_value = (codes != BLANK).any(axis=1) | ~np.isnan(values).all(axis=1)
    rows = Rows.of(codes[has_value], list(map(len, levels.values())), values[has_value])
    return ClassFile(rows, levels, numbers)


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def _texts(table: Table, name: str) -> list[str]:
    """Of each of the column's values: "" for a blank, or for one that no row holds, such as the heading."""
    column = table.columns[name]
    held = np.bincount(column.codes, minlength=len(column.values))
    texts = zip(map(_plain, column.values), held, strict=True)
    return [text if count and text not in _BLANKS else "" for text, count in texts]


def _require_two(table: Table, name: str, values: int) -> None:
    if values < 2:
        what = "the same in every row" if values else "empty"
        raise table.bad_header(f"{name!r} is {what}, so it tells no class apart. Add --ignore {name!r}.")


def _category(table: Table, name: str) -> Column:
    texts = [re.sub(r"^(-?\d+)[.,]0+$", r"\1", text) for text in _texts(table, name)]
    levels = sorted(set(texts) - {""})
    _require_two(table, name, len(levels))
    if len(levels) > MOST_LEVELS:
        raise table.bad_header(
            f"{name!r} has {len(levels):,} different values, and a category may have {MOST_LEVELS}. "
            f"Add --number {name!r} for a measurement, or --ignore {name!r}."
        )
    codes = np.array([levels.index(text) if text else BLANK for text in texts], np.int16)
    column = Column(codes[table.columns[name].codes], levels)
    if "total" in levels and len(totals := np.flatnonzero(column.codes == levels.index("total"))) == 1:
        raise table.bad_row(totals[0], "this is a total, and not a case. Remove it.")
    return column


def _numbers(table: Table, name: str) -> np.ndarray:
    column, texts = table.columns[name], _texts(table, name)
    if len(bad := column.where([bool(text) and not _NUMBER.fullmatch(text) for text in texts])):
        raise table.bad_row(bad[0], f"{column.values[column.codes[bad[0]]]!r} in {name!r} is not a number.")
    if (with_comma := [text for text in texts if "," in text]) and all(map(_THOUSANDS.fullmatch, with_comma)):
        raise table.bad_header(f"the comma of {with_comma[0]} in {name!r} could mark decimals or thousands.")
    values = np.array([float(text.replace(",", ".")) if text else math.nan for text in texts])
    _require_two(table, name, len(np.unique(values[~np.isnan(values)])))
    return values[column.codes]
