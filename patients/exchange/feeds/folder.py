"""Takes the files that are dropped into a folder, once their writers have finished them.

A file that was taken is deleted, since it may hold people who are not enrolled, and a receipt goes to done/.
What was refused of it goes to failed/, beside the reason.
"""

import json
import logging
import os
import re
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from cryptography.fernet import InvalidToken
from django.db import Error as DatabaseError
from django.db.models import Max
from django.utils import timezone

from accounts.keys import cipher
from core.bulk_sql import in_chunks
from core.csv_files import UnreadableFile
from core.errors import UserError
from patients.exchange import importing
from patients.exchange.feeds import fhir_bundles, health
from patients.exchange.feeds.access import FeedGate, FeedStopped
from patients.exchange.feeds.intake import AT_ONCE, WORDS, Intake, Receipt
from patients.exchange.feeds.parts import FHIR, HL7, IN_RECORD, NOT_KEPT, Outcome
from patients.exchange.limits import MEGABYTE
from patients.exchange.mapping import Mapping
from patients.exchange.readers import hl7_segments
from patients.models import Batch, Feed, HeldMessage, Transfer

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
_SEALED = ".sealed"
_NOTHING_STORED = "Nothing was stored."
_ONLY_KNOWN = (
    "It has patients who are not registered, so it is kept encrypted. A table enrols only under --enrol all. "
    "Move it back to have it tried again."
)
_NOT_BLANK = re.compile(r"\S")
logger = logging.getLogger(__name__)


class Taken(NamedTuple):
    summary: str
    reasons: Sequence[str] = ()  # Why any of it was refused.
    refused: bytes | None = None  # What goes to failed/, if not the file as it is.
    ending: str = ""  # Added to its name there.


class FolderWatcher:
    def __init__(self, intake: Intake, folder: Path) -> None:
        self._intake, self._folder = intake, folder
        self._done, self._failed = folder / "done", folder / "failed"
        self._seen: dict[Path, tuple[tuple[int, int], float]] = {}  # Each file's state, and since when.
        self._recalled_at = timezone.now()
        self._make_own_folders()

    def look(self) -> None:
        """Call it every second or so. A file stays where it is while the feed or the database is stopped."""
        self._make_own_folders()
        self._delete_old()
        self._recall_early()
        for path, state in self._finished_files():
            try:
                taken = self._take(path)
            except FeedStopped:
                return
            except (UserError, OSError) as refusal:
                self._intake.count_refusal("A file could not be read")
                taken = Taken(_NOTHING_STORED, [str(refusal)])
            except DatabaseError:
                raise
            except Exception:  # Or it would stand before the other files for ever.
                logger.exception("A file of feed %s could not be taken", self._intake.feed.pk)
                self._intake.count_refusal("The registry could not store it")
                taken = Taken("Some of it may be stored.", ["The registry failed. Its log has the place."])
            if _state(path) == state:  # Otherwise it has grown, and is taken again.
                self._put_away(path, taken)

    def _recall_early(self) -> None:
        """Releases the messages of people whom a form or an import has registered, before the hourly job."""
        now, feed = timezone.now(), self._intake.feed
        if (now - self._recalled_at).total_seconds() < RECALL_SECONDS:
            return
        health.mark_registered_since(feed, self._recalled_at - timedelta(seconds=RECALL_SECONDS))
        self._recalled_at = now
        due = feed.held.filter(is_due=True, reason=HeldMessage.Reason.EARLY).order_by("received_at", "pk")
        with suppress(FeedStopped):
            for ids in in_chunks(list(due.values_list("pk", flat=True)), AT_ONCE):
                self._intake.replay(ids)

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

    def _take(self, path: Path) -> Taken:
        if path.name.endswith(_SEALED):
            return self._take_sealed(path)
        if path.stat().st_size > FILE_BYTES:
            raise UnreadableFile(f"A file is at most {FILE_BYTES // MEGABYTE} MB. Use `cardiomine import`.")
        content = path.read_bytes().removeprefix(b"\xef\xbb\xbf").lstrip(b"\x0b \t\r\n")
        if content.startswith((b"MSH", b"FHS", b"BHS")):
            return self._take_hl7(content)
        return self._take_fhir(content) if content.startswith((b"{", b"[")) else self._take_table(path)

    def _take_hl7(self, content: bytes) -> Taken:
        lines = (line.decode("latin-1") for line in content.splitlines())
        messages = ["\r".join(each.values()).encode("latin-1") for each in hl7_segments.split(lines)]
        take = partial(self._intake.take, HL7, is_from_file=True)
        receipts = [each for some in in_chunks(messages, AT_ONCE) for each in take(some)]
        # Even a feed that holds nothing gives a second turn to what stood before its admission.
        parts = [(place, part) for place, receipt in enumerate(receipts) for part in receipt.parts]
        enrolled = {n for _, part in parts if part.outcome in IN_RECORD for n in part.numbers}
        early = {place for place, part in parts if part.outcome in NOT_KEPT and part.numbers & enrolled}
        for places in in_chunks(sorted(early), AT_ONCE):
            for place, receipt in zip(places, take([messages[place] for place in places]), strict=True):
                receipts[place] = receipt
        for _, part in parts:
            if part.outcome == Outcome.EARLY and part.numbers & enrolled:  # Its admission has released it.
                part.outcome = Outcome.HELD if part.refusals else Outcome.STORED
        refused = (
            each.rstrip(b"\r") + b"\r"
            for message, receipt in zip(messages, receipts, strict=True)
            for each in ([message] if receipt.unreadable else [part.content for part in receipt.refused])
        )
        return _taken(receipts, b"".join(refused))

    def _take_fhir(self, content: bytes) -> Taken:
        entries = [entry for document in _documents(content) for entry in fhir_bundles.entries_of(document)]
        (receipt,) = self._intake.take(FHIR, [fhir_bundles.content_of(entries)], is_from_file=True)
        if receipt.unreadable:
            return _taken([receipt], None)
        rows = sorted({row for part in receipt.refused for row in part.rows})
        refused = {"resourceType": "Bundle", "type": "collection", "entry": [entries[n - 1] for n in rows]}
        return _taken([receipt], json.dumps(refused, indent=1).encode())

    def _take_table(self, path: Path) -> Taken:
        """All or nothing, as `cardiomine import` takes it."""
        self._intake.take(HL7, [])  # Stops here if the feed has stopped.
        feed = self._intake.feed
        if feed.enrolment != Feed.Enrol.ALL:
            check = importing.import_here(feed.hospital, [path], Mapping(), dry_run=True)
            counts, reasons = check.counts, _errors(check)
            Transfer.objects.filter(pk=check.pk).delete()  # It quotes people who may not be enrolled.
            if counts.get("new_patients"):
                self._intake.count_refusal("A file could not be read")
                why = [_ONLY_KNOWN, *reasons[:5]]
                return Taken(_NOTHING_STORED, why, cipher().encrypt(path.read_bytes()) + b"\n", _SEALED)
            if reasons:
                raise UserError(" ".join(reasons[:5]))
        transfer = importing.import_here(feed.hospital, [path], Mapping(), by=FeedGate(feed).stands_for)
        if reasons := _errors(transfer):
            raise UserError(" ".join(reasons[:5]))
        self._intake.count_file()
        return Taken(f"It is stored, as import {transfer.pk}.")

    def _take_sealed(self, path: Path) -> Taken:
        """A table that somebody has moved back from failed/."""
        try:
            content = cipher().decrypt(path.read_bytes()) if path.stat().st_size < 2 * FILE_BYTES else None
        except InvalidToken:
            content = None
        if content is None:
            raise UnreadableFile("It was not encrypted with this registry's key.")
        with TemporaryDirectory() as folder:
            (table := Path(folder, path.stem)).write_bytes(content)
            return self._take_table(table)._replace(refused=None, ending="")

    def _put_away(self, path: Path, taken: Taken) -> None:
        summary, reasons, refused, ending = taken
        name = path.name[-60:] + ending
        folder = self._failed if reasons else self._done
        if os.path.lexists(folder / name) or os.path.lexists(folder / f"{name}.txt"):
            name = f"{time.time_ns()}-{name}"
        with (folder / f"{name}.txt").open("x", encoding="utf-8") as receipt:
            receipt.write("\n".join([summary, *reasons[:_REASONS_LISTED], ""]))
        if reasons and refused is None:
            path.replace(folder / name)
            return
        if reasons and refused:
            with (folder / name).open("xb") as file:
                file.write(refused)
                file.flush()
                os.fsync(file.fileno())  # It is about to be the only copy.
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


def _taken(receipts: list[Receipt], refused: bytes | None) -> Taken:
    counts = Counter(WORDS.get(receipt.outcome, "It was refused, or a part of it.") for receipt in receipts)
    reasons = [
        f"Message {place}: {receipt.text}"
        for place, receipt in enumerate(receipts, 1)
        if receipt.outcome == Outcome.REFUSED
    ]
    summary = "\n".join(f"{count:,} of {len(receipts):,}: {words}" for words, count in counts.items())
    return Taken(summary, reasons, refused)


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
