"""Reads a clinical text and returns its findings. Nothing here needs Django, and time is linear in the text.

>>> [(f.variable, f.value, f.status) for f in read_findings("No chest pain but breathless. BP 150/95.")]
[('chest_pain', None, 'absent'), ('breathlessness', None, 'present'), ('sbp', 150.0, 'present'), \
('dbp', 95.0, 'present')]
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from core.errors import UserError
from patients.notes import context
from patients.notes.findings import (
    ABSENT,
    ARRIVAL,
    BEFORE,
    DISCHARGE,
    FAMILY,
    HISTORY,
    PEAK,
    PRESENT,
    UNCERTAIN,
    Finding,
)
from patients.notes.measurements import Measurements
from patients.notes.past import mark_past
from patients.notes.quantities import Quantity, quantity_at
from patients.notes.times import date_conditions, timed_events
from patients.notes.tokens import Phrases, Text, words_of
from patients.notes.vocabulary import (
    CHOICE,
    CONDITION,
    HEART_ATTACK,
    MEDICINE,
    NUMBER,
    TERM,
    TIME,
    Mention,
    Sense,
    Vocabulary,
    built_in_vocabulary,
    data,
)

MOST_TERMS, MOST_WORDS_IN_TERM = 10_000, 50
_DOSE_UNITS = ("mg", "g", "ug", "u", "iu", "mg/d")
_AGE = re.compile(r"[^.;\n0-9]{0,25}?\b(?:at|aged?|age of)\s(?:age\s)?([1-9][0-9])\b", re.IGNORECASE)
_NEW_DOSE = re.compile(
    r"(?:[ a-z,]{0,25}?(?:increased|reduced|decreased|titrated|doubled|halved) to "
    r"| to | ?(?:->|→) ?)(?=[0-9])"
)
_EARLY_AGE = {"father": 55, "brother": 55, "son": 55, "dad": 55, "mother": 65, "sister": 65, "daughter": 65}
_CORONARY = (HEART_ATTACK, "previous_mi", "coronary_disease", "angina", "cabg", "previous_cabg", "pci")


def read_findings(
    raw: str, vocabulary: Vocabulary | None = None, terms: Sequence[str] = (), date_order: str = ""
) -> list[Finding]:
    """The findings in the order of the text. Each of `terms` is looked for too, as a variable of its own.

    `date_order` is "dmy" or "mdy", for a text whose own dates do not settle that.
    """
    vocabulary, text = vocabulary or built_in_vocabulary(), Text(raw)
    mentions = list(_named(text, vocabulary))
    mentions += list(
        timed_events(text, vocabulary, [each for each in mentions if each.kind == NUMBER], date_order)
    )
    date_conditions(text, mentions, date_order)
    mentions += _terms(text, terms) if terms else []
    context.mark(text, mentions)
    mentions.sort(key=lambda mention: mention.first)
    mark_past(text, mentions)
    _mark_stopped_lists(text, [each for each in mentions if each.kind == MEDICINE])
    findings = []
    for mention in mentions:
        first, last = text.sentence_of(mention.first)
        mention.finding.sentence = (text.starts[first], max(text.ends[last - 1], mention.finding.end))
        findings += [
            each
            for each in _judged(text, mention)
            if mention.kind == TERM or each.variable in vocabulary.keys
        ]
    return findings


def _named(text: Text, vocabulary: Vocabulary) -> Iterator[Mention]:
    words, capitals = text.words, data("phrases")["only_in_capitals"]
    names = [
        (first, last, senses)
        for first, last, senses in vocabulary.names.longest(words)
        if last - first > 1 or words[first].upper() not in capitals or text.written(first, last).isupper()
    ]
    measurements = Measurements(text, vocabulary, {first for first, _, _ in names})
    for first, last, senses in [*names, *vocabulary.answers.longest(words)]:
        sense = senses[0]
        if sense.kind == NUMBER:
            yield from measurements.after_name(sense.key, first, last)
        elif sense.kind == MEDICINE:  # A combined pill belongs to several classes.
            yield from (_medicine(text, each, first, last) for each in senses if each.kind == MEDICINE)
        elif sense.key:
            finding = Finding(sense.key, text.starts[first], text.ends[last - 1], answer=sense.answer)
            yield Mention(first, last, sense.kind, finding)
    for first, last, senses in vocabulary.names_after_value.longest(words):
        for sense in senses if senses[0].key else ():
            yield from measurements.before_name(sense.key, first, last)


def _medicine(text: Text, sense: Sense, first: int, last: int) -> Mention:
    finding = Finding(
        sense.key, text.starts[first], text.ends[last - 1], drug=" ".join(text.words[first:last])
    )
    at = last
    while at < last + 4 and text.word(at) in data("units")["before_dose"]:
        at += 1
    earlier = quantity_at(text, first - (3 if text.word(first - 1) == "of" else 2))
    dose = quantity_at(text, at) or (earlier if earlier and text.word(first - 1) == "of" else None)
    change = _NEW_DOSE.match(text.raw, text.ends[dose.last - 1]) if dose else None
    dose = quantity_at(text, text.word_from(change.end())) if change else dose
    if dose and (dose.folded in _DOSE_UNITS or (not dose.unit and _is_bare_dose(text, dose, last))):
        finding.value, finding.unit = dose.value, dose.unit
        finding.start = min(finding.start, text.starts[dose.first])
        last = max(last, dose.last)
        finding.end = text.ends[last - 1]
    return Mention(first, last, MEDICINE, finding)


def _is_bare_dose(text: Text, dose: Quantity, name_end: int) -> bool:
    """As in "ramipril 5 od" and "atorvastatin 80,"."""
    following = text.word(dose.last)
    is_alone = dose.first == name_end and following in ("", ",", ".", ";", "\n") and dose.value < 1000
    return is_alone or following in data("units")["often"]


def _terms(text: Text, terms: Sequence[str]) -> list[Mention]:
    phrases: Phrases[str] = Phrases()
    for count, term in enumerate(terms, 1):
        if count > MOST_TERMS or len(words_of(term)) > MOST_WORDS_IN_TERM:
            raise UserError(f"Give at most {MOST_TERMS:,} terms, each of at most {MOST_WORDS_IN_TERM} words.")
        for ending in ("", "s", "es") if term[-3:].isalpha() else ("",):
            phrases.add(term + ending, term)
    return [
        Mention(first, last, TERM, Finding(term, text.starts[first], text.ends[last - 1]))
        for first, last, found in phrases.every(text.words)
        for term in found
    ]


def _mark_stopped_lists(text: Text, medicines: Sequence[Mention]) -> None:
    """A comma usually ends "stop", but not in "stop A, B and C." or "A, B and C were stopped"."""
    lists: list[list[Mention]] = []
    for each in medicines:
        if lists and text.word(lists[-1][-1].last) in (",", "and") and lists[-1][-1].last + 1 == each.first:
            lists[-1].append(each)
        else:
            lists.append([each])
    for listed in (each for each in lists if text.word(each[-1].first - 1) == "and"):
        following = text.word(listed[-1].last)
        if (
            following in ("were", "", ".", "\n")
            and "stopped" in listed[-1 if following == "were" else 0].marks
        ):
            for each in listed:
                each.marks.add("stopped")


def _judged(text: Text, mention: Mention) -> list[Finding]:
    """The finding with its status, or none if it is no statement about the patient."""
    finding, marks, kind = mention.finding, mention.marks, mention.kind
    is_described = {"described", "then_presents"} <= marks and finding.variable != HEART_ATTACK
    if (is_described or "longstanding" in marks) and finding.variable not in data("phrases")["symptoms"]:
        marks.add("history")
    finding.moment = next((each for each in (PEAK, DISCHARGE, ARRIVAL, BEFORE) if each in marks), "")
    if kind == NUMBER:
        return [finding] if _judge_measurement(finding, marks) else []
    if kind == TIME:
        return [] if marks & {"hypothetical", "planned", "earlier", "history", "negated"} else [finding]
    finding.status = _status(kind, finding, marks)
    if finding.status == ABSENT and marks & {"history", "earlier"} and kind == CONDITION:
        finding.moment = BEFORE
    if finding.variable == "smoking" and kind == CHOICE and finding.status not in (FAMILY, UNCERTAIN):
        _judge_smoking(finding, marks, is_habit=text.words[mention.last - 1] in ("smoker", "smokes"))
    if finding.status == FAMILY:
        return [finding, *_family_history(text, mention)]
    if finding.status == HISTORY and finding.variable in (earlier := data("phrases")["if_earlier"]):
        finding.variable, finding.answer = earlier[finding.variable], ""
    elif finding.status == ABSENT and marks & {"history", "earlier"} and kind != TERM:
        finding.variable = data("phrases")["if_earlier"].get(finding.variable, finding.variable)
    return [finding]


def _judge_measurement(finding: Finding, marks: set[str]) -> bool:
    if marks & {"hypothetical", "target", "specimen", "reference"} or {"unnamed", "other_site"} <= marks:
        return False
    if "explained" in marks and finding.comparator:
        return False
    if "after_other_test" in marks and finding.variable in data("phrases")["also_in_other_fluids"]:
        return False
    if "relative" in marks or "family" in marks:
        finding.status = FAMILY
    elif "further" not in marks and (
        marks & {"earlier", "baseline"} or ("from" in marks and ARRIVAL not in marks)
    ):
        finding.status = HISTORY
    return True


def _judge_smoking(finding: Finding, marks: set[str], is_habit: bool) -> None:
    """The status agrees with the answer. Only "a history of smoking" leaves open whether it goes on."""
    if finding.answer == "current" and finding.status == ABSENT:
        finding.answer = "not_current"
    elif finding.answer == "current" and "earlier" in marks:
        finding.answer = "former"
    if finding.answer != "current":
        finding.status = HISTORY if finding.answer == "former" else ABSENT
    elif is_habit:
        finding.status = PRESENT


def _status(kind: str, finding: Finding, marks: set[str]) -> str:
    is_treatment = kind == MEDICINE or finding.variable in data("phrases")["treatments"]
    if marks & {"family", "relative"}:
        return FAMILY
    if "hypothetical" in marks or (is_treatment and "planned" in marks):
        return UNCERTAIN
    if is_treatment and (
        reason := next((each for each in ("contraindicated", "declined") if each in marks), "")
    ):
        finding.answer = reason if kind != CHOICE else finding.answer
        return ABSENT
    if "negated" in marks or ("stopped" in marks and "resumed" not in marks and kind in (MEDICINE, TERM)):
        return ABSENT
    if "doubt" in marks:
        return UNCERTAIN
    if kind == MEDICINE and "history" in marks:  # "History of hypertension, on ramipril" is still taken.
        finding.moment = finding.moment or BEFORE
    return HISTORY if "earlier" in marks or ("history" in marks and kind != MEDICINE) else PRESENT


def _family_history(text: Text, mention: Mention) -> list[Finding]:
    """Early is before 55 in a father, brother or son, and before 65 in a mother, sister or daughter."""
    finding, marks = mention.finding, mention.marks
    if mention.kind == TERM or finding.variable not in _CORONARY or marks & {"doubt", "hypothetical"}:
        return []
    if "negated" in marks:
        return [replace(finding, variable="family_history", status=ABSENT, answer="")]
    before = text.words[max(text.sentence_of(mention.first)[0], mention.first - 10) : mention.first]
    limit = next((_EARLY_AGE[word] for word in reversed(before) if word in _EARLY_AGE), 0)
    age = _AGE.match(text.raw, finding.end) or _AGE.search(" ".join(before[-6:]))
    is_early = (age and int(age[1]) < limit) or {"premature", "early"} & set(before[-3:])
    key = "family_history" if is_early else "coronary_disease_in_family"
    return [replace(finding, variable=key, status=PRESENT, answer="")]
