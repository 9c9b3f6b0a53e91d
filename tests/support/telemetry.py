"""An OTLP/HTTP collector on loopback, which keeps what it is sent."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def attributes(holder):
    return {each.key: each.value.string_value for each in holder.attributes}


class Collector:
    def __init__(self):
        self.url = None
        self.status = 200
        self.headers = []
        self.bodies = {"/v1/traces": [], "/v1/metrics": []}

    def _traces(self):
        requests = map(ExportTraceServiceRequest.FromString, self.bodies["/v1/traces"])
        return [each for request in requests for each in request.resource_spans]

    @property
    def resource(self):
        return attributes(self._traces()[0].resource)

    @property
    def spans(self):
        return [span for each in self._traces() for scope in each.scope_spans for span in scope.spans]

    @property
    def metrics(self):
        """By name, from the last export: they are cumulative."""
        [latest] = ExportMetricsServiceRequest.FromString(self.bodies["/v1/metrics"][-1]).resource_metrics
        return {metric.name: metric for scope in latest.scope_metrics for metric in scope.metrics}


@contextmanager
def collecting():
    collector = Collector()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            collector.headers.append(self.headers)
            collector.bodies[self.path].append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(collector.status)
            self.send_header("Content-Length", "0")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        collector.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield collector
        finally:
            server.shutdown()
