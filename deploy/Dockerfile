# Untested: this file has not been built. From the repository's root:
#   docker build -f deploy/Dockerfile -t capgate .
FROM python:3.11-slim AS build
COPY . /src
RUN python -m venv /opt/capgate \
    && /opt/capgate/bin/pip install --no-cache-dir --constraint /src/constraints.txt "/src[postgresql,mysql]"

FROM python:3.11-slim
COPY --from=build /opt/capgate /opt/capgate
ENV PATH=/opt/capgate/bin:$PATH \
    CAPGATE_HOST=0.0.0.0 \
    CAPGATE_SNAPSHOT=/etc/capgate/snapshot.json
USER 65532:65532
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz', timeout=3)"]
ENTRYPOINT ["capgate"]
# The port is a flag because Kubernetes sets CAPGATE_PORT to a URL when a Service is named capgate.
CMD ["serve", "--port", "8000"]
