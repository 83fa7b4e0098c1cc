"""Reads FHIR's data types out of plain JSON: primitives, codes, times and extensions."""

import re
from decimal import Decimal
from typing import Any

from patients.exchange import codes, fhir_terms
from patients.exchange.messages.message import NotLoaded
from patients.exchange.messages.vocabulary import Coding
from patients.exchange.readers.fhir_stream import Json

# What reading a resource raises when an element is not of the type that FHIR gives it.
MALFORMED = (AttributeError, TypeError, LookupError, ValueError, ArithmeticError)
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_SYSTEMS = {url: name for name, url in fhir_terms.SYSTEMS.items()} | fhir_terms.OTHER_SYSTEMS


def text(element: Any, *path: str | int) -> str:
    """The primitive at the end of a path, or blank where the path ends early."""
    for step in path:
        if not element:
            return ""
        element = element[step] if isinstance(step, int) else element.get(step)
    if isinstance(element, bool):
        return "yes" if element else "no"
    if element is None:
        return ""
    if isinstance(element, str | int | float | Decimal) and not _UNSTORABLE.search(str(element)):
        return str(element)
    raise TypeError


def codes_in(concept: Json | str | None) -> set[str]:
    """Of a status, which R4 gives as a code or as any of several codings."""
    if isinstance(concept, str):
        return {concept}
    found = {text(coding, "code") for coding in (concept or {}).get("coding", [])}
    return found or {text(concept, "text").casefold()} - {""}


def codings(concept: Json | None) -> list[Coding]:
    """A concept without a code is known by its text, if that is a name in the catalogue."""
    words = text(concept, "text")
    found = [
        Coding(code, system_of(text(coding, "system")), text(coding, "display") or words)
        for coding in (concept or {}).get("coding", [])
        if (code := text(coding, "code"))
    ]
    words = words or text(concept, "coding", 0, "display")
    return found or ([Coding(words, "", words)] if words else [])


def system_of(url: str) -> str:
    if url in ("", fhir_terms.VARIABLES, fhir_terms.ANSWERS):
        return ""
    url = url.replace("https://", "http://").rstrip("/")
    if url.startswith(fhir_terms.SYSTEMS[codes.ICD10]) and "pcs" not in url:  # Each country has its edition.
        return codes.ICD10
    return (
        codes.SNOMED if url.startswith(fhir_terms.SYSTEMS[codes.SNOMED]) else _SYSTEMS.get(url, codes.LOCAL)
    )


def start_of(body: Json, *elements: str) -> str:
    """The time, or the start of the period, in the first of these elements that has one."""
    for element in elements:
        for path in ([f"{element}DateTime"], [f"{element}Instant"], [f"{element}Period", "start"]):
            if found := text(body, *path):
                return found
    return ""


def own_extensions(body: Json) -> dict[str, str]:
    """What a CardioMine export adds, by name."""
    return {
        url.removeprefix(fhir_terms.EXTENSION): text(extension, "valueString")
        for extension in body.get("extension", [])
        if (url := text(extension, "url")).startswith(fhir_terms.EXTENSION)
    }


def check_modifiers(body: Json) -> None:
    """FHIR forbids using a resource whose meaning is changed in a way that the reader does not know."""
    if rules := text(body, "implicitRules"):
        raise NotLoaded("Written under rules that are not known here", rules)
    pending: list[Any] = [value for name, value in body.items() if name != "contained"]
    found = body.get("modifierExtension")
    while pending and not found:
        element = pending.pop()
        if isinstance(element, dict):
            found = element.get("modifierExtension")
            pending += element.values()
        elif isinstance(element, list):
            pending += element
    if found:
        raise NotLoaded("An extension changes its meaning", text(found, 0, "url"))
