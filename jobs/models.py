"""Jobs, the workers that run them, and searches that workers share."""

import socket
import uuid

import psutil
from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone


class JobQuerySet(models.QuerySet["Job"]):
    def unfinished(self) -> "JobQuerySet":
        return self.filter(state__in=[Job.State.QUEUED, Job.State.RUNNING])

    def cancel(self) -> int:
        """Queued jobs never start; running ones notice at their next heartbeat, unless it is too late."""
        return (
            self.unfinished()
            .filter(has_stored_result=False)
            .update(state=Job.State.CANCELLED, finished_at=timezone.now())
        )


class Job(models.Model):
    """The truth about a piece of background work. The broker only says "look at this row"."""

    class State(models.TextChoices):
        QUEUED = "queued", "Waiting"
        RUNNING = "running", "Running"
        DONE = "done", "Finished"
        FAILED = "failed", "Failed"
        CANCELLED = "cancelled", "Cancelled"

    class Queue(models.TextChoices):
        SHORT = "short"
        LONG = "long"
        COMMAND = "command"  # Runs in the process of the command that made it; no worker resumes it.

    id = models.UUIDField(primary_key=True, default=uuid.uuid4, editable=False)
    kind = models.CharField(max_length=200)
    title = models.CharField(max_length=200)
    parameters = models.JSONField(default=dict)
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, null=True, on_delete=models.PROTECT, related_name="+")
    # A plain number, because hospitals are a later app. Empty for work across hospitals.
    hospital_id = models.BigIntegerField(null=True)
    once_key = models.CharField(max_length=250, null=True, unique=True)  # noqa: DJ001 - nulls may repeat
    queue = models.CharField(max_length=10, choices=Queue)

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED)
    attempts = models.PositiveSmallIntegerField(default=0)
    progress = models.FloatField(default=0)
    stage = models.CharField(max_length=200, blank=True)
    error = models.TextField(blank=True)
    is_system_fault = models.BooleanField(default=False, help_text="The error is ours, and quotes no user.")
    has_stored_result = models.BooleanField(default=False)
    result = models.JSONField(default=dict)

    created_at = models.DateTimeField(default=timezone.now)
    send_at = models.DateTimeField(default=timezone.now, help_text="When to send it again, if still queued.")
    started_at = models.DateTimeField(null=True)
    heartbeat_at = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        ordering = ["-created_at"]
        indexes = [models.Index(fields=["state", "queue"], name="job_state")]

    def __str__(self) -> str:
        return self.title

    def get_absolute_url(self) -> str:
        return reverse("job", args=[self.pk])

    @property
    def is_finished(self) -> bool:
        return self.state not in (self.State.QUEUED, self.State.RUNNING)

    @property
    def percent(self) -> int:
        return round(100 * self.progress)


class WorkerQuerySet(models.QuerySet["Worker"]):
    def alive(self) -> list["Worker"]:
        recent = self.filter(seen_at__gte=timezone.now() - settings.JOB_SILENCE / 2)
        here = socket.gethostname()
        return [worker for worker in recent if worker.host != here or psutil.pid_exists(worker.pid)]


class Worker(models.Model):
    """A worker process that has said "I am here"."""

    id = models.UUIDField(primary_key=True, editable=False)
    host = models.CharField(max_length=255)
    pid = models.IntegerField()
    queue = models.CharField(max_length=10, choices=Job.Queue)
    seen_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()

    def __str__(self) -> str:
        return f"{self.host}, process {self.pid}"


class SharedSearch(models.Model):
    """The input of a search that several workers split. It exists only while its job waits for them."""

    job = models.ForeignKey(Job, on_delete=models.CASCADE, related_name="+")
    function = models.CharField(max_length=200)
    payload = models.BinaryField()
    total = models.PositiveSmallIntegerField()

    def __str__(self) -> str:
        return f"Search {self.pk}"


class Shard(models.Model):
    search = models.ForeignKey(SharedSearch, on_delete=models.CASCADE, related_name="shards")
    number = models.PositiveSmallIntegerField()
    heartbeat_at = models.DateTimeField(null=True)
    result = models.BinaryField(null=True)

    def __str__(self) -> str:
        return f"Shard {self.number}"
