"""One JSON object a line on standard error."""

import json
import logging
import sys
import threading
from datetime import UTC, datetime
from traceback import walk_tb
from types import TracebackType

from capgate.runtime.logs import log_event, logger
from capgate.values.times import format_instant


class _JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line: dict[str, object] = {
            "time": format_instant(datetime.fromtimestamp(record.created, UTC)),
            "level": record.levelname.lower(),
        }
        if record.name == logger.name and hasattr(record, "fields"):
            line |= {"event": record.msg, **record.fields}
        else:
            # A library's message may quote a header or a value, so only its place is kept.
            line |= {"event": "library_message", "logger": record.name, "line": record.lineno}
        if record.exc_info and record.exc_info[0]:
            line["exception"] = record.exc_info[0].__name__
        return json.dumps(line, default=str)


def _log_uncaught(kind: type[BaseException], _: object, traceback: TracebackType | None) -> None:
    places = [f"{frame.f_globals.get('__name__')}:{line}" for frame, line in walk_tb(traceback)]
    log_event("uncaught_exception", level=logging.ERROR, exception=kind.__name__, place=places[-1] if places else None)


def log_to_stderr() -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonLines())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.captureWarnings(True)
    logger.setLevel(logging.INFO)
    # Left alone, Python prints the message of each exception that nothing caught, and of a record that it cannot write.
    logging.raiseExceptions = False
    sys.excepthook = _log_uncaught
    sys.unraisablehook = lambda lost: _log_uncaught(lost.exc_type, None, lost.exc_traceback)
    threading.excepthook = lambda lost: _log_uncaught(lost.exc_type, None, lost.exc_traceback)
