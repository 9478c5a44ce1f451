# The Dockerfile's configuration. A container listens on every address, so exports need a token.
receivers:
  otlp:
    ingest_token: ${env:INGEST_TOKEN}
    protocols:
      grpc:
        endpoint: 0.0.0.0:4317
      http:
        endpoint: 0.0.0.0:4318
exporters:
  evidence:
    data_dir: /data
    api:
      endpoint: 0.0.0.0:8091
