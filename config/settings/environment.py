"""What the other settings read: the environment and the data folder."""

import os
from collections.abc import Collection
from urllib.parse import urlsplit

import environ

from config.data_folder import DEMO_MARK, data_folder
from core.errors import UserError

env = environ.Env()
HOME = data_folder()
DEMO = (HOME / DEMO_MARK).exists()


def whole_number(name: str, default: int, least: int = 1) -> int:
    typed = os.environ.get(name, "").strip() or str(default)
    if not (typed.isdecimal() and least <= int(typed) <= 10**7):
        raise UserError(f'{name} is "{typed}". It has to be a whole number, {least} or more.')
    return int(typed)


def service_url(name: str, schemes: Collection[str], example: str) -> str:
    """Empty if it is not set. A refusal does not repeat it, since it may hold a password."""
    url = os.environ.get(name, "").strip()
    try:
        is_readable = not url or (urlsplit(url).scheme in schemes and urlsplit(url).port != 0)
    except ValueError:
        is_readable = False
    if not is_readable:
        raise UserError(f"{name} has to look like {example}. In a password, write # as %23 and / as %2F.")
    return url
