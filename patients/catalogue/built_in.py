"""Reads the variables that ship with the product from the files in `data/`."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any


@cache
def built_in_variables() -> dict[str, dict[str, Any]]:
    """The fields of each, by key."""
    files = sorted(Path(__file__).with_name("data").glob("*.toml"))
    return {key: fields for file in files for key, fields in tomllib.loads(file.read_text("utf-8")).items()}


@cache
def ingredients() -> dict[str, dict[str, list[str]]]:
    """The `names` and `atc` codes of the medicines in each class, by the key of its variable."""
    return tomllib.loads(Path(__file__).with_name("ingredients.toml").read_text("utf-8"))
