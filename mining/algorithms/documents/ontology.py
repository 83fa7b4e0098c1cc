"""An ontology's terms, and the tree that they become."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from core.errors import UserError
from mining.algorithms.documents.limits import MAX_DEPTH, MAX_TERMS

# OWL's name for the class above all others.
TOP = "Thing"


@dataclass
class Term:
    id: str
    name: str = ""
    definition: str = ""
    synonyms: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    parents: list[str] = field(default_factory=list)
    obsolete: bool = False
    depth: int = 0

    @property
    def tree_parent(self) -> str:
        return self.parents[0] if self.parents else ""

    @property
    def icd10_codes(self) -> list[str]:
        references = (reference.partition(":") for reference in self.references)
        return sorted({code.upper() for system, _, code in references if system.upper().startswith("ICD10")})


@dataclass(frozen=True)
class Ontology:
    """The terms in use, each after its parents. A term's first parent is its parent in the tree."""

    title: str
    version: str
    terms: dict[str, Term]
    obsolete: int

    def outline(self) -> Iterator[tuple[int, str]]:
        """The (depth, name) of each term in pre-order, under one top node, with siblings by name."""
        children = defaultdict(list)
        for term in sorted(self.terms.values(), key=lambda term: (term.name, term.id), reverse=True):
            children[term.tree_parent].append(term)
        yield 0, TOP
        waiting = [(1, term) for term in children[""]]
        while waiting:
            depth, term = waiting.pop()
            yield depth, term.name
            waiting.extend((depth + 1, child) for child in children[term.id])


def build_ontology(declared: Iterable[Term], *, title: str, version: str, name: str) -> Ontology:
    """Leave out obsolete terms and parents that the file does not declare, and choose each tree parent.

    Of several parents a term keeps the one furthest from the top, which is the most specific, and of
    those the first by id. So it stands in the tree once, and is never counted twice.
    """
    declared = list(declared)
    terms = {term.id: term for term in declared if not term.obsolete}
    if not terms:
        raise UserError(f"{name} holds no terms. Give an ontology in OBO, or in OWL saved as RDF/XML.")
    if len(terms) > MAX_TERMS:
        raise UserError(f"{name} has more than {MAX_TERMS:,} terms. Use a subset of it.")
    parents = {
        term.id: sorted({parent for parent in term.parents if parent in terms}) for term in terms.values()
    }
    try:
        top_down = list(TopologicalSorter(parents).static_order())
    except CycleError as error:
        cycle = " is a ".join(reversed(error.args[1]))
        raise UserError(f"{name} has a cycle: {cycle}. Remove one of these links.") from None
    for term in map(terms.__getitem__, top_down):
        term.name = term.name or term.id
        term.parents = sorted(parents[term.id], key=lambda parent: -terms[parent].depth)
        term.depth = terms[term.tree_parent].depth + 1 if term.parents else 1
        if term.depth > MAX_DEPTH:
            raise UserError(
                f"{name}: {term.id} lies more than {MAX_DEPTH:,} levels deep. Flatten the ontology."
            )
    return Ontology(title or name, version, {key: terms[key] for key in top_down}, len(declared) - len(terms))
