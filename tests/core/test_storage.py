import io
import random

import pytest
from django.core.files.storage import default_storage

from core.downloads import download
from core.errors import UserError
from core.models import Chunk
from core.storage import CHUNK_BYTES
from hospitals.models import Ticket
from patients.exchange import storage
from patients.models import Transfer

LARGE = random.Random(0).randbytes(2 * CHUNK_BYTES + 5)


def document_of(content):
    return Ticket.objects.create(kind="problem").documents.create(name="a.pdf", size=0, content=content)


@pytest.mark.django_db
@pytest.mark.parametrize("size", [0, 1, CHUNK_BYTES, len(LARGE)])
def test_a_file_comes_back_as_it_was(size):
    document = document_of(LARGE[:size])
    document.refresh_from_db()
    response = download(document.content, 'ü"\u202e.pdf')
    assert bytes(document.content) == response.getvalue() == LARGE[:size]
    assert (response["Content-Length"], response["Cache-Control"]) == (str(size), "no-store")


@pytest.mark.django_db
def test_reading_fetches_only_the_chunks_that_it_needs(django_assert_num_queries):
    file = default_storage.open(document_of(LARGE).content.name)
    with django_assert_num_queries(2):
        file.seek(-10, io.SEEK_END)
        assert file.read() == LARGE[-10:]


@pytest.mark.django_db
def test_a_cascade_deletes_a_rows_file_and_no_other():
    gone, kept = document_of(LARGE), document_of(b"kept")
    Ticket.objects.filter(pk=gone.ticket_id).delete()
    assert (Chunk.objects.get().file, bytes(kept.content)) == (kept.content.name, b"kept")


def test_an_erasure_stops_a_file_that_is_being_written_or_read(cast):
    transfer = Transfer.objects.create(hospital=cast.hospital)
    reading = storage.blocks_of(storage.store(transfer, "export", "a.csv", io.BytesIO(LARGE)))
    next(reading)

    class ErasedHalfWay(io.BytesIO):
        def read(self, size):
            if self.tell():
                Transfer.objects.all().drop_contents()
            return super().read(size)

    with pytest.raises(UserError, match="files are gone"):
        storage.store(transfer, "export", "b.csv", ErasedHalfWay(LARGE))
    with pytest.raises(UserError, match="files are gone"):
        list(reading)
    assert not Chunk.objects.exists()
