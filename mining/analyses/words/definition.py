"""The analysis of words: its settings, and how its terms are listed."""

from dataclasses import replace
from typing import Any

from django import forms

from core.small_counts import FEWEST_PATIENTS
from mining.analyses.forms import SettingsForm
from mining.analyses.line_notes import SHORT_LIST
from mining.analyses.utility.definition import UTILITY

_NOT_OF_WORDS = ("utility", "synergy")


class WordsForm(SettingsForm):
    min_patients = forms.IntegerField(
        label="Fewest patients with a term",
        initial=FEWEST_PATIENTS,
        min_value=FEWEST_PATIENTS,
        max_value=10**9,
    )

    def clean(self) -> dict[str, Any]:
        if self.scope.verified_only:
            raise forms.ValidationError("Notes stay in their hospital. Only its own staff can analyse them.")
        return super().clean()


# Its lines have the figures and the sentences of a pattern of findings.
WORDS = replace(
    UTILITY,
    key="words",
    title="Words that go with an event",
    explanation="Finds the words and phrases of notes from before the index that go with the event, "
    "and checks each on patients that the search never saw. It never shows a name.",
    method="Terms are phrases of up to three words from a closed clinical vocabulary, in notes dated before "
    "the index. Denied, uncertain and relatives' mentions are terms of their own. A term is confirmed in the "
    "held-out patients by Fisher's exact test, and by a Cochran-Mantel-Haenszel test that allows for age, "
    f"sex and the length of the notes, at a false discovery rate of 5%. {SHORT_LIST.partition(' What')[0]}",
    form=WordsForm,
    search="mining.analyses.words.search.search",
    template="analyses/words/result.html",
    present=lambda page: {},
    members="mining.analyses.words.search.members",
    columns={key: name for key, name in UTILITY.columns.items() if key not in _NOT_OF_WORDS},
)
