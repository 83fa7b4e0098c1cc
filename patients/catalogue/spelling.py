"""Normalises names and units for comparison, and formats units for display."""

import re
import unicodedata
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


@lru_cache(maxsize=4096)
def fold_name(name: str) -> str:
    """Letters, digits and "+" alone, so that "Total_Cholesterol" meets "total cholesterol"."""
    return re.sub(r"[^\w+]|_", "", name.casefold())


@lru_cache(maxsize=4096)
def fold_unit(unit: str) -> str:
    return "".join(unicodedata.normalize("NFKC", unit).casefold().replace("μ", "u").split())


def unit_label(unit: str) -> str:
    return _SHOWN.get(unit, unit)
