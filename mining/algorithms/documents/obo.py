"""Ontologies in the OBO flat file format. Imports are never followed."""

import re

from obonet.read import parse_tag_line

from core.errors import UserError
from mining.algorithms.documents.limits import check_size
from mining.algorithms.documents.ontology import Ontology, Term, build_ontology

HEADER_TAGS = {"ontology", "data-version"}
TERM_TAGS = {"id", "name", "def", "synonym", "xref", "is_a", "is_obsolete"}
STANZAS = {"[Term]", "[Typedef]", "[Instance]"}
QUOTED = re.compile(r'"((?:[^"\\]|\\.)*)"')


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
                _describe(term, tag, value)
    title, version = header.get("ontology", ""), header.get("data-version", "")
    return build_ontology(terms.values(), title=title, version=version, name=name)


def _describe(term: Term, tag: str, value: str) -> None:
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
