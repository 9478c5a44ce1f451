"""The configuration: its types, and the reading of `collector-config.yaml`."""

from otel_bridge.config.config_file import ConfigError, load_config
from otel_bridge.config.settings import Config

__all__ = ["Config", "ConfigError", "load_config"]
