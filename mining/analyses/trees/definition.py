"""The subtree analyses of patients and of documents: their settings, and how their patterns are listed."""

from functools import partial
from typing import Any

from django import forms

from mining.algorithms.documents.limits import MAX_DEPTH, MAX_MEGABYTES
from mining.algorithms.thresholds import Support
from mining.analyses.blocks import Pattern
from mining.analyses.forms import (
    ConfirmedSettingsForm,
    ParsedField,
    SettingsForm,
    VariablesField,
    treatments_field,
)
from mining.analyses.kind import Kind
from mining.analyses.trees.wording import headline, overview, subtree_chart, word_subtree
from mining.analyses.uploads import UploadField

COLUMNS = {
    "text": "Subtree",
    "size": "Nodes",
    "support": "Support",
    "share": "Share of the trees",
    "test_support": "Support in the test",
    "test_share": "Share of the test trees",
    "is_closed": "Closed",
}


class SubtreesForm(SettingsForm):
    min_support = ParsedField(
        Support.parse,
        label="Least support",
        help_text="A count, or a percentage of the trees. Blank fits it to the data.",
    )
    max_size = forms.IntegerField(
        label="Most nodes in a subtree",
        min_value=1,
        max_value=1000,
        help_text="Blank finds closed subtrees of any size. With a size, the others are listed after them.",
    )
    links = forms.ChoiceField(
        label="A link joins",
        choices=[
            ("induced", "A parent and its child (induced)"),
            ("embedded", "An ancestor and any descendant (embedded)"),
        ],
        initial="induced",
    )
    max_embedding = forms.IntegerField(
        label="Most levels that an embedded link spans", min_value=1, max_value=MAX_DEPTH
    )
    distance = forms.BooleanField(label="Tell nodes apart by how far below the root they lie")
    order = forms.ChoiceField(
        label="The order of siblings",
        choices=[
            ("", "Matters, unless the trees come from several sources"),
            ("ordered", "Matters"),
            ("unordered", "Does not matter"),
        ],
    )
    support = forms.ChoiceField(
        label="Support counts",
        choices=[
            ("transaction", "Trees that have the subtree (transaction)"),
            ("occurrence", "Every occurrence (occurrence)"),
            ("hybrid", "Trees that have it several times (hybrid)"),
        ],
        initial="transaction",
    )
    min_occurrences = forms.IntegerField(
        label="Occurrences in a tree, for hybrid support", min_value=1, max_value=10**9
    )

    def clean(self) -> dict[str, Any]:
        settings = super().clean()
        if self.errors:
            return settings
        if settings["max_embedding"]:
            settings["links"] = "embedded"
        if settings["min_occurrences"] and settings["support"] != "hybrid":
            self.add_error("min_occurrences", "This goes only with hybrid support.")
        is_plain = settings["links"] == "induced" and settings["support"] == "transaction"
        if (settings["distance"] or not is_plain) and not settings["max_size"]:
            self.add_error(
                "max_size", "Give a size, such as 5. Without one, this kind of search may never end."
            )
        return settings


class PatientTreesForm(ConfirmedSettingsForm, SubtreesForm):
    prominent = ("variables", "confirm_at")
    command_line = {"variables": "--variable KEY"}

    variables = VariablesField(label="Look only at", help_text="Variables or whole groups. Blank takes all.")
    hierarchy = forms.ChoiceField(
        label="Group diseases by",
        choices=[("ontology", "The disease ontology, where one is loaded"), ("catalogue", "The catalogue")],
        initial="ontology",
    )
    group_leaves = forms.BooleanField(
        label="Let a branch end in a group", help_text="It then stands for any abnormal finding in the group."
    )
    treatments = treatments_field()

    def offer(self, fields: dict[str, Any]) -> None:
        super().offer(fields)
        fields["variables"].offer(self.catalogue, self.catalogue.recordable)


class DocumentTreesForm(SubtreesForm):
    prominent = ("documents", "test_documents", "split_level")
    command_line = {"documents": "DOCUMENTS...", "test_documents": "--test-on"}

    documents = UploadField(
        help_text=f"XML, OWL (RDF/XML), OBO, or Zaki's format. Up to 100 files of {MAX_MEGABYTES} MB, "
        f"{MAX_DEPTH:,} levels deep. They are deleted after a day."
    )
    test_documents = UploadField(
        label="Test the result on", help_text="Without these, half of 40 trees or more are kept back."
    )
    split_level = forms.IntegerField(
        label="A tree starts this many levels down",
        min_value=0,
        max_value=MAX_DEPTH,
        help_text="0 takes each document whole, and 1 each record in it. Blank looks for lists of records.",
    )

    def clean_documents(self) -> list[str]:
        if not self.cleaned_data["documents"]:
            raise forms.ValidationError("Choose at least one file.")
        return list(self.cleaned_data["documents"])


def _describe(pattern: Pattern) -> str:
    figures = f"support {pattern['support']:,} ({pattern['share']:.0%})"
    if pattern["test_share"] is not None:
        figures += f"; in the test {pattern['test_support']:,} ({pattern['test_share']:.0%})"
    if pattern.get("expected") and pattern["together"]:
        figures += f"; {pattern['together']:.1f} times as often as if unrelated"
    return figures


_METHOD = (
    "Frequent subtree mining by rightmost extension. A closed subtree is one that no larger one equals in "
    "support. The second support is counted on trees that the search never saw."
)
_list_of_subtrees = partial(
    Kind,
    template="analyses/trees/result.html",
    headline=headline,
    overview=overview,
    chart=subtree_chart,
    word=word_subtree,
    describe=_describe,
)
TREES = _list_of_subtrees(
    key="trees",
    title="Shared pictures of illness",
    explanation="Draws each record as a tree of diseases, findings and causes, finds the findings that "
    "go together, and checks each on patients that the search never saw.",
    method=f"{_METHOD} There, a subtree is confirmed if its other leaves raise the chance of one leaf, "
    "within age, sex and length of follow-up, at a false discovery rate of 5%.",
    members="mining.analyses.trees.patients.members",
    marked=lambda pattern: pattern.get("all_patients"),
    form=PatientTreesForm,
    search="mining.analyses.trees.patients.search_patients",
    columns=COLUMNS
    | {"together": "Times as often as if its branches were unrelated", "all_patients": "Patients"},
)
DOCUMENTS = _list_of_subtrees(
    key="documents",
    title="What documents have in common",
    explanation="Finds the structure that XML documents, ontologies or other trees share.",
    form=DocumentTreesForm,
    search="mining.analyses.trees.documents.search_documents",
    columns=COLUMNS,
    method=_METHOD,
    lists_only_confirmed=False,
    has_cohort=False,
)
