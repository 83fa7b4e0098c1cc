"""Finding terms. Whoever may run analyses may read them."""

from django.db.models import Case, QuerySet, When

from core.lists import MOST_WORDS
from hospitals.gate import Gate, Use
from mining.models import Term


def terms_for(gate: Gate) -> QuerySet[Term]:
    gate.require(Use.ANALYSES)
    return Term.objects.all()


def search_terms(terms: QuerySet[Term], text: str) -> QuerySet[Term]:
    """By name, synonym, id or ICD-10 code. Whole matches come first, then the more general terms."""
    words = text.replace("\0", "").casefold()[:200].split()[:MOST_WORDS]
    for word in words:
        terms = terms.filter(search_text__contains=word)
    is_partial = Case(When(search_text__contains=f"\n{' '.join(words)}\n", then=0), default=1)
    return terms.order_by(is_partial, "depth", "name", "code") if words else terms
