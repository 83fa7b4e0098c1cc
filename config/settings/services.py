"""The database and the broker: embedded by default, PostgreSQL and Redis when their URLs are set."""

import os
import ssl
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

from config.data_folder import EMBEDDED_DATABASE
from config.settings.environment import HOME, env, service_url, whole_number
from core.errors import UserError
from mining.algorithms.control import available_cores

if _url := service_url(
    "DATABASE_URL", {"postgres", "postgresql", "sqlite"}, "postgres://user:password@host/name"
):
    _database = env.db_url_config(_url)
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / EMBEDDED_DATABASE}
if _database["ENGINE"].endswith("sqlite3"):
    _database["ENGINE"] = "core.sqlite3"
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        # secure_delete: an erased patient must not linger in the file's free pages.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA cache_size=-32000",
    }
else:
    _database["OPTIONS"] = {"connect_timeout": 10} | _database.get("OPTIONS", {})
DATABASES = {"default": _database | {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}}
# What `move-to-postgres` leaves of the embedded database, until the first erasure.
MOVED_DATABASE = (HOME / EMBEDDED_DATABASE).with_suffix(".moved")

REDIS_URL = service_url("REDIS_URL", {"redis", "rediss"}, "redis://:password@host:6379/0")
CELERY_BROKER_URL = REDIS_URL or f"sqla+sqlite:///{HOME / 'broker.sqlite3'}"
if REDIS_URL:
    # A sender gives up at once. Redelivery is harmless, but need not come while a job still runs.
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "max_retries": 0,
        "socket_connect_timeout": 2,
        "socket_timeout": 5,
        "visibility_timeout": 24 * 3600,
    }
if urlsplit(REDIS_URL).scheme == "rediss":
    if set(parse_qs(urlsplit(REDIS_URL).query).get("ssl_cert_reqs", [])) - {"required", "CERT_REQUIRED"}:
        raise UserError(
            "REDIS_URL turns off the check of the certificate. Remove ssl_cert_reqs from it, and name a "
            "private authority's file in SSL_CERT_FILE."
        )
    # Left to itself, Celery accepts any certificate.
    CELERY_BROKER_USE_SSL = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

# A running job with no heartbeat for this long has lost its worker.
JOB_SILENCE = timedelta(seconds=whole_number("CARDIOMINE_JOB_SILENCE_SECONDS", 60, least=2))
MINING_THREADS = whole_number("CARDIOMINE_THREADS", available_cores())
SHARE_SEARCH_AFTER_SECONDS = whole_number("CARDIOMINE_SHARE_AFTER_SECONDS", 1, least=0)
JOB_MEMORY_LIMIT_MB = whole_number("CARDIOMINE_JOB_MEMORY_MB", 4000)
# A worker for long jobs calls this at low priority as it starts, so that nobody waits for the compiler.
WORKER_WARM_UP = "mining.algorithms.warm_up.compile_every_kernel"
# The web server and the workers import these as they start: our packages whole, and what those put off.
PRELOADS = bool(whole_number("CARDIOMINE_PRELOAD", 1, least=0))
PRELOADED_PACKAGES = ["core", "patients", "mining", "reports"]
PRELOADED_LIBRARIES = ["statsmodels.duration.hazard_regression", "statsmodels.duration.survfunc"]
# Analyses come before the risk models among the layers, and reach the published scores by this path.
FITTING_SCORE = "mining.prediction.fitting_score.fitting_score"
# Every module that declares a kind of job.
JOB_MODULES = [
    "accounts.mail",
    "hospitals.tasks",
    "mining.analyses.services",
    "mining.analyses.uploads",
    "mining.ontology.terms",
    "mining.prediction.file_scoring",
    "mining.prediction.monitoring",
    "mining.prediction.services",
    "operations.tasks",
    "patients.exchange.exporting",
    "patients.exchange.feeds.health",
    "patients.exchange.feeds.waiting",
    "patients.exchange.importing",
    "patients.notes.review",
    "patients.tasks",
    "patients.warehouse.tasks",
    "reports.export.files",
    "reports.releases",
    "reports.saved_reports",
    "demo.first_results",
]
# The names of job kinds that take no parameters.
HOURLY_JOBS = [
    "order_monthly_reports",
    "forget_lapsed",
    "tidy_records",
    "watch_feeds",
    "watch_models",
    "forget_old_uploads",
    "forget_old_work",
    "refresh_arrival_lists",
]

_level = os.environ.get("CARDIOMINE_LOG_LEVEL", "").strip().upper() or "WARNING"
if _level not in ("INFO", "WARNING", "ERROR"):
    raise UserError(f'CARDIOMINE_LOG_LEVEL is "{_level}". It has to be INFO, WARNING or ERROR.')
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "core.logs.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json", "level": _level}},
    # Django's own handlers would mail a crash, with the request's data, to ADMINS.
    "loggers": {
        "django": {"handlers": [], "level": "WARNING"},
        "jobs": {"level": "INFO"},
        "waitress.queue": {"level": "ERROR"},
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
