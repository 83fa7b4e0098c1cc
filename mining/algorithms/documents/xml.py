"""XML, read without resolving an entity or following a reference."""

import io
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError
from xml.parsers.expat import ErrorString

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import iterparse

from core.errors import UserError
from mining.algorithms.documents.limits import MAX_DEPTH, MAX_ELEMENTS, check_size

# Longer text is prose, which no two documents share.
LONGEST_VALUE = 80


def parse_xml(content: bytes, name: str) -> Element:
    check_size(len(content), name)
    depth = elements = 0
    try:
        for event, element in iterparse(io.BytesIO(content), events=("start", "end")):
            depth += 1 if event == "start" else -1
            elements += event == "start"
            if depth > MAX_DEPTH:
                raise UserError(f"{name} nests elements more than {MAX_DEPTH:,} deep. Flatten it.")
            if elements > MAX_ELEMENTS:
                raise UserError(f"{name} has more than {MAX_ELEMENTS:,} elements. Split it.")
            last_closed = element
    except DefusedXmlException:
        raise UserError(
            f"{name} declares XML entities, which are never resolved here. "
            "Save it with the entities written out (for example with xmllint --noent --dropdtd)."
        ) from None
    except ParseError as error:
        line, column = error.position
        raise UserError(
            f"{name}, line {line}, column {column + 1}: not well-formed XML ({ErrorString(error.code)})."
        ) from None
    except (LookupError, ValueError) as error:
        raise UserError(
            f"{name} is in an encoding that cannot be read ({error}). Save it as UTF-8."
        ) from None
    return last_closed


def local_name(tag: str) -> str:
    """A tag or attribute without its namespace."""
    return tag.rpartition("}")[2]


def xml_outline(root: Element) -> Iterator[tuple[int, str]]:
    """The (depth, label) of each node in pre-order: elements, their attributes by name, and short values."""
    waiting = [(0, root)]
    while waiting:
        depth, element = waiting.pop()
        yield depth, local_name(element.tag)
        for attribute, value in sorted((local_name(key), value) for key, value in element.items()):
            yield depth + 1, f"@{attribute}"
            yield from _value(depth + 2, value)
        yield from _value(depth + 1, element.text or "")
        waiting.extend((depth + 1, child) for child in reversed(element))


def _value(depth: int, text: str) -> Iterator[tuple[int, str]]:
    value = " ".join(text.split())
    if 0 < len(value) <= LONGEST_VALUE:
        yield depth, value
