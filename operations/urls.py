"""The addresses of the health check and the status page."""

from django.urls import path

from operations import views

urlpatterns = [
    path("health/", views.health_check, name="health"),
    path("status/", views.status_page, name="status"),
    path("api/v1/status/", views.StatusView.as_view(), name="api-status"),
]
