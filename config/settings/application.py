"""Apps, templates, static files and the API."""

import os
from importlib.resources import files
from pathlib import Path
from zoneinfo import available_timezones

from config.settings.environment import HOME
from core.errors import UserError

SOURCE = Path(__file__).resolve().parents[2]

INSTALLED_APPS = [
    "core",
    "jobs",
    "accounts",
    "hospitals",
    "patients",
    "mining",
    "reports",
    "operations",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "allauth",
    "allauth.account",
    "allauth.mfa",
    "bs_icon_templates",
    "crispy_bootstrap5",
    "crispy_forms",
    "django_filters",
    "django_htmx",
    "django_include_bootstrap",
    "django_tables2",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "rest_framework",
]

MIDDLEWARE = [
    "accounts.middleware.TokensNeedHttps",
    "django.middleware.security.SecurityMiddleware",
    "csp.middleware.CSPMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "operations.disk.KeepReading",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "accounts.middleware.SignInClock",
    "accounts.middleware.GuardPages",
    "hospitals.middleware.SingleSignOnCheck",
    "patients.middleware.UnsavedFormMiddleware",
    "accounts.middleware.SignInRequired",
    "accounts.middleware.SecondFactorRequired",
    "hospitals.middleware.show_hospitals_time",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "allauth.account.middleware.AccountMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "core.middleware.NotFoundMiddleware",
    "core.middleware.KeepSearchesOutOfAddresses",
    "core.middleware.RefuseNullCharacters",
    "operations.idempotency.act_once",
    "patients.middleware.SnapshotNotReadyMiddleware",
]

ROOT_URLCONF = "config.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
LANGUAGE_CODE = "en-gb"
USE_I18N = False
TIME_ZONE = os.environ.get("CARDIOMINE_TIME_ZONE", "").strip() or "UTC"
if TIME_ZONE != "UTC" and TIME_ZONE not in available_timezones():
    raise UserError(f'CARDIOMINE_TIME_ZONE is "{TIME_ZONE}". It has to be a name such as Europe/London.')

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [SOURCE / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "config.navigation.navigation",
                "demo.views.guide",
                "operations.first_steps.guide",
            ],
            "builtins": ["django.contrib.humanize.templatetags.humanize", "core.template_tags"],
        },
    }
]
CRISPY_ALLOWED_TEMPLATE_PACKS = CRISPY_TEMPLATE_PACK = "bootstrap5"
# Patient names appear in messages, so they stay on the server.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"

STORAGES = {
    "default": {"BACKEND": "core.storage.DatabaseStorage"},
    "staticfiles": {"BACKEND": "django.contrib.staticfiles.storage.StaticFilesStorage"},
}
STATIC_URL = "/static/"
MANUAL_ROOT = SOURCE / "docs"
STATICFILES_DIRS = [
    SOURCE / "static",
    ("fonts", str(files("fontpkg_inter") / "files")),
    ("manual/images", MANUAL_ROOT / "images"),
    ("plotly", str(files("plotly") / "package_data")),
]
# Files are served from where they were installed, so there is no collectstatic step.
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 600
SNAPSHOT_ROOT = HOME / "snapshots"

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "accounts.authentication.BearerToken",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_THROTTLE_CLASSES": ["accounts.authentication.CallsPerMinute"],
    "SEARCH_PARAM": "q",
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_PARSER_CLASSES": [
        "core.parsers.StorableJson",
        "rest_framework.parsers.FormParser",
        "rest_framework.parsers.MultiPartParser",
    ],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_FILTER_BACKENDS": ["django_filters.rest_framework.DjangoFilterBackend"],
    "DEFAULT_PAGINATION_CLASS": "rest_framework.pagination.PageNumberPagination",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "core.api.answer_refusals",
    "PAGE_SIZE": 50,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "CardioMine API",
    "VERSION": "1",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_NAME_OVERRIDES": {"ReportFormatEnum": "reports.models.ReportFile.Format"},
    "POSTPROCESSING_HOOKS": [
        "drf_spectacular.hooks.postprocess_schema_enums",
        "operations.idempotency.describe_header",
    ],
    "SWAGGER_UI_DIST": "SIDECAR",
    # Deep links would stand inside buttons, which screen readers cannot reach. The highlights lack contrast.
    "SWAGGER_UI_SETTINGS": {"deepLinking": False, "syntaxHighlight": False},
}
