"""The one validator of a single value, for forms, the API and imports."""

import re
from decimal import Decimal

from patients.catalogue.current import Catalogue
from patients.catalogue.spelling import fold_level, fold_name, fold_unit, level_named, unit_label
from patients.models import Variable
from patients.models.variable import NO, UNKNOWN, YES
from patients.records import entries as fields
from patients.records.dates import NO_DATE, When
from patients.records.entries import FIELD_LABELS, Entry
from patients.records.errors import DecimalMarkNeeded, InvalidValue, UnitNeeded
from patients.records.times import read_instant, time_entry

OLDEST_AGE = 125
LONGEST_NOTE = 10_000
LONGEST_LETTER = 32_000  # It has to fit a spreadsheet's cell in an export.
_LONGEST = {fields.RECORD_NUMBER: 100, fields.FAMILY_NAME: 200, fields.GIVEN_NAME: 200, fields.DEATH_CODE: 10}

_NUMBER = re.compile(r"(<=|>=|<|>|)\s*([+-]?[\d.,' ]*\d[.,]?(?:[eE][+-]?\d{1,2})?)\s*(.*)", re.DOTALL)
# The 10 of "7.5 10^9/L" or "7.5x10^9/L" belongs to the unit.
_COUNT = re.compile(r"(<=|>=|<|>|)\s*([\d.,' ]*\d)(?:\s*[x×]\s*|\s+)(10[\^*³].*)")
_SIGNS = str.maketrans({"≤": "<=", "≥": ">=", "−": "-", "\xa0": " ", "\u202f": " ", "’": "'"})
_SIGNS |= {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # Full-width, as typed in East Asia.
_PLAIN_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_REST_OF_RANGE = re.compile(r"(?:[-–—~]|to )\s*\d")
_AMBIGUOUS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")

_YES_WORDS = (
    *("yes", "y", "true", "t", "1", "present", "positive", "given", "checked", "ja", "j", "oui", "si", "sí"),
    *("sì", "sim", "tak", "ano", "da", "да", "evet", "kyllä", "igen", "wahr", "vrai"),
)
_NO_WORDS = (
    *("no", "n", "false", "f", "0", "absent", "negative", "notgiven", "unchecked", "nein", "nee", "nej"),
    *("nei", "non", "não", "nao", "nie", "ne", "нет", "hayır", "ei", "nem", "falsch", "faux"),
)
YES_NO_WORDS = dict.fromkeys(_YES_WORDS, YES) | dict.fromkeys(_NO_WORDS, NO)
_UNKNOWN = dict.fromkeys(("unknown", "notknown", "unk", "u"), UNKNOWN)
_FIELD_ANSWERS = {
    fields.SEX: (
        fields.SEXES,
        dict.fromkeys(("f", "w", "woman", "weiblich", "femme", "féminin", "femenino", "feminino"), "female")
        | dict.fromkeys(("m", "man", "männlich", "homme", "masculin", "masculino"), "male")
        | {"o": "other"},
    ),
    fields.DEATH_CAUSE: (fields.DEATH_CAUSES, {}),
    fields.HEART_ATTACK: (
        {NO: NO} | fields.ATTACK_TYPES,
        dict.fromkeys(_YES_WORDS, "unspecified") | dict.fromkeys(_NO_WORDS, NO),
    ),
}


def read_entry(
    catalogue: Catalogue,
    key: str,
    typed: str = "",
    when: When = NO_DATE,
    unit: str = "",
    decimal_mark: str = "",
    zone: str = "UTC",
) -> Entry:
    """The entry for what somebody typed. Add a time, sender's id or end with `_replace`.

    A unit typed after the number wins over `unit`. Blank is no entry at all, so callers skip it.
    A time is read in `zone`, the hospital's, unless it carries an offset.
    """
    typed = typed.strip()
    if "\0" in typed:
        raise InvalidValue("The text holds a null character, which cannot be stored.")
    if key in FIELD_LABELS:
        return _read_field(key, typed, when, decimal_mark)
    variable = catalogue.get(key)
    if variable is None or variable.kind == Variable.Kind.GROUP:
        raise InvalidValue(f'"{key}" is not a variable of the catalogue.')
    if variable.kind == Variable.Kind.NUMBER:
        return _read_measurement(variable, typed, when, unit.strip(), decimal_mark)
    if variable.kind == Variable.Kind.TIME:
        is_unknown = fold_name(typed) in _UNKNOWN
        return time_entry(key, None if is_unknown else read_instant(typed, zone), when)
    if variable.kind == Variable.Kind.TEXT:
        longest = LONGEST_LETTER if key == fields.LETTER else LONGEST_NOTE
        return Entry(key, *when, _within(longest, variable.name, typed.replace("\r\n", "\n")))
    synonyms = {
        fold_level(word): choice["code"] for choice in variable.choices for word in choice.get("synonyms", [])
    }
    words = synonyms | (YES_NO_WORDS if variable.kind == Variable.Kind.YES_NO else {})
    # Where "yes" is an answer, so are "Y" and "oui". A digit could be the code of another answer.
    if (said := YES_NO_WORDS.get(fold_name(typed))) and typed.isalpha():
        words = {fold_name(typed): answer for answer in [synonyms.get(said)] if answer} | words
    return Entry(key, *when, read_answer(variable.name, typed, variable.levels, words))


def read_number(typed: str, decimal_mark: str = "") -> tuple[str, Decimal, str]:
    """Comparator, number and trailing unit of "<5 ng/L". Without a stated mark, "1,250" is refused."""
    plain = typed.translate(_SIGNS).strip() if len(typed) <= 60 else ""
    match = _NUMBER.fullmatch(plain)
    if match and match[3]:
        match = _COUNT.fullmatch(plain.replace("10⁹", "10^9")) or match
    if not match:
        raise InvalidValue(f'"{typed[:60]}" is not a number.')
    comparator, digits, unit = match.groups()
    if _REST_OF_RANGE.match(unit):
        raise InvalidValue(f'"{typed}" is a range. Give one number, or a limit such as >{digits.strip()}.')
    if not decimal_mark:
        if _AMBIGUOUS_COMMA.fullmatch(digits):
            point, whole = digits.replace(",", "."), digits.replace(",", "")
            raise DecimalMarkNeeded(f'"{digits}" could be {point} or {whole}. Write it one of those ways.')
        decimal_mark = "," if digits.count(",") == 1 and digits.rfind(",") > digits.rfind(".") else "."
    whole, mark, fraction = digits.partition(decimal_mark)
    if re.fullmatch(r"[+-]?[1-9]\d{0,2}([.,' ]\d{3})+", whole):
        whole = re.sub(r"[.,' ]", "", whole)
    plain = f"{whole}.{fraction}" if mark else whole
    if not _PLAIN_NUMBER.fullmatch(plain):
        raise InvalidValue(f'"{typed}" is not a number.')
    return comparator, Decimal(plain), unit


def _read_measurement(variable: Variable, typed: str, when: When, unit: str, decimal_mark: str) -> Entry:
    comparator, number, typed_unit = read_number(typed, decimal_mark)
    unit = typed_unit or unit
    if not unit and len(set(variable.conversions.values())) > 1:
        raise UnitNeeded(f"{variable.name} needs its unit: {_units_of(variable)}.")
    unit = unit or variable.unit
    if fold_unit(unit) not in variable.conversions or len(unit) > 30:
        raise UnitNeeded(f'"{unit}" is not a unit of {variable.name}. Use {_units_of(variable)}.')
    factor, offset = variable.conversions[fold_unit(unit)]
    value = float(number * factor + offset)
    lowest, highest = variable.possible_min, variable.possible_max
    if (lowest is not None and value < lowest) or (highest is not None and value > highest):
        ends = (("at least", lowest), ("at most", highest))
        limits = [
            f"{word} {round(variable.in_unit(end, unit), 3):,.10g}" for word, end in ends if end is not None
        ]
        amount = f"{comparator}{number:f} {unit_label(unit)}".strip()
        raise InvalidValue(f"{variable.name} cannot be {amount}: it is {' and '.join(limits)}.")
    return Entry(variable.key, *when, f"{number:f}", value, comparator, unit)


def _units_of(variable: Variable) -> str:
    return ", ".join(
        dict.fromkeys(unit_label(unit) or "no unit" for unit in [variable.unit, *variable.units])
    )


def _read_field(key: str, typed: str, when: When, decimal_mark: str) -> Entry:
    label = FIELD_LABELS[key]
    if key in _FIELD_ANSWERS:
        answer = read_answer(label, typed, *_FIELD_ANSWERS[key])
        return Entry(key, *when, answer) if key == fields.HEART_ATTACK else Entry(key, text=answer)
    if key in _LONGEST:
        return Entry(key, text=_within(_LONGEST[key], label, typed))
    if key == fields.AGE:
        comparator, years, unit = read_number(typed, decimal_mark)
        if comparator or unit.casefold() not in ("", "y", "years") or not 0 <= years <= OLDEST_AGE:
            raise InvalidValue(f'An age is a number of years from 0 to {OLDEST_AGE}, not "{typed}".')
        return Entry(key, *when, f"{years:f}", float(years))
    if key in (fields.DOCTOR, fields.DELETED, fields.MERGED_INTO):
        raise InvalidValue(f"{label} is not a value that can be typed or imported.")
    return Entry(key, *when)


def read_answer(name: str, typed: str, levels: dict[str, str], words: dict[str, str]) -> str:
    """The code of a level, or of one of the further `words`, which are folded."""
    typed = typed.translate(_SIGNS)
    if typed in levels:
        return typed
    # A spreadsheet may have turned 1 into 1.0. A minus or a decimal mark must not fold away.
    plain = re.sub(r"^(\d+)[.,]0+$", r"\1", typed)
    if re.match(r"-|\d*[.,]0*[1-9]", typed) and typed not in levels.values():
        answer = None
    else:
        answer = level_named(plain, levels) or (_UNKNOWN | words).get(fold_level(plain))
    if answer is None:
        raise InvalidValue(f'"{typed[:60]}" is not an answer for {name}. Use one of: {", ".join(levels)}.')
    return answer


def _within(longest: int, name: str, text: str) -> str:
    if len(text) > longest:
        raise InvalidValue(f"{name} is longer than {longest:,} characters.")
    return text
