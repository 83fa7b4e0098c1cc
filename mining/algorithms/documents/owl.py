"""The named classes of an OWL ontology in RDF/XML. Imports are never followed, and nothing is inferred."""

import re
from xml.etree.ElementTree import Element

from mining.algorithms.documents.ontology import Ontology, Term, build_ontology
from mining.algorithms.documents.xml import local_name

RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
OWL = "{http://www.w3.org/2002/07/owl#}"
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"
OBO_ADDRESS = re.compile(r"https?://purl\.obolibrary\.org/obo/([A-Za-z]+)_(\w+)")
CLASSES = {"http://www.w3.org/2002/07/owl#Class", "http://www.w3.org/2000/01/rdf-schema#Class"}
DEFINITION = {"IAO_0000115", "definition"}
SYNONYM = {"hasExactSynonym", "hasRelatedSynonym", "hasNarrowSynonym", "hasBroadSynonym", "altLabel"}


def read_owl(root: Element, name: str) -> Ontology:
    # RDF may spread what it says of one class over several elements.
    subjects = [(element, _id(element)) for element in root.iter()]
    terms = {key: Term(key) for element, key in subjects if key and _declares_class(element)}
    terms.pop("Thing", None)
    for element, key in subjects:
        if key in terms:
            for statement in element:
                _describe(terms[key], statement)
    header = root.find(f"{OWL}Ontology")
    about = {} if header is None else {local_name(part.tag): _value(part) for part in header}
    version = about.get("versionInfo") or about.get("versionIRI", "")
    return build_ontology(terms.values(), title=about.get("title", ""), version=version, name=name)


def _declares_class(element: Element) -> bool:
    types = {part.get(f"{RDF}resource") for part in element if part.tag == f"{RDF}type"}
    return local_name(element.tag) == "Class" or bool(types & CLASSES)


def _describe(term: Term, statement: Element) -> None:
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
