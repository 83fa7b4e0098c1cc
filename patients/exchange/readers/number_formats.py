"""Turns the typed cells of workbooks and statistics files into the text that their programs show."""

import re
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import NamedTuple

_TOKEN = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]|general|.', re.IGNORECASE | re.DOTALL)
_HALF_A_SECOND = timedelta(milliseconds=500)


def text_of(cell: object, decimal_mark: str) -> str:
    if isinstance(cell, float):
        # Excel shows 15 digits; any beyond are noise.
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.15g}".replace(".", decimal_mark)
    if isinstance(cell, datetime):
        rounded = cell + _HALF_A_SECOND if cell.microsecond and cell.year < date.max.year else cell
        return rounded.isoformat(" ", "seconds" if rounded.second else "minutes")
    if isinstance(cell, time):
        return text_of(datetime.combine(date(2000, 1, 1), cell), decimal_mark)[11:]
    return "" if cell is None else str(cell)


class NumberFormat(NamedTuple):
    """The parts of a format that add to what a number says. Rounding is left aside, and loses no digit."""

    before: str
    digits: str  # As "000-00", where whole numbers are padded or parted.
    after: str
    is_percent: bool

    def show(self, number: float, decimal_mark: str) -> str:
        text = text_of(float(f"{number * 100:.15g}") if self.is_percent else number, decimal_mark)
        if self.digits and text.isdecimal():
            places = self.digits.count("0")
            padded = text.zfill(places)
            extra, own = padded[:-places], iter(padded[-places:])
            text = extra + "".join(next(own) if mark == "0" else mark for mark in self.digits)
        return f"{self.before}{text}{self.after}".strip()


def _first_section(code: str) -> list[str]:
    tokens = _TOKEN.findall(code[:255])
    return tokens[: tokens.index(";")] if ";" in tokens else tokens


def has_date_and_clock(code: str) -> bool:
    return {"d", "h"} <= {token.lower() for token in _first_section(code)}


@lru_cache(maxsize=1000)
def telling_format(code: str) -> NumberFormat | None:
    """None for a date, and for a format that only rounds or groups digits."""
    tokens = _first_section(code)
    if any(
        token.lower() in ("d", "m", "y", "h", "s", "e", "@") or token[:2] in ("[<", "[>", "[=")
        for token in tokens
    ):
        return None
    places = [place for place, token in enumerate(tokens) if token.lower() in ("0", "#", "?", "general")]
    if not places:
        return None
    before, digits, after = (
        "".join(map(_literal, part))
        for part in (tokens[: places[0]], tokens[places[0] : places[-1] + 1], tokens[places[-1] + 1 :])
    )
    is_padded = re.fullmatch(r"0[0 /-]*0", digits)
    found = NumberFormat(before.strip(" ."), digits if is_padded else "", after.rstrip(" .,"), "%" in tokens)
    return found if any(found) else None


def _literal(token: str) -> str:
    if len(token) == 1 or token[0] not in '"\\_*[':
        return token
    return token[1:-1] if token[0] == '"' else token[1] if token[0] == "\\" else ""
