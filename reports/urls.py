"""The addresses of the dashboard, saved reports and releases."""

from django.urls import path

from reports.views import dashboard, export, releases

urlpatterns = [
    path("reports/", dashboard.dashboard, name="report"),
    path("reports/patients/", dashboard.patients, name="report-patients"),
    path("reports/order/", export.order, name="report-order"),
    path("reports/save/", export.save, name="report-save"),
    path("reports/saved/", export.saved_reports, name="saved-reports"),
    path("reports/quarterly/", export.quarterly, name="report-quarterly"),
    path("reports/saved/<int:saved_id>/", export.change, name="saved-report-change"),
    path("reports/saved/<int:saved_id>/remove/", export.remove, name="saved-report-remove"),
    path("reports/files/<int:file_id>/", export.ready, name="report-ready"),
    path("reports/files/<int:file_id>/download/", export.fetch, name="report-file"),
    path("reports/<slug:topic>/", dashboard.dashboard, name="report-topic"),
    path("releases/", releases.releases, name="releases"),
    path("releases/<int:release_id>/", releases.release, name="release"),
    path("releases/<int:release_id>/publish/", releases.publish, name="release-publish"),
    path("releases/<int:release_id>/withdraw/", releases.withdraw, name="release-withdraw"),
    path("releases/<int:release_id>/order/", releases.order, name="release-order"),
    path("releases/<int:release_id>/<slug:topic>/", releases.release, name="release-topic"),
]
