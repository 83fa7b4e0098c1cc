"""Chooses the reader for a file, by how its name ends."""

from collections.abc import Iterator
from pathlib import PurePath

from core.errors import UserError
from mining.algorithms.documents.ontology import Ontology, read_obo, read_owl
from mining.algorithms.documents.xml import parse_xml, xml_outline

FORMATS = {".xml": "xml", ".owl": "owl", ".rdf": "owl", ".obo": "obo"}


def format_of(path: PurePath) -> str:
    return FORMATS.get(path.suffix.lower(), "zaki")


def read_ontology(content: bytes, name: str, file_format: str | None = None) -> Ontology:
    match file_format or format_of(PurePath(name)):
        case "obo":
            return read_obo(content, name)
        case "owl" | "xml":
            return read_owl(parse_xml(content, name), name)
    raise UserError(f"{name} is not named like an ontology. Give an .obo file, or an .owl file in RDF/XML.")


def read_outline(content: bytes, name: str, file_format: str) -> Iterator[tuple[int, str]]:
    """A document as one tree: the elements of XML, or the terms of an ontology."""
    if file_format == "xml":
        return xml_outline(parse_xml(content, name))
    return read_ontology(content, name, file_format).outline()
