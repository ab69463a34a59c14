"""The node annotations that make device plugins start one pod at a time."""

from attrs import frozen


@frozen
class Lock:
    key: str
    names_holder: bool = True
    """Whether the value names the pod after the time."""
    lifetime: float | None = None
    """Seconds, where the plugin fixes them; otherwise --node-lock-timeout."""


NODE_LOCK = Lock("hami.io/mutex.lock")
