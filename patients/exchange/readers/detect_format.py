"""Detects each file's format from its content, and chooses the reader."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property

from core.csv_files import UnreadableFile, encoding_of
from hospitals.models import Hospital
from patients.exchange import columns, limits
from patients.exchange.codes import Codes
from patients.exchange.mapping import Mapping
from patients.exchange.messages.message import Message
from patients.exchange.messages.vocabulary import Vocabulary
from patients.exchange.readers.delimited import read_delimited
from patients.exchange.readers.fhir import FhirReader
from patients.exchange.readers.fhir_links import Links
from patients.exchange.readers.fhir_stream import FhirFile
from patients.exchange.readers.hl7_segments import messages_of_file
from patients.exchange.readers.hl7v2 import read_lines
from patients.exchange.readers.sheets import Sheet, Source
from patients.exchange.readers.spss_stata import SPSS_STARTS, STATA_START, read_statistics
from patients.exchange.readers.xls import read_old_workbook
from patients.exchange.readers.xlsx import read_workbook
from patients.exchange.report import Report

_CSV, _XLSX, _FHIR, _HL7 = "csv", "xlsx", "fhir", "hl7"
_XLS, _STATISTICS = "xls", "statistics"
_REFUSED = {
    b"%PDF": "It is a PDF. Ask for the data as CSV, XLSX, FHIR or HL7.",
    b"\x1f\x8b": "It is compressed. Unpack it first.",
    b"<?xml": "It is XML. Send FHIR as JSON, and a spreadsheet as XLSX or CSV.",
}


class FileReaders:
    def __init__(
        self,
        sources: Sequence[Source],
        mapping: Mapping,
        hospital: Hospital,
        vocabulary: Vocabulary,
        report: Report,
    ) -> None:
        self.codes = Codes(vocabulary.catalogue)
        self._sources, self._mapping, self._hospital = sources, mapping, hospital
        self._vocabulary, self._catalogue, self._report = vocabulary, vocabulary.catalogue, report
        self._format_of = cache(self._detect)
        self._fhir_file = cache(FhirFile)

    def sheets(self, source: Source) -> Iterator[Sheet]:
        kind, encoding = self._format_of(source)
        if kind == _XLS:
            return read_old_workbook(source, self._mapping, self._is_heading, self._report)
        if kind == _STATISTICS:
            return read_statistics(source, self._mapping, self._is_heading)
        if kind == _XLSX:
            return read_workbook(source, self._mapping, self._is_heading, self._report)
        return read_delimited(source, encoding, self._mapping, self._is_heading)

    def messages(self, source: Source) -> Iterator[Message] | None:
        """None for a file of tables."""
        kind, encoding = self._format_of(source)
        if kind == _FHIR:
            return FhirReader(self._fhir_file(source, encoding), self._links, self._vocabulary).messages()
        if kind == _HL7:
            found = messages_of_file(source, encoding, is_stated=bool(self._mapping.encoding))
            return (read_lines(lines, self._vocabulary) for lines in found)
        return None

    def encoding(self, source: Source) -> str:
        return self._format_of(source)[1]

    @cached_property
    def _links(self) -> Links:
        files = []
        for source in self._sources:
            with suppress(UnreadableFile):  # It is reported when its turn comes.
                kind, encoding = self._format_of(source)
                if kind == _FHIR:
                    files.append(self._fhir_file(source, encoding))
        return Links(self._hospital, self._vocabulary, files)

    def _is_heading(self, cell: str) -> bool:
        return self._mapping.names(cell) or bool(columns.match_heading(cell, self._catalogue)[0])

    def _detect(self, source: Source) -> tuple[str, str]:
        """Format and encoding."""
        if source.path.stat().st_size > limits.FILE_BYTES:
            raise UnreadableFile(f"It is larger than {limits.FILE_BYTES // limits.MEGABYTE:,} MB. Split it.")
        with source.path.open("rb") as file:
            start = file.read(4096)
        if start.startswith(b"PK\x03\x04"):
            return _XLSX, ""
        if start.startswith(b"\xd0\xcf\x11\xe0"):
            return _XLS, ""
        if start.startswith(SPSS_STARTS) or STATA_START.match(start):
            return _STATISTICS, ""
        for signature, refusal in _REFUSED.items():
            if start.startswith(signature):
                raise UnreadableFile(refusal)
        encoding = encoding_of(source.path, self._mapping.encoding)
        text = "".join(start.decode(encoding, "replace").lstrip("\ufeff").split())
        if text.startswith(("{", "[{", "[[")):
            return _FHIR, encoding
        return _HL7 if text.startswith(("MSH", "FHS", "BHS")) and "^" in text[:9] else _CSV, encoding
