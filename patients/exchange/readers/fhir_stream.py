"""Streams the resources of a FHIR JSON file, which may be a bundle, NDJSON or a list."""

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import DecimalException
from types import SimpleNamespace
from typing import IO, Any, NamedTuple

import ijson

from core.csv_files import UnreadableFile
from patients.exchange import limits
from patients.exchange.readers.sheets import Source

Json = dict[str, Any]
_DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}


class Resource(NamedTuple):
    number: int  # Its place in the file. A contained resource has its container's.
    url: str
    body: Json
    container: Json | None = None


class FhirFile:
    def __init__(self, source: Source, encoding: str) -> None:
        self.source, self.encoding = source, encoding
        self._is_one_bundle = self._check_shape()

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with self.source.path.open("rb") as file:
            try:
                yield file if self.encoding == "utf-8" else self._as_utf8(file)
            except (ijson.JSONError, UnicodeError, DecimalException, ValueError) as fault:
                cause = "it ends too early" if "premature EOF" in str(fault) else "its syntax is broken"
                raise UnreadableFile(f"It is not valid JSON: {cause}.") from None

    def _as_utf8(self, file: IO[bytes]) -> Any:
        # Only `read` recodes. The parser would prefer `readinto`, which gives the file's own bytes.
        return SimpleNamespace(read=codecs.EncodedFile(file, "utf-8", self.encoding).read)

    def _check_shape(self) -> bool:
        """Refuses what is nested too deep before anything is built of it."""
        depth = documents = 0
        is_bundle = False
        with self._open() as file:
            for event, value in ijson.basic_parse(file, multiple_values=True):
                if event in _DEPTH_CHANGE:
                    documents += not depth
                    depth += _DEPTH_CHANGE[event]
                    if depth > limits.NESTING:
                        raise UnreadableFile(f"It is nested more than {limits.NESTING} deep, as no FHIR is.")
                elif depth == 1 and value == "Bundle":
                    is_bundle = True
        return is_bundle and documents == 1

    def __iter__(self) -> Iterator[Resource]:
        with self._open() as file:
            if self._is_one_bundle:
                tops = _entries(ijson.items(file, "entry.item"))
            else:
                documents = ijson.items(file, "", multiple_values=True)
                tops = (each for document in documents for each in _unpacked("", document))
            yield from _numbered(tops)


def resources_in(document: Any) -> Iterator[Resource]:
    """Of a bundle or resource that is already parsed."""
    return _numbered(_unpacked("", document))


def _numbered(tops: Iterator[tuple[str, Json]]) -> Iterator[Resource]:
    for number, (url, body) in enumerate(tops, 1):
        yield Resource(number, url, body)
        inside = body.get("contained")
        for _, contained in _unpacked("", inside if isinstance(inside, list) else []):
            yield Resource(number, f"{number}#{contained.get('id')}", contained, body)


def _unpacked(url: str, body: Any) -> Iterator[tuple[str, Json]]:
    if isinstance(body, list):
        for item in body:
            yield from _unpacked("", item)
    elif not isinstance(body, dict) or not isinstance(body.get("resourceType"), str):
        raise UnreadableFile('It is JSON, but not FHIR: an item has no "resourceType".')
    elif body["resourceType"] == "Bundle":
        entries = body.get("entry", [])
        yield from _entries(iter(entries if isinstance(entries, list) else [entries]))
    else:
        yield url, body


def _entries(entries: Iterator[Any]) -> Iterator[tuple[str, Json]]:
    for entry in entries:
        if not isinstance(entry, dict):
            raise UnreadableFile("It is not FHIR: an entry of the bundle is not an object.")
        # An entry without a resource is a request. So is a deletion, whatever comes with it.
        request = {"resourceType": "request"} | {name: entry.get(name) for name in ("request", "response")}
        body = request if is_deletion(entry) else entry.get("resource", request)
        yield from _unpacked(str(entry.get("fullUrl", "")), body)


def is_deletion(entry: Json) -> bool:
    request = entry.get("request")
    return isinstance(request, dict) and request.get("method") == "DELETE"
