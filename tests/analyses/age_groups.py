"""A whole kind of analysis in one file. It says nothing of pages, the API, commands or small counts."""

from django import forms

from core.charts.plot import Axis, Plot, Series
from mining.analyses.blocks import Figures, Graph, Measure, Result, Table, Text
from mining.analyses.forms import SettingsForm
from mining.analyses.kind import Kind


class AgeGroupsForm(SettingsForm):
    width = forms.IntegerField(label="Years in a group", initial=10, min_value=1)


def search(study):
    groups = study.snapshot.rows(
        """SELECT index_age // $width * $width AS start, count(*), avg(index_age)
        FROM patients GROUP BY start ORDER BY start""",
        width=study.settings["width"],
    )
    starts, counts, _ = zip(*groups, strict=True)
    rows = [[f"From {start}", count, Measure(mean, count)] for start, count, mean in groups]
    names, _, means = zip(*rows, strict=True)
    return Result(
        sum(counts),
        [
            Figures({"Patients": sum(counts), "In the oldest group": counts[-1]}),
            Table("Age groups", ["Age", "Patients", "Mean age"], rows),
            Graph("Patients by age", Plot([Series("Patients", counts)], names)),
            Graph("Mean ages", Plot([Series("Mean", means, shape="points", x=starts)], x=Axis("From age"))),
            Text(f"The oldest group has a mean age of {groups[-1][2]}.", counts[-1]),
        ],
    )


AGE_GROUPS = Kind(
    key="ages",
    title="How old are our patients?",
    explanation="Counts the patients in each group of ages.",
    method="Age is taken at the index visit.",
    search=f"{__name__}.search",
    form=AgeGroupsForm,
)
