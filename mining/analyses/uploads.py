"""Files among the settings of an analysis: their form field, and keeping them for a day."""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from django import forms
from django.core.files import File
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from hospitals.gate import Gate, Use
from jobs.kinds import job_kind
from jobs.models import Job
from jobs.run import Run
from mining.models import Upload


def receive_files(gate: Gate, files: Iterable[File]) -> list[str]:
    gate.require(Use.ANALYSES)
    return [Upload.objects.receive(file) for file in files]


@job_kind(Job.Queue.SHORT)
def forget_old_uploads(run: Run) -> None:
    Upload.objects.expired().delete()


def _names_of(ids: Iterable[str]) -> dict[str, str]:
    """Of those that are still kept."""
    try:
        kept = Upload.objects.filter(pk__in=[UUID(each) for each in ids])
    except ValueError:
        return {}
    return {str(pk): name for pk, name in kept.order_by("created_at").values_list("pk", "name")}


class UploadInput(forms.MultipleHiddenInput):
    """A file chooser that keeps the files already sent, until others are chosen."""

    input_type = "file"
    needs_multipart_form = True

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        chooser = forms.FileInput(self.attrs | {"class": "form-control"})
        chooser.attrs["multiple"] = True
        kept = format_html_join(
            "",
            '<input type="hidden" name="{}" value="{}"><span class="tag mt-1 me-1">{}</span>',
            ((name, pk, file_name) for pk, file_name in _names_of(value or []).items()),
        )
        return format_html("{}{}", chooser.render(name, None, attrs, renderer), kept)


class UploadField(forms.Field):
    """Cleans to a list of ids of `Upload`s."""

    widget = UploadInput

    def to_python(self, value: Any) -> list[str]:
        ids = [each for each in value or [] if each]
        if set(ids) - set(_names_of(ids)):
            raise forms.ValidationError("Uploaded files are kept for a day. Upload them again.")
        return ids
