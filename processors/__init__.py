"""From telemetry records to evidence. Values in, values out: no sockets and no database."""
