"""Filters and sorts a result's patterns in the database. The short list comes first."""

from typing import Any

from django import forms
from django.db.models import Count, F, Q

from mining.analyses.kinds import KINDS
from mining.models.analysis import Analysis, PatternQuerySet


class PatternFilter(forms.Form):
    q = forms.CharField(label="Search", required=False, widget=forms.SearchInput({"autocomplete": "off"}))
    item = forms.ChoiceField(label="With", required=False)
    show = forms.ChoiceField(required=False)
    sort = forms.ChoiceField(label="Sort by", required=False)

    def __init__(self, analysis: Analysis, data: Any) -> None:
        super().__init__(data)
        kind = KINDS[analysis.kind]
        # A kind may fold or unfold a pattern by what its readers have said of it.
        self._rows = kind.narrow(analysis, data, analysis.pattern_rows.annotate(is_folded=F("folded")))
        self._is_short = Q(is_folded=False) & (~Q(verdict=False) if kind.lists_only_confirmed else Q())
        counts = self._rows.aggregate(
            every=Count("pk"),
            short=Count("pk", filter=self._is_short),
            tested=Count("verdict"),
            confirmed=Count("pk", filter=Q(verdict=True)),
        )
        self.short_count, self.is_tested = counts["short"], kind.lists_only_confirmed and counts["tested"] > 0
        self.confirmed_count = counts["confirmed"]
        self.nothing_confirmed = self.is_tested and not self.confirmed_count

        fields: dict[str, Any] = self.fields
        labels = analysis.summary.get("item_labels", {}).items()
        fields["item"].choices = [("", "Anything"), *sorted(labels, key=lambda choice: choice[1].casefold())]
        short_list = ("", f"Short list ({self.short_count:,})")
        everything = ("all", f"All ({counts['every']:,})")
        fields["show"].choices = [short_list, everything] if self.short_count else [everything]
        sample = next(iter(self._rows[:1].as_dicts()), {})
        fields["sort"].choices = [
            ("", "Best first"),
            *((key, name) for key, name in kind.columns.items() if type(sample.get(key)) in (int, float)),
        ]

    @property
    def is_filtered(self) -> bool:
        return any(self.data.get(name) for name in (*self.fields, "mark", "around"))

    def rows(self) -> PatternQuerySet:
        """A filter that is not understood is ignored."""
        self.is_valid()
        words, item, show, sort = (self.cleaned_data.get(name, "") for name in ("q", "item", "show", "sort"))
        rows = self._rows if show or not self.short_count else self._rows.filter(self._is_short)
        rows = rows.with_words(words).with_item(item) if item else rows.with_words(words)
        if sort:
            return rows.highest_first(sort)
        # Otherwise long patterns that a handful of patients share by chance would head the list.
        return rows.first_by("is_folded") if self.nothing_confirmed else rows
