"""The lists of releases and of report files."""

import django_tables2 as tables

from core.lists import DAY, Listing, link, tag, with_note
from reports.models import Release

_TONES = {"published": "good", "draft": "warn"}
_WRAPPING = {"td": {"class": "text-break"}}


class ReleaseTable(Listing):
    title = tables.Column("Release", attrs=_WRAPPING)
    created_at = tables.DateTimeColumn(DAY, verbose_name="Frozen")
    state = tables.Column()

    def render_title(self, record: Release) -> str:
        return with_note(link(record, record.get_absolute_url()), record.author or "")

    def render_state(self, record: Release) -> str:
        return tag(record.get_state_display(), _TONES.get(record.state, "plain"))


class FileTable(Listing):
    title = tables.Column("Download", linkify=True, attrs=_WRAPPING)
    format = tables.Column()
    created_at = tables.DateTimeColumn(DAY, verbose_name="Made")
