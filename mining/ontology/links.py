"""Links the catalogue's variables to ontology terms, by ICD-10 code or by a site admin's choice."""

from dataclasses import dataclass

from django.db import transaction
from django.db.models import Q

from core.errors import NotFound, UserError
from hospitals.audit import audit
from hospitals.gate import Gate
from mining.models import Term, TermLink
from mining.ontology.terms import search_terms
from patients.catalogue.current import Catalogue, current_catalogue
from patients.models import Variable
from patients.warehouse.outcomes import FIRST_ATTACK

# Heart attacks are outcomes and no variable, but they have their place in the ontology like any disease.
HEART_ATTACK = Variable(
    key=FIRST_ATTACK,
    name="Heart attack",
    synonyms=["Myocardial infarction"],
    kind=Variable.Kind.YES_NO,
    parent_id="disease_types",
    codes={"icd10": ["I21", "I22"]},
)


@dataclass(frozen=True)
class Link:
    variable: Variable
    term: Term | None
    matched_code: str = ""
    is_chosen: bool = False


def links(catalogue: Catalogue) -> list[Link]:
    """One for each yes/no variable, those with a term first."""
    variables = [HEART_ATTACK, *(v for v in catalogue.recordable if v.kind == Variable.Kind.YES_NO)]
    chosen = dict(TermLink.objects.values_list("variable", "term"))
    chosen_terms = Term.objects.in_bulk(chosen.values(), field_name="code")
    categories = {code[:3].casefold() for variable in variables for code in variable.codes.get("icd10", [])}
    coded = list(
        Term.objects.filter(Q(*(("search_text__contains", f"\n{c}") for c in categories), _connector=Q.OR))
    )

    def link(variable: Variable) -> Link:
        code = chosen.get(variable.key)
        # A chosen term that a newer ontology lacks gives way to the match by code.
        if code == "" or code in chosen_terms:
            return Link(variable, chosen_terms.get(code), is_chosen=True)
        return _match(variable, coded)

    return sorted(map(link, variables), key=lambda link: (not link.term, "icd10" not in link.variable.codes))


def _match(variable: Variable, terms: list[Term]) -> Link:
    """The same code is preferred to its "unspecified" subcode, and that to a wider code.

    Among equals the same name wins, then the earlier of the variable's codes, then the more general term.
    Other subcodes are no match: one kind of lipid disorder does not stand for them all.
    """
    names = {name.casefold() for name in [variable.name, *variable.synonyms]}
    matches = []
    for place, ours in enumerate(code.upper() for code in variable.codes.get("icd10", [])):
        wider = (ours[:length] for length in range(len(ours) - 1, 2, -1))
        for distance, code in enumerate([ours, f"{ours}9" if "." in ours else f"{ours}.9", *wider]):
            matches += [
                ((distance, term.name.casefold() not in names, place, term.depth), term, code)
                for term in terms
                if code in term.icd10
            ]
    return Link(variable, *min(matches, key=lambda match: match[0])[1:]) if matches else Link(variable, None)


def link_of(key: str) -> Link:
    for link in links(current_catalogue()):
        if link.variable.key == key:
            return link
    raise NotFound


@transaction.atomic
def choose_term(gate: Gate, key: str, term: str | None) -> Link:
    """`term` is a term's id or whole name, blank for no link, or None to go back to the match by code."""
    gate.require_site_admin()
    link_of(key)
    if term is None:
        TermLink.objects.filter(variable=key).delete()
    else:
        TermLink.objects.update_or_create(
            variable=key, defaults={"term": _code_of(term) if term.strip() else ""}
        )
    link = link_of(key)
    audit(gate, "ontology.linked", variable=key, term=link.term.code if link.term else "none")
    return link


def _code_of(text: str) -> str:
    wanted = " ".join(text.casefold().split())
    found = [
        t.code
        for t in search_terms(Term.objects.all(), text)[:50]
        if wanted in (t.code.casefold(), t.name.casefold())
    ]
    if len(found) != 1:
        raise UserError(f"“{text[:80]}” does not name exactly one term. Search for it, and give its id.")
    return found[0]
