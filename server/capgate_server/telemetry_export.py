"""OpenTelemetry's SDK, exporting over OTLP/HTTP. Importing this needs the `otel` extra.

The providers are never made the global ones: those would also collect the spans of libraries, which quote exceptions.
"""

import atexit
import time
from collections.abc import Callable
from importlib.metadata import version
from threading import Event, Thread

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.metrics import Meter, NoOpMeter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import NoOpTracer, Tracer

from capgate.errors import SetupError

SECONDS_TO_FLUSH = 3
_NAME = "capgate"


def start_exporting(*, traces: bool, metrics: bool) -> tuple[Tracer, Meter]:
    release = version(_NAME)
    defaults = Resource.create({"service.name": _NAME, "service.version": release})
    resource = defaults.merge(OTELResourceDetector().detect())
    tracer: Tracer = NoOpTracer()
    meter: Meter = NoOpMeter(_NAME)
    shutdowns: list[Callable[[], object]] = []
    try:
        if traces:
            tracers = TracerProvider(resource=resource, shutdown_on_exit=False)
            tracers.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
            tracer = tracers.get_tracer(_NAME, release)
            shutdowns.append(tracers.shutdown)
        if metrics:
            reader = PeriodicExportingMetricReader(OTLPMetricExporter())
            meters = MeterProvider([reader], resource, shutdown_on_exit=False)
            meter = meters.get_meter(_NAME, release)
            shutdowns.append(meters.shutdown)
    except ValueError as error:
        raise SetupError(f"OpenTelemetry refuses an OTEL_* variable: {error}") from None
    _flush_at_exit(shutdowns)
    return tracer, meter


def _flush_at_exit(shutdowns: list[Callable[[], object]]) -> None:
    """The SDK's own exit handlers would wait out every retry to a collector that is down."""
    exiting = Event()

    def shut_down_later(shutdown: Callable[[], object]) -> None:
        exiting.wait()
        shutdown()

    # Started now, because Python 3.12 starts no thread at exit.
    threads = [Thread(target=shut_down_later, args=[shutdown], daemon=True) for shutdown in shutdowns]
    for thread in threads:
        thread.start()

    @atexit.register
    def flush() -> None:
        exiting.set()
        deadline = time.monotonic() + SECONDS_TO_FLUSH
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
