"""Reads SPSS and Stata files. Coded answers become their labels, and declared missing values blanks."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from core.csv_files import UnreadableFile
from patients.exchange import columns, limits
from patients.exchange.cells import is_unit
from patients.exchange.mapping import Mapping
from patients.exchange.readers.number_formats import text_of
from patients.exchange.readers.sheets import ROWS_SHOWN, IsHeading, Sheet, Source, distinct_headings, filled
from patients.exchange.readers.workbooks import require_extent, require_unpacked_size

SPSS_STARTS = (b"$FL2", b"$FL3")
# Before Stata 13, a file began with its release, byte order and type.
STATA_START = re.compile(rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01")
_PADDED = re.compile(r"N(\d\d?)(?:\.0)?|%0(\d\d?)\.0[fg]")


def read_statistics(source: Source, mapping: Mapping, is_heading: IsHeading) -> Iterator[Sheet]:
    data, meta = _read(source, mapping.encoding)
    labels = [" ".join((meta.column_names_to_labels.get(name) or "").split()) for name in meta.column_names]
    headings = distinct_headings(
        [_heading(name, label, is_heading) for name, label in zip(meta.column_names, labels, strict=True)]
    )
    texts = [_texts(data[name], name, meta, mapping.decimal_mark or ".") for name in meta.column_names]
    rows = filled(enumerate(map(list, zip(*texts, strict=True)), 1))
    top = list(islice(rows, ROWS_SHOWN))
    yield Sheet(source.name, headings, chain(top, rows), top=top, labels=labels)


def _read(source: Source, encoding: str) -> tuple[Any, Any]:
    import pyreadstat  # Slow to import, and few files need it.

    with source.path.open("rb") as file:
        read: Any = pyreadstat.read_sav if file.read(4) in SPSS_STARTS else pyreadstat.read_dta
    options = {"output_format": "dict", "encoding": encoding or None}
    try:
        _, meta = read(source.path, metadataonly=True, **options)
        if not all(meta.column_names):
            raise ValueError
        width = len(meta.column_names)
        if not 0 < width <= limits.COLUMNS:
            raise UnreadableFile(f"It must have 1 to {limits.COLUMNS:,} columns. Remove those not needed.")
        # Not every file states its length, so no more is read than the limits allow.
        row_bytes = max(1, sum(meta.variable_storage_width.values()))
        most = min(limits.SHEET_CELLS // width, limits.WORKBOOK_BYTES // row_bytes)
        length = meta.number_rows or 0
        if length <= most:
            data, meta = read(source.path, row_limit=most + 1, **options)
            length = len(data[meta.column_names[0]])
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError, LookupError):
        raise UnreadableFile(
            "It is damaged, or its text is in another encoding. State that (--encoding), or save it again."
        ) from None
    require_extent(length, width)
    require_unpacked_size(length * row_bytes)
    return data, meta


def _heading(name: str, label: str, is_heading: IsHeading) -> str:
    """The variable's name with the unit in its label, or the label where only that is known."""
    if label and not is_heading(name) and is_heading(label):
        return label
    unit = columns.split_unit(label)[1] or label.rpartition(", ")[2] or ""
    unit = unit if is_unit(unit) else label.rpartition(" in ")[2]
    return f"{name} ({unit})" if unit != label and is_unit(unit) else name


def _texts(cells: Sequence[Any], name: str, meta: Any, decimal_mark: str) -> Iterator[str]:
    labels = meta.variable_value_labels.get(name, {})
    is_single = meta.readstat_variable_types[name] == "float"
    padded = _PADDED.fullmatch(meta.original_variable_types.get(name) or "")
    for cell in cells:
        if cell in labels:
            yield labels[cell]
        elif isinstance(cell, float) and cell != cell:
            yield ""
        else:
            # Single precision holds 7 digits, so that 5.2 arrives as 5.1999998.
            is_noisy = is_single and isinstance(cell, float) and not cell.is_integer()
            text = text_of(float(f"{cell:.7g}") if is_noisy else cell, decimal_mark).replace("\0", "")
            yield text.zfill(int(padded[1] or padded[2])) if padded and text.isdecimal() else text
