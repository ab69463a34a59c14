"""One line for each record, as text or JSON. Fields are passed as `extra`."""

import json
import logging
import re
from datetime import UTC, datetime

LONGEST_FIELD = 2000  # Anyone can send the webhook a name of many megabytes.
_STANDARD = frozenset(logging.makeLogRecord({}).__dict__) | {"message", "asctime"}
_BARE = re.compile(r"[\w./:@,+-]+", re.ASCII)


class LineFormatter(logging.Formatter):
    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        fields = {key: _short(value) for key, value in record.__dict__.items() if key not in _STANDARD}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        level, message = record.levelname.lower(), record.getMessage()
        if self._as_json:
            return json.dumps({"time": time, "level": level, "message": message, **fields})
        pairs = (f"{key}={_word(str(value))}" for key, value in fields.items())
        return " ".join([time, level, json.dumps(message)[1:-1], *pairs])


def _short(value: object) -> int | float | str:
    if isinstance(value, int | float):
        return value
    text = str(value)
    return text if len(text) <= LONGEST_FIELD else f"{text[:LONGEST_FIELD]}..."


def _word(text: str) -> str:
    """Quoted where needed, so that users' text can forge neither a field nor a line."""
    return text if _BARE.fullmatch(text) else json.dumps(text)


def configure_logging(*, as_json: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(LineFormatter(as_json=as_json))
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("hami_extender").setLevel(logging.INFO)
