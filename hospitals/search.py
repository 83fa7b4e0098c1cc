import re

from django.db.models import Q, QuerySet

from hospitals.gate import Row

MOST_WORDS = 10


def search(rows: QuerySet[Row], text: str, *fields: str) -> QuerySet[Row]:
    """The rows in which each word occurs in one of the fields. For short tables."""
    for word in text.replace("\0", "").split()[:MOST_WORDS]:
        # A pattern, because SQLite's LIKE knows the case of ASCII letters only.
        matches = [(f"{field}__iregex", re.escape(word[:200])) for field in fields]
        rows = rows.filter(Q(*matches, _connector=Q.OR))
    return rows
