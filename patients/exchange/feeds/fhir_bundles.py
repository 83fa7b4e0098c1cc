"""Takes FHIR transaction and batch bundles from a feed, and writes the bundles that answer them."""

import json
from collections.abc import Sequence
from typing import Any

from core.errors import UserError
from core.parsers import why_unstorable
from patients.exchange.feeds.intake import WORDS, Intake, Receipt
from patients.exchange.feeds.parts import FHIR, Outcome
from patients.exchange.limits import MEGABYTE
from patients.exchange.readers.fhir_deletions import deleted_by
from patients.exchange.readers.fhir_stream import Json, is_deletion

BUNDLE_BYTES = 20 * MEGABYTE
MOST_ENTRIES = 10_000
_MOST_PASSES = 5
_OK, _WAITING, _NOT_TAKEN = "200 OK", "202 Accepted", "422 Unprocessable Entity"
_STATUSES = {Outcome.HELD: _WAITING, Outcome.EARLY: _WAITING, Outcome.NOT_ENROLLED: _NOT_TAKEN}


class RefusedBundle(UserError):
    """Nothing of it was stored. `problems` are by the place of the entry, from 1, or 0 for the whole."""

    def __init__(self, problems: dict[int, str]) -> None:
        super().__init__(" ".join(dict.fromkeys(problems.values())))
        self.problems = problems


def operation_outcome(problems: dict[int, str], code: str, severity: str = "error") -> Json:
    issues = [
        {"severity": severity, "code": code, "diagnostics": words}
        | ({"expression": [f"Bundle.entry[{place - 1}]"]} if place else {})
        for place, words in problems.items()
    ]
    return {"resourceType": "OperationOutcome", "issue": issues}


def take_bundle(intake: Intake, bundle: Json) -> Json:
    """Raises `RefusedBundle` if a transaction cannot be taken whole."""
    kind = bundle.get("type")
    if bundle.get("resourceType") != "Bundle" or kind not in ("transaction", "batch"):
        raise UserError("Send a Bundle of the type transaction or batch.")
    entries = entries_of(bundle)
    problems = {place: why for place, entry in enumerate(entries, 1) if (why := _objection(entry, kind))}
    if kind == "batch":
        responses = _take_batch(intake, entries, problems)
    else:
        if problems:
            intake.count_refusal("It could not be read")
            raise RefusedBundle(problems)
        receipt = take_transaction(intake, entries)
        outcomes = {part.outcome for part in receipt.parts} - {Outcome.LEFT_OUT}
        if receipt.outcome == Outcome.REFUSED or outcomes == {Outcome.NOT_ENROLLED}:
            raise RefusedBundle(_problems(receipt, range(1, len(entries) + 1)))
        responses = _responses(receipt, range(1, len(entries) + 1))
    answered = [{"response": responses[place]} for place in sorted(responses)]
    return {"resourceType": "Bundle", "type": f"{kind}-response"} | ({"entry": answered} if answered else {})


def entries_of(document: Any) -> list[Any]:
    """Of a bundle. A lone resource is one entry."""
    if not (isinstance(document, dict) and document.get("resourceType") == "Bundle"):
        return [{"resource": document}]
    if not isinstance(entries := document.get("entry", []), list):
        raise UserError("A Bundle's entry has to be a list.")
    if len(entries) > MOST_ENTRIES:
        raise UserError(f"A Bundle has at most {MOST_ENTRIES:,} entries. Send fewer at a time.")
    return entries


def take_transaction(intake: Intake, entries: Sequence[Any], *, is_counted: bool = True) -> Receipt:
    return intake.take(FHIR, [content_of(entries)], is_counted=is_counted)[0]


def content_of(entries: Sequence[Any]) -> bytes:
    """As an `Intake` takes them."""
    if why := next(filter(None, map(_objection, entries)), ""):
        raise UserError(why)
    kept = [
        {"request": entry["request"], "response": entry.get("response")}
        if is_deletion(entry)
        else {"fullUrl": entry.get("fullUrl", ""), "resource": entry["resource"]}
        for entry in entries
    ]
    return json.dumps(kept).encode()


def _objection(entry: Any, kind: str = "") -> str:
    if not isinstance(entry, dict):
        return "An entry has to be an object."
    request, resource = entry.get("request"), entry.get("resource")
    method = request.get("method") if isinstance(request, dict) else None
    if method in ("GET", "HEAD"):
        return "A feed may not read."
    if method == "DELETE":
        return (
            why_unstorable(entry)
            if deleted_by(entry)
            else "Delete one resource by its id, as in Observation/1."
        )
    if method == "PATCH":
        return "Send the whole resource by POST or PUT."
    if kind and method not in ("POST", "PUT"):
        return f"Each entry of a {kind} needs a request whose method is POST, PUT or DELETE."
    if not (isinstance(resource, dict) and isinstance(resource.get("resourceType"), str)):
        return 'An entry needs a resource with a "resourceType".'
    if resource["resourceType"] == "Bundle":
        return "A Bundle may not hold another."
    return why_unstorable(resource)


def _take_batch(intake: Intake, entries: list[Any], problems: dict[int, str]) -> dict[int, Json]:
    """Takes it as a transaction, again and again without the entries that were refused."""
    responses: dict[int, Json] = {}
    for _ in range(_MOST_PASSES):
        if not (places := [place for place in range(1, len(entries) + 1) if place not in problems]):
            break
        receipt = take_transaction(intake, [entries[place - 1] for place in places], is_counted=False)
        if receipt.outcome != Outcome.REFUSED:
            responses = _responses(receipt, places)
            break
        if receipt.unreadable:
            raise RefusedBundle({0: receipt.unreadable})
        problems |= _problems(receipt, places)
    if problems:
        intake.count_refusal("A value was not valid", is_received=not responses)
    left = "It was not tried, because so many others were refused. Send it again."
    return {
        place: responses.get(place)
        or {
            "status": "400 Bad Request",
            "outcome": operation_outcome({0: problems.get(place, left)}, "invalid"),
        }
        for place in range(1, len(entries) + 1)
    }


def _problems(receipt: Receipt, places: Sequence[int]) -> dict[int, str]:
    found = {places[part.rows[row - 1] - 1]: why for part in receipt.parts for row, why in part.refusals}
    return found or {0: receipt.text}


def _responses(receipt: Receipt, places: Sequence[int]) -> dict[int, Json]:
    """They give no location: a feed may not read, and goes on naming resources by its own ids."""
    said = dict.fromkeys(places, (_OK, WORDS[Outcome.LEFT_OUT]))
    for part in receipt.parts:
        outcome = Outcome.STORED if part.outcome == Outcome.UNMAPPED else part.outcome
        for place in part.rows:
            said[places[place - 1]] = (_STATUSES.get(outcome, _OK), WORDS[outcome])
        if outcome in (Outcome.STORED, Outcome.UNCHANGED, Outcome.LEFT_OUT):
            unknown = set(map(str, part.unknown_codes)) if part.outcome == Outcome.UNMAPPED else ()
            for row, reason, code in part.message.left_out:
                said[places[part.rows[row - 1] - 1]] = (
                    (_WAITING, WORDS[Outcome.UNMAPPED])
                    if code in unknown
                    else (_OK, f"Left out. {reason}: {code}")
                )
    return {
        place: {
            "status": status,
            "outcome": operation_outcome({0: words}, "business-rule")
            if status == _NOT_TAKEN
            else operation_outcome({0: words}, "informational", "information"),
        }
        for place, (status, words) in said.items()
    }
