"""Writes the log as JSON lines that hold no patient data."""

import json
import logging
import traceback
from datetime import UTC, datetime


class JsonLines(logging.Formatter):
    """An exception's text may quote a patient's data, so only its type and place are written."""

    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "process": record.process,
            "message": _message(record),
            **getattr(record, "facts", {}),
        }
        if request := getattr(record, "request", None):
            line |= {"user": getattr(request, "user_id", None), "address": request.META.get("REMOTE_ADDR")}
        if record.exc_info and record.exc_info[0]:
            frames = traceback.extract_tb(record.exc_info[2])
            line["exception"] = record.exc_info[0].__name__
            line["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
        return json.dumps(line)


def _message(record: logging.LogRecord) -> str:
    if request := getattr(record, "request", None):  # Its address holds whatever the caller typed.
        match = request.resolver_match
        return f"{getattr(record, 'status_code', '')} for {match.view_name if match else 'no known address'}"
    if record.name == "celery.app.trace":  # Celery writes the exception into its message.
        return "A task raised"
    return str(record.msg) if record.exc_info else record.getMessage()
