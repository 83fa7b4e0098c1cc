"""The kinds of analysis that list rules."""

from functools import partial

from mining.analyses.blocks import Pattern
from mining.analyses.kind import Download, Kind
from mining.analyses.line_notes import CONFIRMATION, SHORT_LIST
from mining.analyses.rules.files import COLUMNS, write_csv
from mining.analyses.rules.forms import RetestForm, RulesForm, SequencesForm
from mining.analyses.rules.headline import headline, marked
from mining.analyses.rules.page import narrow, present
from mining.analyses.rules.pmml import write_pmml
from mining.analyses.rules.rule import word_rule


def _describe(pattern: Pattern) -> str:
    figures = f"{pattern['patients']:,} patients"
    if "groups" in pattern:
        shares = (
            f"{each['label']} {each['share']:.0%}" for each in pattern["groups"] if each["share"] is not None
        )
        figures += f"; {', '.join(shares)}"
    elif pattern.get("lift") is not None:
        figures += f" of {pattern['left_patients']:,}"
        for name, style in (("confidence", ".1%"), ("lift", ".2f")):
            low, high = pattern.get(f"{name}_low"), pattern.get(f"{name}_high")
            figures += f"; {name} {pattern[name]:{style}}" + (
                f" ({low:{style}} to {high:{style}})" if high else ""
            )
    return " ".join([f"{figures}.", *pattern["notes"]])


_list_of_rules = partial(
    Kind,
    template="analyses/rules/result.html",
    word=word_rule,
    describe=_describe,
    headline=headline,
    members="mining.analyses.rules.retest.members",
    marked=marked,
    narrow=narrow,
    present=present,
    columns={key: heading for key, heading in COLUMNS.items() if key != "q"},
    downloads={
        "csv": Download("CSV", "text/csv; charset=utf-8", write_csv),
        "xml": Download("PMML", "application/xml", write_pmml),
    },
)

RULES = _list_of_rules(
    key="rules",
    title="If–then rules",
    explanation="Finds rules such as “if high blood pressure and smoking, then a heart attack”, "
    "says how often each holds, and checks it on patients that the search never saw.",
    method="Association rules over the catalogue's hierarchy (Srikant and Agrawal). A transaction is a "
    f"patient at one visit. {CONFIRMATION} {SHORT_LIST}",
    form=RulesForm,
    search="mining.analyses.rules.associations.search",
    has_outcome=True,
)
SEQUENCES = _list_of_rules(
    key="sequences",
    title="What follows what",
    explanation="Follows each patient from visit to visit, to see which findings come before which.",
    method="Sequential patterns (PrefixSpan). A sequence is a patient's days with records, for as long as "
    f"they go. {CONFIRMATION} {SHORT_LIST}",
    form=SequencesForm,
    search="mining.analyses.rules.sequences.search",
)
RETEST = _list_of_rules(
    key="retest",
    title="Test exported rules",
    explanation="Load rules found elsewhere, or earlier, and see how well they hold in these patients.",
    method="Each rule is measured with the settings that its file gives. Nothing is searched for, so all "
    f"these patients count as held out. {CONFIRMATION}",
    form=RetestForm,
    search="mining.analyses.rules.retest.search",
)
