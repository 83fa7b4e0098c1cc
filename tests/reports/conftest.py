import pytest
from django.http import QueryDict

from hospitals.gate import Gate, Use
from reports.models import Release
from reports.releases import freeze_release
from reports.selection import select_live
from reports.topics import build_section


def tables(hospital, topic, query=""):
    """A page's tables by title, each as {first cell: {column: number}}."""
    scope = Gate.operator().scope(hospital and hospital.pk, Use.CHARTS)
    with select_live(scope, QueryDict(query)) as (figures, focus):
        panels = build_section(topic, figures, focus).charts
    return {
        panel.title: {row[0]: dict(zip(columns, row, strict=True)) for row in rows}
        for panel in panels
        for columns, rows in [panel.flat]
    }


@pytest.fixture
def publish(cast):
    def run(and_publish=True):
        job = freeze_release.run_here(
            "Release", owner=cast.site_admin, name="Spring", and_publish=and_publish
        )
        return Release.objects.get(pk=job.result["release"])

    return run
