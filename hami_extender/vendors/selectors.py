"""The pod annotations that name the cards it may use."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from hami_extender.model.request import Selector


class SelectorKeys(NamedTuple):
    use: str
    avoid: str


def comma_list(text: str) -> frozenset[str]:
    return frozenset(filter(None, map(str.strip, text.split(","))))


def read_selector(
    annotations: Mapping[str, str], *, ids: Iterable[SelectorKeys], types: Iterable[SelectorKeys]
) -> Selector:
    upper = {key: annotations[key].upper() for keys in types for key in keys if key in annotations}
    return Selector(*_allowed_and_excluded(annotations, ids), *_allowed_and_excluded(upper, types))


def _allowed_and_excluded(
    annotations: Mapping[str, str], pairs: Iterable[SelectorKeys]
) -> tuple[frozenset[str] | None, frozenset[str]]:
    """Every pair binds, and a blank list is no constraint."""
    allowed: frozenset[str] | None = None
    excluded: frozenset[str] = frozenset()
    for use, avoid in pairs:
        if use in annotations and (named := comma_list(annotations[use])):
            allowed = named if allowed is None else allowed & named
        if avoid in annotations:
            excluded |= comma_list(annotations[avoid])
    return allowed, excluded
