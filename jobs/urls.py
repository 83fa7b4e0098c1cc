"""The addresses of the job pages."""

from django.urls import path

from jobs import views

urlpatterns = [
    path("", views.job_list, name="jobs"),
    path("<uuid:job_id>/", views.job_progress, name="job"),
    path("<uuid:job_id>/cancel/", views.cancel_job, name="job-cancel"),
    path("<uuid:job_id>/retry/", views.retry_job, name="job-retry"),
]
