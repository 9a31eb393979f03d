"""The log's two formats."""

import json
import logging
import sys
from datetime import UTC, datetime

DEBUG_VERBOSITY = 4


def start_logging(logging_format: str, verbosity: int) -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(JsonFormatter() if logging_format == "json" else TextFormatter())
    # Libraries stay at warnings whatever the verbosity: their debug lines hold credentials.
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)
    logging.getLogger("reconciler").setLevel(logging.DEBUG if verbosity >= DEBUG_VERBOSITY else logging.INFO)


class TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        # Messages quote tags, annotations and AWS, none of which may start a line of its own.
        return f"{_time(record)} {record.levelname:7} {' '.join(record.message.splitlines())}"


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _time(record), "level": record.levelname.lower(), "message": record.getMessage()}
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line | getattr(record, "fields", {}))


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
