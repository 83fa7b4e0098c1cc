"""Letters as PDF, Word and text files, and the files that cannot be read."""

import io
import zipfile
import zlib

import docx
import pypdf
import pytest
import typst
from pypdf.generic import NameObject, StreamObject

from core.errors import UserError
from patients.exchange.readers.documents import text_of
from patients.notes.reader import read_findings
from tests.notes.letters import HEADED, LABORATORY


def found_in(text):
    return [
        (f.variable, f.value, f.units, f.status, f.answer, f.date, f.clock, f.moment)
        for f in read_findings(text)
    ]


def saved(write):
    write(file := io.BytesIO())
    return file.getvalue()


def word_file(text):
    """The first line goes into the page's header, and lines with columns into a table."""
    document, table = docx.Document(), None
    first, *lines = text.splitlines()
    document.sections[0].header.paragraphs[0].text = first
    for line in lines:
        cells = [cell.strip() for cell in line.split("   ") if cell.strip()]
        if len(cells) > 3:
            table = table or document.add_table(0, 5)
            for cell, said in zip(table.add_row().cells, cells, strict=False):
                cell.text = said
        else:
            document.add_paragraph(line)
    return saved(document.save)


@pytest.fixture(scope="module")
def pdf():
    source = b"#set text(size: 9pt, hyphenate: false)\n#sys.inputs.letter"
    return typst.compile(source, sys_inputs={"letter": HEADED}, ignore_system_fonts=True)


def test_a_letter_reads_the_same_from_every_kind_of_file(pdf):
    locked_against_printing = pypdf.PdfWriter(clone_from=io.BytesIO(pdf))
    locked_against_printing.encrypt("", "owner", algorithm="AES-256")
    files = [pdf, saved(locked_against_printing.write), word_file(HEADED)]
    files += [HEADED.replace("\n", "\r\n").encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")]
    for content in files:
        assert found_in(text_of(content)) == found_in(HEADED)
    report = text_of(word_file(LABORATORY))
    assert found_in(report) == found_in(LABORATORY) and "VARNEK" in report


def test_a_file_that_cannot_be_read_gets_a_message_that_names_the_cause(pdf):
    scan, long, encrypted, bomb = (pypdf.PdfWriter(clone_from=io.BytesIO(pdf)) for _ in range(4))
    scan.remove_text()
    for _ in range(40):
        long.add_blank_page()
    encrypted.encrypt("secret", algorithm="AES-256")
    stream = StreamObject()
    stream.set_data(zlib.compress(b"0 0 m " * 2_000_000))
    stream[NameObject("/Filter")] = NameObject("/FlateDecode")
    bomb.pages[0].replace_contents(stream)

    def zipped(file, size):
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("word/document.xml", b" " * size)

    office = b"\xd0\xcf\x11\xe0"
    for content, cause in [
        (saved(scan.write), "a scan"),
        (b"\xff\xd8\xff\xe0", "a scan"),
        (saved(long.write), "more than 40 pages"),
        (saved(encrypted.write), "password"),
        (office + "EncryptedPackage".encode("utf-16-le"), "password"),
        (office, "older format"),
        (saved(bomb.write), "once it is unpacked"),
        (saved(lambda file: zipped(file, 6_000_000)), "once it is unpacked"),
        (saved(lambda file: zipped(file, 10)), "not a Word document"),
        (pdf[:600], "damaged"),
        (bytes(range(256)) * 9, "not a PDF, Word or text file"),
        (b"", "no text"),
        (b"word " * 7000, "more than 32,000 characters"),
        (bytes(20_000_001), "larger than 20 MB"),
    ]:
        with pytest.raises(UserError, match=cause):
            text_of(content)
