"""The addresses of the health check, the status page and the first steps."""

from django.urls import path

from operations import first_run, first_steps, views

urlpatterns = [
    path("health/", views.health_check, name="health"),
    path("status/", views.status_page, name="status"),
    path("first-run/", first_run.checklist, name="first-run"),
    path("first-steps/hide/", first_steps.hide, name="first-steps-hide"),
    path("api/v1/status/", views.StatusView.as_view(), name="api-status"),
]
