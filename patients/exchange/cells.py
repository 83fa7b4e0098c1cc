"""Recognises what people put in cells beside plain values: units, flags, ranges, totals and notes."""

import re

NOT_CALCULATED = "#FORMULA!"
SPREADSHEET_ERRORS = frozenset(
    [NOT_CALCULATED, "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "#SPILL!", "#CALC!"]
)
WIDEST_EJECTION_FRACTION = 15
_UNIT = re.compile(
    r"%.{0,10}|mm ?hg|mm\[hg\]|kpa|kg|g|lbs?|cm|mm|m|in|bpm|years?|yrs?|months|days|mg%|mv"
    r"|(?:[x×]? ?10\S{1,3}|[mµμunpk]?(?:g|mol|eq|kat|l)|mcg|i?u|k|mm|beats|cells)? ?/ ?"
    r"(?:[dmµμun]?l|min|hr?|mol|m\^?[2²]|mm[3³]|min/.{1,10})",
    re.IGNORECASE,
)
_NUMBER_OR_DATE = re.compile(r"[<>≤≥+-]?\s*\d[\d\s.,:/T+Z-]*|\d\d?[\s-][A-Za-z]{3,9}[\s-]\d{2,4}")
# A laboratory's mark for high or low, after the number or its unit.
_FLAG = re.compile(
    r"(?:(?<=\d)|(?<!/)\s+|(?=[(\[*!↑↓]))[(\[]?(?:HH?|LL?|[Hh]igh|[Ll]ow|HIGH|LOW|[*!↑↓]+)[)\]]?$"
)
_PERCENT_RANGE = re.compile(r"(\d\d)\s*%?\s*(?:-|–|to)\s*(\d\d)\s*%?")
_TOTAL = re.compile(
    r"(?:(?:grand |sub ?-?)?totals?|sum|mean|average|median|count|summe|gesamt|mittelwert|moyenne|somme"
    r"|totale|итого|всего)(?:$|[\s:(=])|n ?= ?\d",
    re.IGNORECASE,
)
_WORDS = re.compile(r"[^;|\t]*[^\W\d_]{2}[^;|\t]* [^;|\t]+|[-=_* ]{3,}")


def is_unit(text: str) -> bool:
    return bool(_UNIT.fullmatch(text))


def is_number_or_date(cell: str) -> bool:
    return len(cell) < 40 and bool(_NUMBER_OR_DATE.fullmatch(cell))


def bare_number(key: str, typed: str) -> str:
    """Without a flag. An ejection fraction is often judged as a narrow range, and counts as its middle."""
    if len(typed) > 60:
        return typed
    ends = _PERCENT_RANGE.fullmatch(typed) if key == "lvef" else None
    if ends and 0 < int(ends[2]) - int(ends[1]) <= WIDEST_EJECTION_FRACTION:
        tenths = 5 * (int(ends[1]) + int(ends[2]))  # Spelled without a decimal mark, which differs by file.
        return f"{tenths}e-1 %" if tenths % 10 else f"{tenths // 10} %"
    return typed if typed[-1:].isdigit() else _FLAG.sub("", typed).strip() or typed


def why_no_patient(cells: list[str], record_number: str | None) -> str:
    """Blank for a row that may be a patient's. `record_number` is None if the sheet has no such column."""
    filled = [cell.strip()[:200] for cell in cells if cell.strip()]
    # A whole row that ended up in one cell is a fault, and no note.
    if len(filled) == 1 and not re.search(r",\S", filled[0]) and _WORDS.fullmatch(filled[0]):
        return "A note, not a patient"
    if not any(character.isalnum() for cell in filled for character in cell):
        return "Only dashes or marks"
    is_label = record_number in (None, "", filled[0]) and _TOTAL.match(filled[0])
    # Somebody may be called Mean, but then the row has more than numbers.
    is_name = record_number is None and not all(map(is_number_or_date, filled[1:]))
    return "A total, not a patient" if is_label and not is_name else ""


def may_be_label(record_number: str) -> bool:
    """A quick test that spares nearly every row `why_no_patient`."""
    return not record_number[-1:].isdigit() or " " in record_number or "=" in record_number
