"""Which reader a file needs."""

from collections.abc import Iterator

from patients.exchange import limits
from patients.exchange.mapping import Mapping
from patients.exchange.readers.delimited import read_delimited
from patients.exchange.readers.sheets import IsHeading, Sheet, Source
from patients.exchange.readers.text import encoding_of
from patients.exchange.report import UnreadableFile


def read_sheets(source: Source, mapping: Mapping, is_heading: IsHeading) -> Iterator[Sheet]:
    if source.path.stat().st_size > limits.FILE_BYTES:
        raise UnreadableFile(f"It is larger than {limits.FILE_BYTES // limits.MEGABYTE:,} MB. Split it.")
    return read_delimited(source, encoding_of(source.path, mapping.encoding), mapping, is_heading)
