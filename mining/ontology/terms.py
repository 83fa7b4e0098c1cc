"""Searches the ontology's terms, and replaces them all with those of a file."""

from collections import Counter
from typing import Any

from django.core.files import File
from django.db import transaction
from django.db.models import Case, QuerySet, When
from django.urls import reverse

from core.errors import UserError
from core.lists import MOST_WORDS
from hospitals.audit import audit
from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.models import Ontology, Term, Upload

LONGEST_CODE = 500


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


def load_ontology(gate: Gate, file: File, *, here: bool = False) -> Job:
    gate.require_site_admin()
    start = replace_ontology.run_here if here else replace_ontology.submit
    return start("Loading the disease ontology", owner=gate.user, upload=Upload.objects.receive(file))


@job_kind()
def replace_ontology(run: Run, upload: str) -> dict[str, Any]:
    from mining.algorithms.documents.formats import read_ontology

    gate = Gate.of_job(run.job)
    gate.require_site_admin()
    run.progress(0.1, "Reading the file")
    name, content = Upload.objects.named_content(upload)
    ontology = read_ontology(content, name)
    if len(longest := max(ontology.terms, key=len)) > LONGEST_CODE:
        raise UserError(f"{name}: the id {longest[:60]}… is longer than {LONGEST_CODE} characters.")

    descendants: Counter[str] = Counter()
    for term in reversed(ontology.terms.values()):
        descendants[term.tree_parent] += 1 + descendants[term.id]
    rows = [
        Term(
            code=term.id,
            name=term.name,
            definition=term.definition,
            synonyms=term.synonyms,
            icd10=term.icd10_codes,
            parent=term.tree_parent,
            other_parents=term.parents[1:],
            depth=term.depth,
            descendants=descendants[term.id],
            search_text="\n".join(["", term.name, term.id, *term.synonyms, *term.icd10_codes, ""]).casefold(),
        )
        for term in ontology.terms.values()
    ]
    run.progress(0.6, "Storing the terms")
    with transaction.atomic():
        run.hold()
        Ontology.objects.all().delete()
        Term.objects.all().delete()
        Term.objects.bulk_create(rows, batch_size=1000)
        Ontology.objects.create(
            title=ontology.title,
            version=ontology.version,
            file_name=name,
            term_count=len(rows),
            obsolete_count=ontology.obsolete,
            several_parents_count=sum(bool(row.other_parents) for row in rows),
        )
        Upload.objects.filter(pk=upload).delete()
        audit(gate, "ontology.loaded", terms=len(rows))
    return {"url": reverse("ontology"), "terms": len(rows)}
