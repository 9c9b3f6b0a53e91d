"""One JSON object a line on standard error."""

import json
import logging
from datetime import UTC, datetime

from capgate.values.times import format_instant


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": format_instant(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
        }
        if hasattr(record, "fields"):
            line |= {"event": record.msg, **record.fields}
        else:
            # A library's message may quote a header or a value, so only its place is kept.
            line |= {"event": "library_message", "logger": record.name, "line": record.lineno}
        if record.exc_info and record.exc_info[0]:
            line["exception"] = record.exc_info[0].__name__
        return json.dumps(line, default=str)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("capgate").setLevel(logging.INFO)
