"""The four kinds of analysis that list rules."""

from functools import partial

from mining.analyses.blocks import Pattern
from mining.analyses.kind import Download, Kind
from mining.analyses.rules.files import COLUMNS, write_csv
from mining.analyses.rules.forms import RetestForm, RulesForm, SequencesForm, StarForm
from mining.analyses.rules.opening import headline, marked
from mining.analyses.rules.page import narrow, present
from mining.analyses.rules.pmml import write_pmml
from mining.analyses.rules.rule import word_rule

_CONFIRMATION = (
    "What was found in one part of the patients is confirmed in the other by Fisher's exact test, at a "
    "false discovery rate of 5%. A rule is redundant unless it beats each simpler one at p = 0.01."
)
_ADJUSTMENT = (
    "Unless one side names only age or sex, a rule must also pass the Cochran-Mantel-Haenszel test "
    "by sex and decade of age."
)


def _describe(pattern: Pattern) -> str:
    figures = f"{pattern['patients']:,} patients"
    if "groups" in pattern:
        shares = (
            f"{each['label']} {each['share']:.0%}" for each in pattern["groups"] if each["share"] is not None
        )
        return f"{figures}; {', '.join(shares)}"
    if pattern.get("lift") is not None:
        figures += " of {left_patients:,}; confidence {confidence:.1%}, lift {lift:.2f}".format_map(pattern)
    return figures


_list_of_rules = partial(
    Kind,
    template="analyses/rules/result.html",
    word=word_rule,
    describe=_describe,
    headline=headline,
    members="mining.analyses.rules.members.members",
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
    f"patient at one visit. {_CONFIRMATION} {_ADJUSTMENT}",
    form=RulesForm,
    search="mining.analyses.rules.associations.search",
    has_outcome=True,
)
SEQUENCES = _list_of_rules(
    key="sequences",
    title="What follows what",
    explanation="Follows each patient from visit to visit, to see which findings come before which.",
    method="Sequential patterns (PrefixSpan). A sequence is a patient's days with records. Patients are "
    f"followed for as long as their records go, with no allowance for short follow-up. {_CONFIRMATION} "
    f"{_ADJUSTMENT}",
    form=SequencesForm,
    search="mining.analyses.rules.sequences.search",
)
STAR = _list_of_rules(
    key="star",
    title="Test results in their circumstances",
    explanation="Takes every test result with who had it, when, where, at what stage and on what treatment, "
    "and shows what is common in one group of patients but not in another.",
    method="Star-schema and discriminating patterns (Silva and Antunes). A fact is one test on one day, with "
    f"that day's repeats averaged. {_CONFIRMATION}",
    form=StarForm,
    search="mining.analyses.star.search.search",
)
RETEST = _list_of_rules(
    key="retest",
    title="Test exported rules",
    explanation="Load rules found elsewhere, or earlier, and see how well they hold in these patients.",
    method="Each rule is measured with the settings that its file gives. It is confirmed by Fisher's exact "
    f"test on all these patients, at a false discovery rate of 5%. {_ADJUSTMENT} Star patterns need not.",
    form=RetestForm,
    search="mining.analyses.rules.retest.search",
)
