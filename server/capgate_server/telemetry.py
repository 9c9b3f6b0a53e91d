"""Whether the standard `OTEL_*` variables ask for traces or metrics. If they do not, nothing else is imported."""

import os
from typing import Any, Literal
from urllib.parse import urlsplit

from mcp.server.context import ServerMiddleware

from capgate.errors import SetupError
from capgate.runtime.service import Service
from capgate_server.tools import ToolSpec

_SWITCH_OFF = "or set OTEL_SDK_DISABLED=true"


def telemetry_middleware(service: Service, tools: tuple[ToolSpec, ...]) -> list[ServerMiddleware[Any]]:
    """Empty when telemetry is off. Otherwise exporting starts now, and goes on until the process ends."""
    traces, metrics = _is_wanted("TRACES"), _is_wanted("METRICS")
    if not (traces or metrics):
        return []
    try:
        from capgate_server.telemetry_export import start_exporting
    except ModuleNotFoundError:
        problem = "the OTEL_* variables ask for OpenTelemetry, which is not installed"
        raise SetupError(f"{problem}; run `pip install '.[otel]'` in a clone of capgate, {_SWITCH_OFF}") from None
    from capgate_server.telemetry_signals import CallRecorder, count_log_events

    tracer, meter = start_exporting(traces=traces, metrics=metrics)
    count_log_events(meter)
    return [CallRecorder(tracer, meter, service, tools)]


def _setting(*names: str) -> tuple[str, str]:
    """The first of the variables that is not empty, and its value in lower case."""
    return next(((name, value) for name in names if (value := os.environ.get(name, "").strip().lower())), ("", ""))


def _is_wanted(signal: Literal["TRACES", "METRICS"]) -> bool:
    """No message repeats a value: an endpoint may hold a password."""
    if _setting("OTEL_SDK_DISABLED")[1] == "true":
        return False
    exporter_name, exporter = _setting(f"OTEL_{signal}_EXPORTER")
    endpoint_name, endpoint = _setting(f"OTEL_EXPORTER_OTLP_{signal}_ENDPOINT", "OTEL_EXPORTER_OTLP_ENDPOINT")
    protocol_name, protocol = _setting(f"OTEL_EXPORTER_OTLP_{signal}_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL")
    if exporter == "none" or not (exporter or endpoint):
        return False
    if exporter not in ("", "otlp"):
        raise SetupError(f"{exporter_name} must be `otlp` or `none`")
    if protocol not in ("", "http/protobuf"):
        raise SetupError(f"{protocol_name} must be `http/protobuf`; use the collector's HTTP port, {_SWITCH_OFF}")
    if endpoint and not _is_http_url(endpoint):
        raise SetupError(f"{endpoint_name} must be a URL such as http://localhost:4318")
    return True


def _is_http_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        return url.scheme in ("http", "https") and bool(url.hostname) and url.port != 0
    except ValueError:
        return False
