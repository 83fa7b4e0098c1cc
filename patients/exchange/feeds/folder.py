"""Takes the files that are dropped into a folder, once their writers have finished them.

A file that was taken is deleted, since it may hold people who are not enrolled, and a receipt goes to done/.
Any other moves to failed/, beside the reason.
"""

import json
import logging
import os
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from django.db import Error as DatabaseError
from django.db.models import Max
from django.utils import timezone

from core.bulk_sql import in_chunks
from core.csv_files import UnreadableFile
from core.errors import UserError
from patients.exchange import importing
from patients.exchange.feeds import fhir_bundles
from patients.exchange.feeds.access import FeedGate, FeedStopped
from patients.exchange.feeds.intake import AT_ONCE, WORDS, Intake, Receipt
from patients.exchange.feeds.not_enrolled import EarlyMessages
from patients.exchange.feeds.parts import HL7, IN_RECORD, NOT_KEPT, Outcome
from patients.exchange.limits import MEGABYTE
from patients.exchange.mapping import Mapping
from patients.exchange.readers import hl7_segments
from patients.models import Batch, Feed, Transfer

if sys.platform == "linux":
    import fcntl

FILE_BYTES = 100 * MEGABYTE
QUIET_SECONDS = 2  # For which a file has to stay as it is.
QUIET_SECONDS_IF_CUT_OFF = 15
RECALL_SECONDS = 30  # Between two looks for people who have been enrolled since their messages came.
KEPT_FOR = timedelta(days=7)
_UNFINISHED = (".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", "~")
_ENDINGS = (b"\r", b"\n", b"\x1c", b"}", b"]")
_REASONS_LISTED = 100
_RECALLED = "came-before-enrolment-"
_NOT_ENROLLED = (
    "The patient is not enrolled, so nothing of theirs was stored. "
    "It is taken if they are enrolled within 48 hours, while this listener runs."
)
_NOT_BLANK = re.compile(r"\S")
logger = logging.getLogger(__name__)


class FolderWatcher:
    def __init__(self, intake: Intake, folder: Path) -> None:
        self._intake, self._folder = intake, folder
        self._done, self._failed = folder / "done", folder / "failed"
        self._seen: dict[Path, tuple[tuple[int, int], float]] = {}  # Each file's state, and since when.
        self._early, self._recalled_at = EarlyMessages(intake.feed.hospital_id), time.monotonic()
        self._make_own_folders()

    def look(self) -> None:
        """Call it every second or so. A file stays where it is while the feed or the database is stopped."""
        self._make_own_folders()
        self._delete_old()
        self._recall_early()
        for path, state in self._finished_files():
            try:
                summary, reasons = self._take(path)
            except FeedStopped:
                return
            except (UserError, OSError) as refusal:
                self._intake.count_refusal("A file could not be read")
                summary, reasons = "Nothing was stored.", [str(refusal)]
            except DatabaseError:
                raise
            except Exception:  # Or it would stand before the other files for ever.
                logger.exception("A file of feed %s could not be taken", self._intake.feed.pk)
                self._intake.count_refusal("The registry could not store it")
                summary = "Some of it may be stored."
                reasons = ["The registry failed. Its log has the place."]
            if _state(path) == state:  # Otherwise it has grown, and is taken again.
                self._put_away(path, summary, reasons)

    def _recall_early(self) -> None:
        """What came before its patient was enrolled becomes a file again, and is taken like any other."""
        if time.monotonic() - self._recalled_at < RECALL_SECONDS:
            return
        self._recalled_at = time.monotonic()
        for early in self._early.take_enrolled():
            bundle = b'{"resourceType": "Bundle", "entry": %b}' % early.content
            with (self._folder / f"{_RECALLED}{time.time_ns()}").open("xb") as file:
                os.fchmod(file.fileno(), 0o600)
                file.write(early.content + b"\r" if early.format == HL7 else bundle)

    def _make_own_folders(self) -> None:
        """Whoever may drop a file could leave a link, by which the listener would delete files elsewhere."""
        for own in (self._done, self._failed):
            if own.is_symlink():
                raise UserError(f"{own} has to be a folder, not a link.")
            own.mkdir(mode=0o700, exist_ok=True)

    def _finished_files(self) -> Iterator[tuple[Path, tuple[int, int]]]:
        now, before, self._seen = time.monotonic(), self._seen, {}
        for path in self._folder.iterdir():
            is_hidden = path.name.startswith((".", "~")) or path.name.lower().endswith(_UNFINISHED)
            if not is_hidden and not path.is_symlink() and path.is_file() and (state := _state(path)):
                self._seen[path] = (
                    before[path] if path in before and before[path][0] == state else (state, now)
                )
        for path, (state, since) in sorted(self._seen.items(), key=lambda each: each[1]):
            if now - since >= QUIET_SECONDS and _is_finished(path, now - since) and _state(path) == state:
                yield path, state

    def _take(self, path: Path) -> tuple[str, list[str]]:
        """What became of it, and why any of it was refused."""
        if path.stat().st_size > FILE_BYTES:
            raise UnreadableFile(f"A file is at most {FILE_BYTES // MEGABYTE} MB. Use `cardiomine import`.")
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip(b"\x0b \t\r\n")
        if content.startswith((b"MSH", b"FHS", b"BHS")):
            receipts = self._take_hl7(content)
        elif content.startswith((b"{", b"[")):
            receipts = self._take_fhir(content)
        else:
            return self._take_table(path)
        said = WORDS
        if not path.name.startswith(_RECALLED):
            said = WORDS | {Outcome.NOT_ENROLLED: _NOT_ENROLLED}
            self._early.remember(part for receipt in receipts for part in receipt.parts)
        counts = Counter(said.get(receipt.outcome, "It was refused.") for receipt in receipts)
        reasons = [
            f"Message {place}: {receipt.text}"
            for place, receipt in enumerate(receipts, 1)
            if receipt.outcome == Outcome.REFUSED
        ]
        return "\n".join(
            f"{count:,} of {len(receipts):,}: {words}" for words, count in counts.items()
        ), reasons

    def _take_hl7(self, content: bytes) -> list[Receipt]:
        lines = (line.decode("latin-1") for line in content.splitlines())
        messages = ["\r".join(each.values()).encode("latin-1") for each in hl7_segments.split(lines)]
        receipts = [each for some in in_chunks(messages, AT_ONCE) for each in self._intake.take(HL7, some)]
        # Nobody can be asked to send a file again, so what stood before its admission gets a second turn.
        parts = [(place, part) for place, receipt in enumerate(receipts) for part in receipt.parts]
        enrolled = {n for _, part in parts if part.outcome in IN_RECORD for n in part.numbers}
        early = {place for place, part in parts if part.outcome in NOT_KEPT and part.numbers & enrolled}
        for places in in_chunks(sorted(early), AT_ONCE):
            again = self._intake.take(HL7, [messages[place] for place in places])
            for place, receipt in zip(places, again, strict=True):
                receipts[place] = receipt
        return receipts

    def _take_fhir(self, content: bytes) -> list[Receipt]:
        entries = [entry for document in _documents(content) for entry in fhir_bundles.entries_of(document)]
        return [fhir_bundles.take_transaction(self._intake, entries)]

    def _take_table(self, path: Path) -> tuple[str, list[str]]:
        """All or nothing, as `cardiomine import` takes it."""
        self._intake.take(HL7, [])  # Stops here if the feed has stopped.
        feed = self._intake.feed
        if feed.enrolment != Feed.Enrol.ALL:
            check = importing.import_here(feed.hospital, [path], Mapping(), dry_run=True)
            counts, reasons = check.counts, _errors(check)
            Transfer.objects.filter(pk=check.pk).delete()  # It quotes people who may not be enrolled.
            if reasons or counts["new_patients"]:
                only_known = "It has patients who are not registered. A table enrols only under --enrol all."
                raise UserError(" ".join(reasons[:5]) or only_known)
        transfer = importing.import_here(feed.hospital, [path], Mapping(), by=FeedGate(feed).stands_for)
        if reasons := _errors(transfer):
            raise UserError(" ".join(reasons[:5]))
        self._intake.count_file()
        return f"It is stored, as import {transfer.pk}.", []

    def _put_away(self, path: Path, summary: str, reasons: list[str]) -> None:
        name = path.name[-60:]
        folder = self._failed if reasons else self._done
        if os.path.lexists(folder / name) or os.path.lexists(folder / f"{name}.txt"):
            name = f"{time.time_ns()}-{name}"
        with (folder / f"{name}.txt").open("x", encoding="utf-8") as receipt:
            receipt.write("\n".join([summary, *reasons[:_REASONS_LISTED], ""]))
        if reasons:
            path.replace(folder / name)
        else:
            path.unlink()

    def _delete_old(self) -> None:
        """And all from before the hospital's last erasure, since even a file's name can be a patient's."""
        kept = [path for folder in (self._done, self._failed) for path in folder.iterdir() if path.is_file()]
        if not kept:
            return
        oldest = timezone.now() - KEPT_FOR
        erasures = Batch.objects.filter(hospital_id=self._intake.feed.hospital_id, kind=Batch.Kind.ERASURE)
        erased_at = erasures.filter(written_at__gt=oldest).aggregate(last=Max("written_at"))["last"]
        for path in kept:
            if path.stat().st_ctime < (erased_at or oldest).timestamp():
                path.unlink()


def _state(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_mtime_ns, status.st_size


def _is_finished(path: Path, quiet_seconds: float) -> bool:
    """A file that ends within a line gets longer to grow. An empty one has only been opened."""
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            looks_whole = file.read(1) in _ENDINGS
            is_quiet = looks_whole or quiet_seconds >= QUIET_SECONDS_IF_CUT_OFF
            return bool(size) and is_quiet and not _is_open_for_writing(file.fileno())
    except OSError:
        return quiet_seconds >= QUIET_SECONDS_IF_CUT_OFF  # Taking it says why it cannot be read.


def _is_open_for_writing(descriptor: int) -> bool:
    """Linux refuses a read lease on such a file. False where there is no telling."""
    if sys.platform == "linux":
        try:
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # A broken lease must not end us.
            fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError as refusal:
            return isinstance(refusal, BlockingIOError)
    return False


def _documents(content: bytes) -> Iterator[object]:
    """One JSON document, or one to a line."""
    try:
        text, place, decoder = content.decode(), 0, json.JSONDecoder()
        while start := _NOT_BLANK.search(text, place):
            document, place = decoder.raw_decode(text, start.start())
            yield from document if isinstance(document, list) else [document]
    except (ValueError, RecursionError):
        raise UnreadableFile("It is not valid JSON in UTF-8.") from None


def _errors(transfer: Transfer) -> list[str]:
    return [
        f"Row {error['row']}: {error['message']}" if error["row"] else error["message"]
        for error in transfer.details.get("errors", [])
    ]
