from textmill.store.liveness import heartbeat

__all__ = ["heartbeat"]
