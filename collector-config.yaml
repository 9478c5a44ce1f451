# otel-bridge serve --config collector-config.yaml
# These are the defaults, so `serve` runs the same with no file.
# ${NAME}, ${env:NAME}, ${env:NAME:-default} and ${file:PATH} work in values.
# Every option is in docs/configuration.md.

receivers:
  otlp:
    protocols:
      grpc:
        endpoint: 127.0.0.1:4317
      http:
        endpoint: 127.0.0.1:4318
    max_request_mib: 64
    # Needed to listen on any address but loopback. It can send, and can't read.
    # ingest_token: ${env:OTEL_BRIDGE_INGEST_TOKEN}

processors:
  # Credentials are always redacted, with this section or without it.
  redaction:
    patterns: {}       # more shapes, such as  acme_key: 'acme_[0-9a-f]{32}'
    keys: []           # more field names whose values are secret
    values_env: []     # variables that hold known secrets
    keep: []           # patterns that always stay, such as an evaluator's canaries
    personal_data: []  # such as [email, phone]

exporters:
  # The store, and the API that reads it.
  evidence:
    api:
      endpoint: 127.0.0.1:8091
    # data_dir: /var/lib/otel-bridge         # default: your user's data directory
    # database_url: ${env:DATABASE_URL}      # PostgreSQL in place of SQLite
    # retention: {max_age: 30d}              # default: nothing is deleted

  # Pass redacted traces and logs on to a monitoring back end.
  # otlp: {endpoint: "http://localhost:14317", protocol: grpc}

service:
  workers: 1
  telemetry:
    logs:
      level: info
