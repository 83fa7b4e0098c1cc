"""The database and the broker: embedded by default, PostgreSQL and Redis when their URLs are set."""

from config.settings.environment import HOME, env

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
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False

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
]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "handlers": {"stderr": {"class": "logging.StreamHandler"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
}
