"""A result's patterns as a reader wants them: the short list first, then filtered, sorted or downloaded."""

from typing import Any

from django import forms

from core.csv_files import csv_text
from core.errors import NotFound
from hospitals.audit import audit
from hospitals.gate import Gate
from mining.analyses.kind import Download, Kind, Pattern
from mining.analyses.kinds import KINDS
from mining.models import Analysis
from patients.catalogue.current import current_catalogue


class PatternFilter(forms.Form):
    q = forms.CharField(label="Search", required=False, widget=forms.SearchInput({"autocomplete": "off"}))
    item = forms.ChoiceField(label="With", required=False)
    show = forms.ChoiceField(required=False)
    sort = forms.ChoiceField(label="Sort by", required=False)

    def __init__(self, analysis: Analysis, data: Any) -> None:
        super().__init__(data)
        numbered = [pattern | {"number": number} for number, pattern in enumerate(analysis.patterns)]
        self._patterns = KINDS[analysis.kind].narrow(analysis, data, numbered)
        self.short_list = [p for p in self._patterns if p.get("confirmed", True) and not p.get("folded")]
        is_tested = any("confirmed" in pattern for pattern in self._patterns)
        self.nothing_confirmed = is_tested and not self.short_list
        sample = self._patterns[0] if self._patterns else {}
        columns = KINDS[analysis.kind].columns
        fields: dict[str, Any] = self.fields
        fields["item"].choices = [("", "Anything"), *_item_choices(analysis)]
        fields["show"].choices = [
            ("", f"{'Confirmed' if is_tested else 'Short list'} ({len(self.short_list):,})"),
            ("all", f"All ({len(self._patterns):,})"),
        ][0 if self.short_list else 1 :]
        fields["sort"].choices = [
            ("", "Best first"),
            *((key, heading) for key, heading in columns.items() if type(sample.get(key)) in (int, float)),
        ]

    def patterns(self) -> list[Pattern]:
        """A filter that is not understood is ignored."""
        self.is_valid()
        words, item, show, sort = (self.cleaned_data.get(name, "") for name in ("q", "item", "show", "sort"))
        patterns = [
            pattern
            for pattern in (self._patterns if show else self.short_list or self._patterns)
            if (not item or item in pattern["items"])
            and all(word in pattern["text"].casefold() for word in words.casefold().split())
        ]
        return sorted(patterns, key=lambda pattern: -(pattern.get(sort) or 0)) if sort else patterns


def _item_choices(analysis: Analysis) -> list[tuple[str, str]]:
    """An item is a finding of the catalogue, or has its label in the summary, or is its own label."""
    catalogue, labels = current_catalogue(), analysis.summary.get("item_labels", {})

    def label(item: str) -> str:
        is_finding = ":" in item and item.split(":")[0] in catalogue
        return labels.get(item) or (catalogue.finding_label(item) if is_finding else item)

    items = {item for pattern in analysis.patterns for item in pattern["items"]}
    return sorted(((item, label(item)) for item in items), key=lambda choice: choice[1].casefold())


def downloads_of(kind: Kind) -> dict[str, Download]:
    def write_csv(analysis: Analysis) -> str:
        rows = ([pattern.get(key) for key in kind.columns] for pattern in analysis.patterns)
        return "\ufeff" + csv_text([list(kind.columns.values()), *rows])

    return {"csv": Download("CSV", "text/csv; charset=utf-8", write_csv), **kind.downloads}


def download_analysis(gate: Gate, analysis: Analysis, extension: str) -> tuple[str | bytes, dict[str, str]]:
    """The file's content, and its HTTP headers."""
    download = downloads_of(KINDS[analysis.kind]).get(extension)
    if download is None:
        raise NotFound
    audit(gate, "analysis.exported", analysis.hospital_id, analysis=analysis.pk)
    disposition = f'attachment; filename="{analysis.kind}-{analysis.pk}.{extension}"'
    return download.write(analysis), {
        "Content-Type": download.content_type,
        "Content-Disposition": disposition,
    }
