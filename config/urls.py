"""Joins the apps' addresses."""

from django.urls import include, path
from drf_spectacular.views import SpectacularAPIView, SpectacularSwaggerSplitView

from config.api import router
from config.navigation import home
from config.search import search
from core import manual
from core.charts.downloads import download_chart

urlpatterns = [
    path("", home, name="home"),
    path("search/", search, name="search"),
    path("manual/", manual.contents, name="manual"),
    path("manual/<slug:name>/", manual.chapter, name="manual-chapter"),
    path("charts/download/", download_chart, name="chart-download"),
    path("jobs/", include("jobs.urls")),
    path("accounts/", include("accounts.urls")),
    path("", include("hospitals.urls")),
    path("", include("patients.urls")),
    path("", include("mining.analyses.urls")),
    path("ontology/", include("mining.ontology.urls")),
    path("", include("mining.prediction.urls")),
    path("", include("reports.urls")),
    path("", include("reports.audit.urls")),
    path("", include("operations.urls")),
    path("demo/", include("demo.urls")),
    path("api/v1/schema/", SpectacularAPIView.as_view(), name="api-schema"),
    path("api/v1/docs/", SpectacularSwaggerSplitView.as_view(url_name="api-schema"), name="api-docs"),
    path("api/v1/", include((router.urls, "api"))),
]

handler400 = "operations.views.bad_request"
handler500 = "operations.views.server_fault"
