"""Evidence from the OpenTelemetry SDK in the agent's own process. Users import it from `otel_bridge.adapters.otel`."""
