"""Structured log events. Their fields are IDs, names and codes: never values, tokens or exception messages."""

import logging

logger = logging.getLogger("capgate")
logger.addHandler(logging.NullHandler())


def log_event(event: str, *, level: int = logging.WARNING, **fields: object) -> None:
    """The fields travel as `record.fields`, for a formatter to lay out."""
    logger.log(level, event, extra={"fields": {name: value for name, value in fields.items() if value is not None}})
