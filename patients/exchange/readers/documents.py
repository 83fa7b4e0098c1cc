"""Gets the text out of a letter or report that comes as a PDF, Word or text file."""

import io
import logging
import re
import time
import zipfile
from typing import Any

from core.csv_files import UnreadableFile, decode
from patients.records.values import LONGEST_LETTER

LARGEST_BYTES, MOST_PAGES = 20_000_000, 40
_LARGEST_UNPACKED, _LARGEST_PART, _MOST_PARTS = 60_000_000, 5_000_000, 2_000
_MOST_PDF_SECONDS, _MOST_DRAWING_STEPS = 5, 300_000
_PICTURES = (b"\x89PNG", b"\xff\xd8\xff", b"II*\0", b"MM\0*", b"GIF8")
_OLD_OFFICE = b"\xd0\xcf\x11\xe0"
_UNPRINTABLE = re.compile("\x1b\\[[0-9;]{0,20}m|[\0-\x08\x0e-\x1f\ud800-\udfff\ufeff]")
_WORD_MARKS = {"tab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
_INSTEAD = "Copy its text and paste that, or save it as PDF, DOCX or plain text."
_SCAN = "It is a scan or a picture, with no text in it. Use the original letter, or type the values."
_ENCRYPTED = "It is protected by a password. Open it, and paste its text or save a copy without the password."
_TOO_INTRICATE = f"It holds far more than a letter does once it is unpacked. {_INSTEAD}"

logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # Its warnings quote the file.


def plain_text(text: str) -> str:
    """As it is stored, so that a place in it stays the same through a browser's form."""
    text = _UNPRINTABLE.sub("", re.sub(r"\r\n?|[\v\f]", "\n", text)).strip()
    if not text:
        raise UnreadableFile("There is no text to read.")
    if len(text) > LONGEST_LETTER:
        raise UnreadableFile(
            f"The text has more than {LONGEST_LETTER:,} characters, which is about ten pages. "
            "Paste the part that you need."
        )
    return text


def text_of(content: bytes) -> str:
    """The kind of file is told from its content, whatever its name."""
    if len(content) > LARGEST_BYTES:
        raise UnreadableFile(f"The file is larger than {LARGEST_BYTES // 10**6} MB. Paste its text instead.")
    if b"%PDF-" in content[:1024]:
        return plain_text(_pdf_text(content))
    if content.startswith(b"PK\3\4"):
        return plain_text(_word_text(content))
    if content.startswith(_PICTURES):
        raise UnreadableFile(_SCAN)
    if content.startswith(_OLD_OFFICE) and "EncryptedPackage".encode("utf-16-le") in content:
        raise UnreadableFile(_ENCRYPTED)
    if content.startswith((_OLD_OFFICE, b"{\\rtf")):
        raise UnreadableFile(f"It is in an older format, such as DOC or RTF. {_INSTEAD}")
    text = decode(content[: 8 * LONGEST_LETTER])
    if "\0" in text or text.count("\ufffd") > len(text) / 50:
        raise UnreadableFile(f"It is not a PDF, Word or text file. {_INSTEAD}")
    return plain_text(text)


def _pdf_text(content: bytes) -> str:
    import pypdf  # Slow to import.

    deadline = time.thread_time() + _MOST_PDF_SECONDS

    def check_time(*step: Any) -> None:
        if time.thread_time() > deadline:
            raise UnreadableFile(_TOO_INTRICATE)

    packings = ("zlib", "lzw", "run_length", "brotli", "ascii85", "array_based_stream")
    limits: dict[str, Any] = {f"{packing}_maximum_output_length": _LARGEST_PART for packing in packings}
    pages: list[str] = []
    try:
        with pypdf.apply_configuration(**limits, stream_parsing_work_maximum_count=_MOST_DRAWING_STEPS):
            document = pypdf.PdfReader(io.BytesIO(content))
            if len(document.pages) > MOST_PAGES:
                raise UnreadableFile(f"It has more than {MOST_PAGES} pages. Paste the part that you need.")
            for page in document.pages:
                check_time()
                pages.append(page.extract_text(visitor_operand_before=check_time))
    except UnreadableFile:
        raise
    except pypdf.errors.FileNotDecryptedError:
        raise UnreadableFile(_ENCRYPTED) from None
    except pypdf.errors.LimitReachedError:
        raise UnreadableFile(_TOO_INTRICATE) from None
    except Exception:  # On a damaged file, pypdf raises errors of any kind.
        raise UnreadableFile(f"The PDF is damaged. {_INSTEAD}") from None
    if not any(letter.isalpha() for page in pages for letter in page):
        raise UnreadableFile(_SCAN)
    return "\n".join(page if page.strip() else f"[Page {n} has no text.]" for n, page in enumerate(pages, 1))


def _word_text(content: bytes) -> str:
    import docx  # Slow to import.

    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            parts = archive.infolist()
        sizes = [part.file_size for part in parts if "media/" not in part.filename]
        is_huge = sum(part.file_size for part in parts) > _LARGEST_UNPACKED or sum(sizes) > _LARGEST_PART
        if is_huge or len(parts) > _MOST_PARTS:
            raise UnreadableFile(_TOO_INTRICATE)
        if any(part.flag_bits & 1 for part in parts):
            raise UnreadableFile(_ENCRYPTED)
        document = docx.Document(io.BytesIO(content))
        # A page's header often names the patient.
        headers = [
            link.target_part for link in document.part.rels.values() if link.reltype.endswith("/header")
        ]
        texts = [_text_in(part.element) for part in [*headers, document.part]]
    except UnreadableFile:
        raise
    except Exception:  # As above, for zipfile, lxml and python-docx.
        raise UnreadableFile(f"It is not a Word document, or it is damaged. {_INSTEAD}") from None
    if not "".join(texts).strip() and any("media/" in part.filename for part in parts):
        raise UnreadableFile(_SCAN)
    return "".join(dict.fromkeys(texts))


def _text_in(element: Any) -> str:
    """A table's row becomes one line. Unlike python-docx's own text, this has text boxes and form fields."""
    name = element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
    if name == "t":
        return element.text or ""
    if name in ("pPr", "Fallback", "del", "moveFrom"):
        return ""
    inside = "".join(map(_text_in, element))
    if name == "tc":
        return inside.strip() + "\t"
    return inside.rstrip("\t") + "\n" if name in ("p", "tr") else _WORD_MARKS.get(name, inside)
