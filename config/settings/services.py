"""The database and the broker: embedded by default, PostgreSQL and Redis when their URLs are set."""

from datetime import timedelta

from config.settings.environment import HOME, env
from mining.algorithms.control import available_cores

if env.str("DATABASE_URL", ""):
    _database = env.db_url("DATABASE_URL")
else:
    _database = {"ENGINE": "django.db.backends.sqlite3", "NAME": HOME / "cardiomine.sqlite3"}
if _database["ENGINE"].endswith("sqlite3"):
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 60,
        # secure_delete: an erased patient must not linger in the file's free pages.
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA secure_delete=ON; PRAGMA cache_size=-32000",
    }
DATABASES = {"default": _database | {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}}

REDIS_URL = env.str("REDIS_URL", "")
CELERY_BROKER_URL = REDIS_URL or f"sqla+sqlite:///{HOME / 'broker.sqlite3'}"
if REDIS_URL:
    # A sender gives up at once. Redelivery is harmless, but need not come while a job still runs.
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "max_retries": 0,
        "socket_connect_timeout": 2,
        "socket_timeout": 5,
        "visibility_timeout": 24 * 3600,
    }
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

# A running job with no heartbeat for this long has lost its worker.
JOB_SILENCE = timedelta(seconds=env.float("CARDIOMINE_JOB_SILENCE_SECONDS", 60))
MINING_THREADS = env.int("CARDIOMINE_THREADS", available_cores())
SHARE_SEARCH_AFTER_SECONDS = env.float("CARDIOMINE_SHARE_AFTER_SECONDS", 1)
JOB_MEMORY_LIMIT_MB = env.int("CARDIOMINE_JOB_MEMORY_MB", 4000)
# Functions that a worker for long jobs calls as it starts, so that nobody waits for imports or compiling.
WORKER_WARM_UPS = [
    "mining.analyses.utility.search.warm_up",
    "mining.analyses.rules.associations.warm_up",
    "mining.analyses.rules.sequences.warm_up",
]
# Dotted paths of job kinds that take no parameters.
HOURLY_JOBS = [
    "reports.saved.order_monthly_reports",
    "hospitals.housekeeping.forget_lapsed",
    "patients.tasks.tidy_records",
    "mining.analyses.uploads.forget_old_uploads",
    "operations.chores.forget_old_work",
]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": "config.logs.JsonLines"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
    # Django's own handlers would mail a crash, with the request's data, to ADMINS.
    "loggers": {"django": {"handlers": []}, "waitress.queue": {"level": "ERROR"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
