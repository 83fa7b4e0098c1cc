"""Normalises names, answers and units for comparison, and formats units for display."""

import re
import unicodedata
from collections.abc import Mapping
from functools import lru_cache

_SHOWN = {
    "mm[Hg]": "mmHg",
    "kg/m2": "kg/m²",
    "mL/min/{1.73_m2}": "mL/min/1.73 m²",
    "10*3/uL": "10³/µL",
    "umol/L": "µmol/L",
    "ug/L": "µg/L",
    "{INR}": "",
    "{count}": "",
    "/d": "",
}
_SAME_UNIT = {
    "10*3/mm3": "10*3/ul",
    "/nl": "10*9/l",
    "1/nl": "10*9/l",
    "1/min": "/min",
    "mg%": "mg/dl",
    "mcg/l": "ug/l",
    "mcmol/l": "umol/l",
}


@lru_cache(maxsize=4096)
def fold_name(name: str) -> str:
    """Letters, digits and "+" alone, so that "Total_Cholesterol" meets "total cholesterol"."""
    return re.sub(r"[^\w+]|_", "", name.casefold())


@lru_cache(maxsize=4096)
def fold_level(answer: str) -> str:
    """As `fold_name`, but a limit or a doubt stays: ">1" is not "1", and "?STEMI" is not "STEMI"."""
    plain = answer.casefold().replace("≤", "<=").replace("≥", ">=")
    return "".join(re.findall(r"[<>]=?|[?+]|[^\W_]", plain))


def level_named(typed: str, levels: Mapping[str, str]) -> str | None:
    """The code of the one level with that code or label. Case counts only to tell "QR" from "Qr"."""
    if typed in levels:
        return typed
    folded = fold_level(typed)
    codes = [code for code, label in levels.items() if label == typed] or [
        code for code, label in levels.items() if folded in (fold_level(code), fold_level(label))
    ]
    return codes[0] if len(codes) == 1 else None


@lru_cache(maxsize=4096)
def fold_unit(unit: str) -> str:
    """One spelling for "10*9/L", "x10^9/L" and "10⁹/l". A note such as that of "%{HbA1c}" is dropped."""
    plain = unicodedata.normalize("NFKC", re.sub("(?<=10)(?=[³⁶⁹])", "*", unit)).casefold()
    plain = "".join(plain.replace("μ", "u").split())
    plain = re.sub(r"^[x×*]?10[*^e]", "10*", plain).replace("m^2", "m2").replace("mm^3", "mm3")
    plain = re.sub(r"[{(]?1[.,]73_?m2[})]?$", "1.73m2", plain)
    plain = re.sub(r"\{[^{}]*\}", "", plain) or plain
    return _SAME_UNIT.get(plain, plain)


def unit_label(unit: str) -> str:
    return _SHOWN.get(unit, unit)
