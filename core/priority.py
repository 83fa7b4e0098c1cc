"""Lets pages come before long work on a busy processor."""

import os


def give_way() -> None:
    """Lowers the priority of this process and of all that it starts. Each call lowers it further."""
    if os.environ.get("CARDIOMINE_GIVE_WAY") != "0":
        os.nice(10)
