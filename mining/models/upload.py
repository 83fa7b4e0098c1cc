import uuid
from datetime import timedelta

from django.core.files import File
from django.db import models, transaction
from django.utils import timezone

from core.errors import UserError
from core.storage import DatabaseFileField
from mining.algorithms.documents.limits import check_size

KEPT_FOR = timedelta(days=1)


class UploadQuerySet(models.QuerySet["Upload"]):
    def expired(self) -> "UploadQuerySet":
        return self.filter(created_at__lt=timezone.now() - KEPT_FOR)

    @transaction.atomic
    def receive(self, file: File) -> str:
        """Returns the id that the job is given."""
        name = str(file.name)[-200:]
        check_size(file.size, name)
        self.expired().delete()
        return str(self.create(name=name, content=file.read()).pk)

    def named_content(self, upload_id: str) -> tuple[str, bytes]:
        upload = self.filter(pk=upload_id).first()
        if not upload:
            raise UserError("The uploaded file is no longer kept. Upload it again.")
        return upload.name, bytes(upload.content)


class Upload(models.Model):
    """A file on its way to a worker, which shares only the database. No page or API gives it out."""

    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    name = models.CharField(max_length=200)
    content = DatabaseFileField()
    created_at = models.DateTimeField(default=timezone.now)

    objects = UploadQuerySet.as_manager()

    def __str__(self) -> str:
        return self.name
