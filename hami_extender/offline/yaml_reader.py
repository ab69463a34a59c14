"""YAML as Kubernetes reads it, built straight from the parser's events.

`yaml.load` would first hold a tree many times the file's size, crash on deep nesting, turn times into
datetimes, and silently keep the last of two equal keys, as in two Lists joined without `---`.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import yaml

from hami_extender.model.errors import Malformed, quoted

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 5_000_000
"""How many values a file's aliases may stand for."""

_ALWAYS_TEXT = frozenset({"labels", "annotations", "nodeSelector", "values", "name", "namespace"})
_TYPED_TAGS = frozenset(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))
_LONGEST_NUMBER = 40
_SHOWN = 20  # Characters from a fault on, since a tab or a pasted quote is hard to see in an editor.


def yaml_documents(text: str) -> Iterator[tuple[int, object]]:
    """Each document, with the line on which it starts."""
    events: Iterator[Any] = yaml.parse(text, yaml.CSafeLoader)
    reader = _Reader(events)
    try:
        for event in events:
            if isinstance(event, yaml.DocumentStartEvent):
                first = next(events)
                yield first.start_mark.line + 1, reader.document(first)
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        rest = text[mark.index : mark.index + _SHOWN].partition("\n")[0]
        where = f", at {quoted(rest)}" if rest.strip() else ""
        raise _fault(mark, f"not YAML: {error.problem}{where}") from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Malformed(f"line {line}: not YAML: {error.reason}") from None


class _Reader:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[object, int]] = {}  # With how many values each holds.
        self._values = self._aliased = 0

    def document(self, first: Any) -> object:
        self._anchors.clear()
        return self.value(first)

    def value(self, event: Any, depth: int = 1, *, as_text: bool = False) -> object:
        kind, before = type(event), self._values
        if kind is yaml.AliasEvent:
            return self._alias(event)
        self._values += 1
        if kind is yaml.ScalarEvent:
            value = _plain(event.value) if event.implicit[0] else event.value
            if as_text and value is not None:
                value = event.value
        elif depth > MAX_DEPTH:
            raise _fault(event.start_mark, f"nested more than {MAX_DEPTH} deep")
        elif kind is yaml.SequenceStartEvent:
            entries = self._until(yaml.SequenceEndEvent)
            value = [self.value(entry, depth + 1, as_text=as_text) for entry in entries]
        else:
            value = self._mapping(depth + 1, as_text)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _mapping(self, depth: int, as_text: bool) -> dict[str, object]:
        found: dict[str, object] = {}
        for event in self._until(yaml.MappingEndEvent):
            if type(event) is not yaml.ScalarEvent:
                raise _fault(event.start_mark, "a key must be text; is this a template yet to be rendered?")
            if (key := _shared(event.value)) in found:
                raise _fault(event.start_mark, f"the key {quoted(key)} comes twice; is a '---' missing?")
            found[key] = self.value(next(self._events), depth, as_text=as_text or key in _ALWAYS_TEXT)
        if (merged := found.pop("<<", None)) is not None:
            for other in merged if isinstance(merged, list) else [merged]:
                if not isinstance(other, dict):
                    raise _fault(event.start_mark, "'<<' can merge only mappings")
                found = other | found
        return found

    def _alias(self, event: Any) -> object:
        if event.anchor not in self._anchors:
            raise _fault(event.start_mark, f"the alias {quoted(event.anchor)} has no anchor before it")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _fault(event.start_mark, f"aliases stand for more than {MAX_ALIASED_VALUES:,} values")
        return value

    def _until(self, end: type) -> Iterator[Any]:
        while type(event := next(self._events)) is not end:
            yield event


@lru_cache(maxsize=4096)
def _shared(text: str) -> str:
    """One copy of each key, not one for each object."""
    return text


@lru_cache(maxsize=4096)
def _plain(text: str) -> object:
    # Kubernetes reads 12:30 as text, not as a number in base 60.
    if len(text) > _LONGEST_NUMBER or ":" in text:
        return text
    tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False))  # type: ignore[no-untyped-call]
    try:
        return yaml.safe_load(text) if tag in _TYPED_TAGS else text
    except ValueError:  # Such as 0x_, which only looks like a number.
        return text


def _fault(mark: Any, what: str) -> Malformed:
    return Malformed(f"line {mark.line + 1}, column {mark.column + 1}: {what}")
