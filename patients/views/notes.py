"""The pages that fill a visit or an admission from a text, and that show a stored note."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.defaultfilters import pluralize

from core.errors import UserError
from core.views import form_page
from hospitals.workplace import gate_of
from patients.catalogue.current import SECTIONS, Catalogue, current_catalogue
from patients.exchange.readers.documents import LARGEST_BYTES, text_of
from patients.forms.from_text import NEW_TARGETS, Choice, Line, TextReview
from patients.notes.findings import PRESENT, Finding
from patients.notes.reader import read_findings
from patients.notes.stored import note_with_key, remove_note, sources_in, vocabulary_of
from patients.records import stages
from patients.records.display import label_of, value_of
from patients.records.entries import FIELD_LABELS, Entry
from patients.records.read import open_record
from patients.records.values import LONGEST_LETTER
from patients.views.editor import RecordEditor, editing, show_patient


class Piece(NamedTuple):
    """A stretch of a text, which is plain or else marks the findings that start in it."""

    text: str
    starts: tuple[int, ...] = ()
    status: str = ""
    title: str = ""


def pieces_of(text: str, findings: Iterable[Finding], catalogue: Catalogue) -> list[Piece]:
    """Findings that overlap share one mark."""
    groups: list[list[Finding]] = []
    ends: list[int] = []
    for finding in sorted(findings, key=lambda each: each.start):
        if groups and finding.start < ends[-1]:
            groups[-1].append(finding)
            ends[-1] = max(ends[-1], finding.end)
        else:
            groups.append([finding])
            ends.append(finding.end)
    pieces, done = [], 0
    for group, end in zip(groups, ends, strict=True):
        start, starts = group[0].start, tuple(dict.fromkeys(each.start for each in group))
        title = "; ".join(dict.fromkeys(_title(each, catalogue) for each in group))
        pieces += [Piece(text[done:start]), Piece(text[start:end], starts, group[0].status, title)]
        done = end
    return [*pieces, Piece(text[done:])]


def _title(finding: Finding, catalogue: Catalogue) -> str:
    key = finding.variable
    label = (
        label_of(key, catalogue)
        if key in catalogue or key in FIELD_LABELS
        else key.replace("_", " ").capitalize()
    )
    return label if finding.status == PRESENT else f"{label}: {finding.status}"


@editing
def from_text(editor: RecordEditor, target: str) -> HttpResponse:
    """Asks for the text, or takes a stored one by `?note=`, and then shows what it proposes."""
    request, data = editor.request, editor.data or {}
    encounter = None if target in NEW_TARGETS else editor.current.encounter_with_key(target)
    stored = note_with_key(editor.current, request.GET["note"]) if "note" in request.GET else None
    text, review = data.get("text", stored.text if stored else ""), None
    if editor.data is not None or stored:
        try:
            if upload := request.FILES.get("file"):
                text = text_of(upload.read(LARGEST_BYTES + 1))
            is_reviewed = "version" in data and "set_order" not in data
            review = TextReview(
                editor.patient,
                editor.current,
                editor.catalogue,
                text,
                target,
                _choices(data) if is_reviewed else None,
                date=data.get("date", "") if is_reviewed else "",
                date_order=data.get("set_order") or data.get("order", ""),
            )
            if request.method == "POST" and is_reviewed and review.is_valid:
                return _save(editor, review, is_same_patient="same_patient" in data)
        except UserError as refusal:
            editor.refusal = str(refusal)
    context: dict[str, Any] = {"encounter": encounter, "target": target}
    if review is None:
        context |= {"text": text, "longest": LONGEST_LETTER, "largest": LARGEST_BYTES // 10**6}
        return editor.page("notes/paste", **context)
    return editor.page(
        "notes/review",
        **context | {"encounter": review.encounter},
        review=review,
        pieces=pieces_of(review.text, review.findings, editor.catalogue),
        groups=_groups(review, editor.catalogue),
        known=[line for line in review.lines if line.is_known],
        order=data.get("set_order") or data.get("order", ""),
        is_refused=is_reviewed,
    )


def _choices(data: Mapping[str, Any]) -> dict[str, Choice]:
    """A line's value is named "p.NAME". Its other inputs add ".accept", ".at", ".replaces", ".confirms"."""
    return {
        name[2:]: Choice(
            f"{name}.accept" in data,
            data[name],
            data.get(f"{name}.at"),
            data.get(f"{name}.replaces", ""),
            data.get(f"{name}.confirms", False),
        )
        for name in data
        if name.startswith("p.") and name.count(".") == 1
    }


def _save(editor: RecordEditor, review: TextReview, is_same_patient: bool) -> HttpResponse:
    encounter, _ = review.save(gate_of(editor.request), is_same_patient=is_same_patient)
    count = len(review.accepted)
    left = sum(not (line.is_accepted or line.is_known) for line in review.lines)
    said = f"The text is in the record, with {count or 'no'} new value{pluralize(count)} from it."
    messages.success(
        editor.request, said + (f" {left} {pluralize(left, 'was,were')} left out." if left else "")
    )
    return (
        redirect("admission", editor.patient.pk, encounter.key)
        if encounter.is_admission
        else redirect(editor.patient)
    )


def _groups(review: TextReview, catalogue: Catalogue) -> list[tuple[str, list[Line]]]:
    """What needs a decision comes first, and the rest in the order of the forms."""
    asked = stages.asked_keys(review.patient.hospital_id, catalogue)
    order = (
        list(dict.fromkeys(key for stage in stages.STAGES for key in asked[stage]))
        if review.is_admission
        else []
    )
    order += list(catalogue)
    titles = [*stages.STAGES.values(), *SECTIONS.values()]
    groups: dict[str, list[Line]] = {title: [] for title in ["To decide", *titles]}
    for line in sorted(review.lines, key=lambda line: order.index(line.variable.key)):
        if line.is_known:
            continue
        if not line.is_accepted or line.reading.refusal or line.is_conflict or line.proposal.doubt:
            title = "To decide"
        elif review.is_admission:
            title = stages.STAGES[_stage_of(line, asked)]
        else:
            title = SECTIONS[catalogue.section(line.variable.key)]
        groups[title].append(line)
    return [(title, lines) for title, lines in groups.items() if lines]


def _stage_of(line: Line, asked: Mapping[str, list[str]]) -> str:
    if line.takes_time:
        return stages.ARRIVAL if line.at is None else stages.STAY
    otherwise = stages.STAY if line.variable.is_known_later else stages.ARRIVAL
    return next((stage for stage in stages.STAGES if line.variable.key in asked[stage]), otherwise)


@form_page
def note(request: HttpRequest, patient_id: int, key: str) -> HttpResponse:
    """A POST removes it."""
    patient, record = open_record(gate_of(request), patient_id)
    shown, catalogue = note_with_key(record, key), current_catalogue(patient.hospital_id)
    if request.method == "POST":
        remove_note(gate_of(request), patient, record, shown)
        messages.success(
            request, "The text is removed, and its values stay. You can bring it back under History."
        )
        return redirect(patient)
    cited: list[tuple[tuple[int, int], Entry, str]] = sorted(
        (source.span, record.entries[slot], source.dose_of(record.entries[slot]))
        for slot, source in sources_in(record, patient.hospital_id).items()
        if source.note == shown
    )
    findings = read_findings(shown.text, vocabulary_of(catalogue))
    starts = {each.start for each in findings}
    # The vocabulary may have changed since a value was accepted.
    findings += [Finding(entry.variable, *span) for span, entry, _ in cited if span[0] not in starts]
    context = {
        "note": shown,
        "label": label_of(shown.entry.variable, catalogue),
        "encounter": record.encounter_of(shown.entry),
        "pieces": pieces_of(shown.text, findings, catalogue),
        "values": [
            (span[0], label_of(e.variable, catalogue), value_of(e, catalogue), dose)
            for span, e, dose in cited
        ],
    }
    return show_patient(request, "notes/note", patient, context)
