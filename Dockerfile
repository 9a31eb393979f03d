# The reconciler alone: neither the components nor the Pulumi packages.
FROM python:3.11-slim AS build
WORKDIR /source
COPY pyproject.toml ./
COPY reconciler reconciler
RUN python -m venv --without-pip /opt/tidepool
RUN python -m pip --python /opt/tidepool/bin/python install --no-cache-dir .

FROM python:3.11-slim
COPY --from=build /opt/tidepool /opt/tidepool
ENV PATH=/opt/tidepool/bin:$PATH PYTHONUNBUFFERED=1
USER 65532:65532
ENTRYPOINT ["python", "-m", "reconciler"]
