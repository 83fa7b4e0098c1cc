"""Writes the HL7 v2 acknowledgement of a message, even of one that cannot be parsed."""

import re
import secrets

from django.utils import timezone

# The second letter of MSA-1, and the condition from table 0357.
Verdict = tuple[str, ...]
ACCEPTED = ("A",)
ERROR = ("E", "102", "Data type error")
UNKNOWN_PATIENT = ("E", "204", "Unknown key identifier")  # Not AR, at which many senders stop their queue.
REJECTED = ("R", "207", "Application internal error")
_USUAL_HEADER = "MSH|^~\\&"
_HEADER = re.compile(r"MSH([^\w\s])([^\w\s]{4,5})\1[^\r\n\x0b\x1c]*", re.ASCII)


def acknowledgement(content: bytes, verdict: Verdict, text: str) -> bytes:
    """In the sender's separators. One that asks for accept acknowledgements (MSH-15) gets CA, CE or CR."""
    found = _HEADER.search(content[:4096].decode("latin-1"))
    header = found[0] if found else _USUAL_HEADER
    bar, separators = header[3], header[4:8]
    caret, escape = separators[0], separators[2]
    fields = ["MSH", bar, *header.split(bar)[1:], *[""] * 16]  # So that fields[n] is MSH-n.
    escapes = {
        ord(sign): f"{escape}{letter}{escape}" for sign, letter in zip(bar + separators, "FSRET", strict=True)
    }
    words = " ".join(text.split())[:500].encode("ascii", "replace").decode()
    words = "".join(filter(str.isprintable, words)).translate(escapes)
    event = [*fields[9].split(caret), ""][1]
    segments = [
        ["MSH", separators, fields[5] or "CardioMine", fields[6], fields[3], fields[4]],
        ["MSA", ("C" if fields[15] in ("AL", "ER", "SU") else "A") + verdict[0], fields[10], words],
    ]
    segments[0] += [f"{timezone.now():%Y%m%d%H%M%S%z}", "", caret.join(["ACK", event, "ACK"])]
    segments[0] += [secrets.token_hex(10), fields[11] or "P", fields[12] or "2.5"]
    if verdict != ACCEPTED:
        segments.append(["ERR", "", "", caret.join([*verdict[1:], "HL70357"]), "E", "", "", "", words])
    return "".join(bar.join(segment) + "\r" for segment in segments).encode("latin-1")
