from datetime import date

from reports.models import Release, ReportFile, SavedReport
from tests.access.table import (
    ANY_CLINICIAN,
    ANY_STAFF,
    CLINICIAN,
    OWN_STAFF,
    SIGNED_IN,
    SITE_ADMIN,
    VIEWER,
    Url,
)
from tests.fixtures.records import add_patient


def rows(cast):
    add_patient(cast.hospital, visits={"2020-01-01": {}}, family_name="Varnek", sex="female")
    own = {"hospital": cast.hospital, "verified_only": False}
    saved = SavedReport.objects.create(name="Larkfen's board", author=cast.doctor, topic="year", **own)
    file = ReportFile.objects.create(title="Larkfen's file", format="pdf", content=b"%PDF", **own)
    published = Release.objects.create(title="Spring", state="published")
    draft = Release.objects.create(title="Secret draft")
    withdrawn = Release.objects.create(title="Taken back", state="withdrawn")
    viewers_file = ReportFile.objects.create(
        title="Spring", format="pdf", content=b"%PDF", release=published, owner=cast.viewer
    )

    here, staff = {"hospital": cast.hospital.pk}, OWN_STAFF
    charts, pdf, name = staff | SITE_ADMIN, {"format": "pdf"}, {"name": "Mine"}
    unpublished = {"Secret draft": SITE_ADMIN, "Taken back": SITE_ADMIN}
    foreign_reader = {"readers": [cast.outsider.pk]}
    name |= {"frequency": "monthly"}
    quarter = f"{date.today().year}-Q1"
    women = {"of": "gender", "cell": "female"}
    return [
        Url("chart-download", post=SIGNED_IN),
        Url("report", get=ANY_STAFF),
        Url("report-topic", "pivot", query=here, get=charts, shows={"/reports/patients/": CLINICIAN}),
        Url("report-topic", "gender", query={"hospital": "all"}, get=SITE_ADMIN),
        Url("report-patients", query=women, get=ANY_CLINICIAN, shows={"Varnek": CLINICIAN}),
        Url("report-patients", query=women | here, get=CLINICIAN),
        Url("report-order", query=here, post=charts, data=pdf),
        Url("report-save", query=here, get=charts, post=charts, data=name),
        Url("saved-reports", get=ANY_STAFF, shows={"s board": staff, "s file": staff}),
        Url("report-quarterly", query=here, get=charts, post=charts, data={"period": quarter}),
        Url("saved-report-change", saved.pk, get=staff, post=staff, data=name, foreign=foreign_reader),
        Url("api:audit-report-list", query=here, post=charts, data={"period": "2025-Q4"}),
        Url("api:saved-report-readers", query=here, get=charts, shows={"Colleague": staff}),
        Url("saved-report-remove", saved.pk, post=staff),
        Url("report-ready", file.pk, get=staff),
        Url("report-file", file.pk, get=staff),
        Url("report-file", viewers_file.pk, get=VIEWER),
        Url("releases", get=SIGNED_IN, post=SITE_ADMIN, data={"title": "Next"}, shows=unpublished),
        Url("release", published.pk, get=SIGNED_IN),
        Url("release", draft.pk, get=SITE_ADMIN),
        Url("release-topic", (withdrawn.pk, "year"), get=SITE_ADMIN),
        Url("release-publish", draft.pk, post=SITE_ADMIN),
        Url("release-withdraw", published.pk, post=SITE_ADMIN),
        Url("release-order", published.pk, post=SIGNED_IN, data=pdf),
        Url("release-order", draft.pk, post=SITE_ADMIN, data=pdf),
        Url("api:report-detail", "gender", query=here, get=charts),
        Url("api:report-order", "year", query=here, post=charts, data=pdf),
        Url("api:release-list", get=SIGNED_IN, post=SITE_ADMIN, data={"title": "Next"}, shows=unpublished),
        Url("api:release-detail", draft.pk, get=SITE_ADMIN),
        Url("api:release-figures", (published.pk, "gender"), get=SIGNED_IN),
        Url("api:release-figures", (withdrawn.pk, "gender"), get=SITE_ADMIN),
        Url("api:release-order", draft.pk, post=SITE_ADMIN, data=pdf),
        Url("api:release-publish", draft.pk, post=SITE_ADMIN),
        Url("api:release-withdraw", published.pk, post=SITE_ADMIN),
        Url(
            "api:saved-report-list",
            query=here,
            get=SIGNED_IN,
            post=charts,
            data=name,
            shows={"s board": staff},
        ),
        Url("api:saved-report-detail", saved.pk, get=staff, patch=staff, delete=staff, data=name),
        Url("api:report-file-list", get=SIGNED_IN, shows={"s file": staff}),
        Url("api:report-file-detail", file.pk, get=staff),
        Url("api:report-file-download", file.pk, get=staff),
    ]
