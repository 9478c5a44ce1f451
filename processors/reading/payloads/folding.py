from otel_bridge.processors.model.folding import fold_in, fuller

__all__ = ["fold_in", "fuller"]
