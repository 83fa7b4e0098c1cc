from django.urls import path

from hospitals.views import jobs, workplace

urlpatterns = [
    path("workplace/", workplace.switch_hospital, name="switch-hospital"),
    path("jobs/", jobs.job_list, name="jobs"),
    path("jobs/<uuid:job_id>/", jobs.job_progress, name="job"),
    path("jobs/<uuid:job_id>/cancel/", jobs.cancel_job, name="job-cancel"),
    path("jobs/<uuid:job_id>/retry/", jobs.retry_job, name="job-retry"),
]
