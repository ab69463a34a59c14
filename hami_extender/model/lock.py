"""The node annotations that make device plugins start one pod at a time."""

from datetime import UTC, datetime

from attrs import frozen


@frozen
class Lock:
    key: str
    names_holder: bool = True
    """Whether the value names the pod after the time."""
    lifetime: float | None = None
    """Seconds, where the plugin fixes them; otherwise --node-lock-timeout."""

    def value(self, now: float, namespace: str, name: str) -> str:
        time = datetime.fromtimestamp(now, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return f"{time},{namespace},{name}" if self.names_holder else time


NODE_LOCK = Lock("hami.io/mutex.lock")


@frozen
class Taken:
    time: float
    holder: tuple[str, str] | None
    """Namespace and name. Old versions wrote the time alone."""


def read_lock(value: str) -> Taken | None:
    """None if the value cannot be read."""
    stamp, *holder = value.split(",")
    try:
        time = datetime.fromisoformat(stamp)
    except ValueError:
        return None
    if time.tzinfo is None or len(holder) not in (0, 2):
        return None
    return Taken(time.timestamp(), (holder[0], holder[1]) if holder else None)
