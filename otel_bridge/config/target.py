"""The `target` section."""

from otel_bridge.config.section import Section


class TargetSettings(Section):
    pass
