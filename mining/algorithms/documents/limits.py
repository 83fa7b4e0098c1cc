"""How large a document, an ontology or a tree may be."""

from core.errors import UserError

MAX_MEGABYTES = 200
MAX_ELEMENTS = 3_000_000
MAX_TERMS = 500_000
MAX_DEPTH = 1000


def check_size(size: int, name: str) -> None:
    if size > MAX_MEGABYTES * 2**20:
        raise UserError(f"{name} is larger than {MAX_MEGABYTES} MB. Split it, or use a subset of it.")
