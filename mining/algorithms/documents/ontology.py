"""Reads an ontology's terms from OBO, or from OWL in RDF/XML, and makes a tree of them.

Imports are never followed, and nothing is inferred.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from xml.etree.ElementTree import Element

from obonet.read import parse_tag_line

from core.errors import UserError
from mining.algorithms.documents.limits import MAX_DEPTH, MAX_TERMS, check_size
from mining.algorithms.documents.xml import local_name

# OWL's name for the class above all others.
TOP = "Thing"
HEADER_TAGS = {"ontology", "data-version"}
TERM_TAGS = {"id", "name", "def", "synonym", "xref", "is_a", "is_obsolete"}
STANZAS = {"[Term]", "[Typedef]", "[Instance]"}
QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')
RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
OWL = "{http://www.w3.org/2002/07/owl#}"
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
OBO_ADDRESS = re.compile(r"https?://purl\.obolibrary\.org/obo/([A-Za-z]+)_(\w+)")
CLASSES = {"http://www.w3.org/2002/07/owl#Class", "http://www.w3.org/2000/01/rdf-schema#Class"}
DEFINITION = {"IAO_0000115", "definition"}
SYNONYM = {"hasExactSynonym", "hasRelatedSynonym", "hasNarrowSynonym", "hasBroadSynonym", "altLabel"}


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


def read_obo(content: bytes, name: str) -> Ontology:
    check_size(len(content), name)
    header: dict[str, str] = {}
    terms: dict[str, Term] = {}
    stanza, term = "", None
    for number, raw in enumerate(content.splitlines(), start=1):
        where = f"{name}, line {number}"
        try:
            line = " ".join(raw.decode("utf-8-sig").split())
        except UnicodeDecodeError:
            raise UserError(f"{where}: this is not UTF-8 text. Save the file as UTF-8.") from None
        if not line or line.startswith("!"):
            continue
        if line in STANZAS:
            stanza, term = line, None
            continue
        tag, colon, rest = line.partition(":")
        if not (tag and colon) or "\0" in line:
            raise UserError(f"{where}: expected “tag: value” or [Term], but found {line[:60]!r}.")
        if not stanza and tag in HEADER_TAGS:
            header[tag] = rest.strip()
        elif stanza == "[Term]" and tag in TERM_TAGS:
            value = parse_tag_line(line).value
            if not value:
                raise UserError(f"{where}: “{tag}” has no value.")
            if (tag == "id") != (term is None):
                raise UserError(f"{where}: each [Term] must begin with its id, and have only one.")
            if term is None:
                term = terms.setdefault(value, Term(value))
            else:
                _read_obo_tag(term, tag, value)
    title, version = header.get("ontology", ""), header.get("data-version", "")
    return build_ontology(terms.values(), title=title, version=version, name=name)


def _read_obo_tag(term: Term, tag: str, value: str) -> None:
    match tag:
        case "name":
            term.name = _unescape(value)
        case "def":
            term.definition = _quoted(value)
        case "synonym":
            term.synonyms.append(_quoted(value))
        case "xref":
            term.references.append(value.split()[0])
        case "is_a":
            term.parents.append(value.split()[0])
        case "is_obsolete":
            term.obsolete = value.lower() == "true"


def _quoted(value: str) -> str:
    quoted = QUOTED.match(value)
    return _unescape(quoted[1] if quoted else value)


def _unescape(text: str) -> str:
    return re.sub(r"\\(.)", lambda escape: " " if escape[1] in "ntW" else escape[1], text)


def read_owl(root: Element, name: str) -> Ontology:
    # RDF may spread what it says of one class over several elements.
    subjects = [(element, _id(element)) for element in root.iter()]
    terms = {key: Term(key) for element, key in subjects if key and _declares_class(element)}
    terms.pop("Thing", None)
    for element, key in subjects:
        if key in terms:
            for statement in element:
                _read_owl_statement(terms[key], statement)
    header = root.find(f"{OWL}Ontology")
    about = {} if header is None else {local_name(part.tag): _value(part) for part in header}
    version = about.get("versionInfo") or about.get("versionIRI", "")
    return build_ontology(terms.values(), title=about.get("title", ""), version=version, name=name)


def _declares_class(element: Element) -> bool:
    types = {part.get(f"{RDF}resource") for part in element if part.tag == f"{RDF}type"}
    return local_name(element.tag) == "Class" or bool(types & CLASSES)


def _read_owl_statement(term: Term, statement: Element) -> None:
    kind, value = local_name(statement.tag), _value(statement)
    if kind == "subClassOf":
        term.parents += [_short(value)] if value else [_id(parent) for parent in statement]
    elif kind in ("label", "prefLabel"):
        if not term.name or statement.get(LANGUAGE, "").startswith("en"):
            term.name = value
    elif kind in DEFINITION:
        term.definition = value
    elif kind in SYNONYM:
        term.synonyms.append(value)
    elif kind == "hasDbXref":
        term.references.append(value)
    elif kind == "deprecated":
        term.obsolete = value in ("true", "1")


def _value(statement: Element) -> str:
    return statement.get(f"{RDF}resource") or " ".join((statement.text or "").split())


def _id(element: Element) -> str:
    return _short(element.get(f"{RDF}about") or element.get(f"{RDF}ID") or "")


def _short(address: str) -> str:
    """DOID:5844 for an OBO address, so that both formats agree; otherwise the part after any #."""
    obo = OBO_ADDRESS.fullmatch(address)
    return f"{obo[1]}:{obo[2]}" if obo else address.rpartition("#")[2]
