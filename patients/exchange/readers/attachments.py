"""Reads the letters and reports that FHIR and HL7 messages carry. Nothing is fetched from an address."""

import base64
import html
import re
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import EmailMessage

from core.csv_files import UnreadableFile, decode
from patients.exchange.messages.clock import Moment
from patients.exchange.messages.message import NotLoaded, Statement, Status, short_hash
from patients.exchange.messages.vocabulary import Vocabulary, dated
from patients.exchange.readers.documents import plain_text, text_of
from patients.exchange.readers.fhir_elements import start_of, text
from patients.exchange.readers.fhir_stream import Json
from patients.records.entries import LETTER, Entry
from patients.records.values import read_entry

UNREADABLE = "A document whose text cannot be read"
_FILE_TYPES = re.compile("pdf|word|docx|octet")
_HIDDEN_HTML = re.compile(r"<(head|style|script)\b.*?(?:</\1>|\Z)|<!--.*?(?:-->|\Z)", re.I | re.S)
_LINE_END_HTML = re.compile(r"<(?:br|/p|/div|/li|/tr|/h\d)\b[^<>]*>", re.I)


@contextmanager
def leaving_out_unreadable() -> Iterator[None]:
    """A scan is listed with its reason, and does not hold up the results that came with it."""
    try:
        yield
    except UnreadableFile as refusal:
        raise NotLoaded(UNREADABLE, str(refusal).partition(". ")[0].rstrip(".")) from None


def from_base64(data: str) -> bytes:
    try:
        return base64.b64decode("".join(data.split()) + "==")
    except ValueError:
        raise UnreadableFile("It is not valid Base64.") from None


def attached_text(content: bytes, media_type: str) -> str:
    header = EmailMessage()
    header["Content-Type"] = " ".join(media_type[:200].split())
    kind, charset = media_type.lower().partition(";")[0], header.get_content_charset()
    if not kind or _FILE_TYPES.search(kind):
        return text_of(content)
    if not re.search("plain|html|^text/?$", kind):
        raise UnreadableFile(f"It is {kind[:60]}, and not text, PDF or Word.")
    try:
        written = content.decode(charset) if charset else decode(content)
    except (LookupError, ValueError):
        raise UnreadableFile("It is not in the character set that it states.") from None
    if "html" in kind:
        lines = _LINE_END_HTML.sub("\n", " ".join(_HIDDEN_HTML.sub("", written).split()))
        written = html.unescape(re.sub(r"<[/!?a-zA-Z][^<>]*>", "", re.sub(r"(?i)</t[dh]>", "\t", lines)))
    return plain_text(written)


def dated_letter(
    written: str, moment: Moment, source_id: str, status: Status, vocabulary: Vocabulary
) -> Entry:
    """It has no time of day, so that two letters of one minute are never taken for versions of one."""
    if moment.when.day is None:
        raise NotLoaded("No date", "Letter or report")
    entry = read_entry(vocabulary.catalogue, LETTER, written)
    source_id = source_id or short_hash(written)
    return dated(entry._replace(is_correction=status is Status.CORRECTED), moment, source_id)


def attachments_of(body: Json) -> list[Json]:
    """Those of a DocumentReference or DiagnosticReport that hold their content."""
    listed = body.get("presentedForm") or [each.get("attachment") for each in body.get("content", [])]
    return [each for each in listed if text(each, "data")]


def read_attached_letter(body: Json, statement: Statement, vocabulary: Vocabulary) -> Statement:
    """Its attachments are one document in several formats, so the first that can be read stands for all."""
    reason = NotLoaded("A document that is only linked to", body["resourceType"])
    for attachment in sorted(
        attachments_of(body), key=lambda each: "text/plain" not in text(each, "contentType")
    ):
        try:
            with leaving_out_unreadable():
                written = attached_text(from_base64(attachment["data"]), text(attachment, "contentType"))
        except NotLoaded as unreadable:
            reason = unreadable
            continue
        period = (text(body, "context", "period", end) for end in ("end", "start"))
        day = text(body, "date") or max(period) or start_of(body, "effective") or text(body, "issued")
        moment = vocabulary.moment(text(attachment, "creation") or day)
        letter = dated_letter(written, moment, statement.source_id, statement.status, vocabulary)
        return statement._replace(entries=(letter,))
    raise reason
