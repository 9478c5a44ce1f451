# Not built or run by this project's checks.
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/otel-bridge && /opt/otel-bridge/bin/pip install --no-cache-dir '/source[postgres]'

FROM python:3.13-slim
COPY --from=build /opt/otel-bridge /opt/otel-bridge
COPY examples/container.yaml /etc/otel-bridge.yaml
RUN useradd --system --uid 10001 bridge && install -d -o bridge -m 700 /data
ENV PATH=/opt/otel-bridge/bin:$PATH
USER bridge
VOLUME /data
EXPOSE 4317 4318 8091
ENTRYPOINT ["otel-bridge"]
CMD ["serve", "--config", "/etc/otel-bridge.yaml"]
